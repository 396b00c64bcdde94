//! Follows `include()` from the CMake scripts that steps run.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::kinds::has_extension;
use crate::mentions::{self, Context, is_in_name};

/// Pairs of a script that includes one of `files`, or a module that names it, and that file's
/// position. Modules go by their file's name, since the search path may be computed.
pub(crate) fn including<'a>(
    files: &[&Path],
    scripts: &[&'a Path],
    project_files: &[PathBuf],
) -> Vec<(&'a Path, usize)> {
    let is_module = |path: &&Path| has_extension(path, &["cmake"]);
    let mut modules: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for module in project_files.iter().map(PathBuf::as_path).filter(is_module) {
        modules.entry(module.file_name().unwrap_or_default()).or_default().push(module);
    }
    let mut found = Vec::new();
    let scripts = scripts.iter().copied().filter(is_module);
    for script in scripts.filter(|script| !script.ends_with("cmake_install.cmake")) {
        let (mut names, mut texts, mut pending) = (BTreeSet::new(), Vec::new(), vec![script]);
        while let Some(text) = pending.pop() {
            for name in included(&mentions::read(text)) {
                let namesakes = modules.get(name.as_os_str()).map_or(&[][..], Vec::as_slice);
                if names.insert(name) {
                    texts.extend(namesakes);
                    pending.extend(namesakes);
                }
            }
        }
        let is_included = |&at: &usize| names.iter().any(|name| files[at].ends_with(name));
        found.extend((0..files.len()).filter(is_included).map(|at| (script, at)));
        if !texts.is_empty() {
            let named = mentions::find(files, &texts, Context::Anywhere);
            found.extend(named.into_iter().map(|(_, at)| (script, at)));
        }
    }
    found
}

/// The name of the file in each `include()`.
fn included(text: &[u8]) -> Vec<PathBuf> {
    let names = text.split(|&byte| byte == b'\n').filter_map(|line| {
        let (command, rest) = line.trim_ascii_start().split_at_checked("include".len())?;
        let arguments = rest.trim_ascii_start().strip_prefix(b"(")?.trim_ascii_start();
        let first = arguments.split(|byte| byte.is_ascii_whitespace() || *byte == b')').next()?;
        let name = first.rsplit(|byte| !is_in_name(byte)).find(|name| !name.is_empty())?;
        command.eq_ignore_ascii_case(b"include").then(|| Path::new(OsStr::from_bytes(name)))
    });
    names.map(|name| name.with_extension(name.extension().unwrap_or("cmake".as_ref()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_by_name_and_by_path() {
        let text = b"include(A)\n  INCLUDE ( \"${DIR}/b.cmake\" OPTIONAL)\n# include(C)\n\
            include_guard(GLOBAL)\nmessage(D)";
        assert_eq!(included(text), ["A.cmake", "b.cmake"].map(PathBuf::from));
    }
}
