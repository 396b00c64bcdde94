//! Which files include which, by file name alone and whatever the conditions.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rocsift_cache::Store;
use rustc_hash::FxHashMap;

pub(crate) struct Includers<'a> {
    by_name: FxHashMap<Vec<u8>, Vec<&'a Path>>,
}

impl<'a> Includers<'a> {
    pub(crate) fn new(files: &[&'a Path], cache_dir: Option<&Path>) -> Self {
        let extracts = Store::new(cache_dir, "includers.bin", 1).extracts(files, included_names);
        let mut by_name: FxHashMap<Vec<u8>, Vec<_>> = FxHashMap::default();
        for (&file, names) in files.iter().zip(extracts) {
            let names = names.iter().flat_map(|names| names.split(|&byte| byte == b'\n'));
            for name in names.filter(|name| !name.is_empty()) {
                match by_name.get_mut(name) {
                    Some(includers) => includers.push(file),
                    None => _ = by_name.insert(name.to_vec(), vec![file]),
                }
            }
        }
        Self { by_name }
    }

    pub(crate) fn of(&self, path: &Path) -> impl Iterator<Item = &'a Path> {
        let name = path.file_name().unwrap_or_default().as_bytes();
        self.by_name.get(name).into_iter().flatten().copied()
    }
}

/// One on each line.
fn included_names(text: &[u8]) -> Vec<u8> {
    let directives = memchr::memchr_iter(b'#', text).map(|start| &text[start..]);
    directives.filter_map(included_name).collect::<Vec<_>>().join(&b'\n')
}

/// The path in the include directive that `text` starts with, which may lie within a string.
pub(crate) fn included_path(text: &[u8]) -> Option<&[u8]> {
    let operand = text.strip_prefix(b"#")?.trim_ascii_start().strip_prefix(b"include")?;
    let operand = operand.trim_ascii_start();
    let inside = operand.strip_prefix(b"\\").unwrap_or(operand).get(1..)?;
    inside.split(|byte| b"\">\n\\".contains(byte)).next()
}

/// The file name in the include directive that `text` starts with.
pub(crate) fn included_name(text: &[u8]) -> Option<&[u8]> {
    let path = included_path(text)?;
    path.rsplit(|&byte| byte == b'/').next()
}
