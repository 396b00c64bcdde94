//! Which files include which, by their paths alone and whatever the conditions and search paths.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rocsift_cache::Store;
use rocsift_inventory::absolute;
use rustc_hash::FxHashMap;

/// The files of one name, and the directives that end in that name.
#[derive(Default)]
struct Namesakes<'d, 'a> {
    files: Vec<&'a Path>,
    directives: Vec<(&'a Path, &'d [u8])>,
}

/// For each of `files`, those that may include it.
pub(crate) fn among<'a>(
    files: &[&'a Path],
    cache_dir: Option<&Path>,
) -> FxHashMap<&'a OsStr, Vec<&'a Path>> {
    let extracts = Store::new(cache_dir, "includers.bin", 2).extracts(files, extract);
    let mut by_name: FxHashMap<&[u8], Namesakes<'_, 'a>> = FxHashMap::default();
    for &file in files {
        by_name.entry(file_name(file.as_os_str().as_bytes())).or_default().files.push(file);
    }
    for (&file, extract) in files.iter().zip(&extracts) {
        for line in extract.iter().flat_map(|lines| lines.split(|&byte| byte == b'\n')) {
            if let Some(namesakes) = line.get(1..).and_then(|it| by_name.get_mut(file_name(it))) {
                namesakes.directives.push((file, line));
            }
        }
    }
    let included = by_name.into_values().filter(|namesakes| !namesakes.directives.is_empty());
    included.flat_map(Namesakes::includers).collect()
}

impl<'a> Namesakes<'_, 'a> {
    fn includers(mut self) -> Vec<(&'a OsStr, Vec<&'a Path>)> {
        self.files.sort_unstable_by_key(|file| file.as_os_str());
        self.files.dedup_by_key(|file| file.as_os_str());
        let mut includers = vec![Vec::new(); self.files.len()];
        let (by_tail, mut fitting) = (self.by_tail(), FxHashMap::default());
        for &(includer, directive) in &self.directives {
            match self.beside(includer, directive) {
                Some(file) => includers[file].push(includer),
                None => (fitting
                    .entry(directive)
                    .or_insert_with(|| self.fitting(&directive[1..], &by_tail)))
                .iter()
                .for_each(|&file| includers[file].push(includer)),
            }
        }
        self.files.iter().map(|file| file.as_os_str()).zip(includers).collect()
    }

    /// A path in quotes means the file beside the includer, if there is one.
    fn beside(&self, includer: &Path, directive: &[u8]) -> Option<usize> {
        let path = directive.strip_prefix(b"\"").filter(|_| self.files.len() > 1)?;
        let path = absolute(includer.parent()?, OsStr::from_bytes(path));
        let file = self.files.binary_search_by_key(&path.as_os_str(), |it| it.as_os_str()).ok()?;
        // A link leads to another of the files, and a deleted file hides none.
        (path != includer && path.symlink_metadata().is_ok_and(|it| it.is_file())).then_some(file)
    }

    /// The files by each end of their path that follows a slash. Thousands may share a name.
    fn by_tail(&self) -> FxHashMap<&'a [u8], Vec<usize>> {
        let mut by_tail: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (at, file) in self.files.iter().enumerate().filter(|_| self.files.len() > 1) {
            let path = file.as_os_str().as_bytes();
            for slash in memchr::memchr_iter(b'/', path) {
                by_tail.entry(&path[slash + 1..]).or_default().push(at);
            }
        }
        by_tail
    }

    /// The files that end as `path` does. If none does, the build may have put any of them there.
    fn fitting(&self, path: &[u8], by_tail: &FxHashMap<&[u8], Vec<usize>>) -> Vec<usize> {
        let (tail, all) = (tail_of(path).as_os_str().as_bytes(), 0..self.files.len());
        let fitting = by_tail.get(tail).cloned().unwrap_or_default();
        let is_link = |&at: &usize| self.files[at].is_symlink();
        if fitting.is_empty() || fitting.iter().any(is_link) { all.collect() } else { fitting }
    }
}

/// The part of an included path that the file's own path must end in.
pub(crate) fn tail_of(path: &[u8]) -> &Path {
    let start = memchr::memmem::rfind(path, b"./").map_or(0, |at| at + 2);
    Path::new(OsStr::from_bytes(&path[start..]))
}

fn file_name(path: &[u8]) -> &[u8] {
    &path[memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)..]
}

/// A line for each directive's operand.
fn extract(text: &[u8]) -> Vec<u8> {
    let directives = memchr::memchr_iter(b'#', text).map(|start| &text[start..]);
    directives.filter_map(operand).collect::<Vec<_>>().join(&b'\n')
}

/// The opening quote or bracket and the path of the directive that `text` starts with, which may
/// lie within a string.
fn operand(text: &[u8]) -> Option<&[u8]> {
    let rest = text.strip_prefix(b"#")?.trim_ascii_start().strip_prefix(b"include")?;
    let rest = rest.strip_prefix(b"_next").unwrap_or(rest).trim_ascii_start();
    let rest = rest.strip_prefix(b"\\").unwrap_or(rest);
    let path = rest.get(1..)?.split(|byte| b"\">\n\\".contains(byte)).next()?;
    Some(&rest[..=path.len()])
}

/// The path in the include directive that `text` starts with.
pub(crate) fn included_path(text: &[u8]) -> Option<&[u8]> {
    Some(&operand(text)?[1..])
}

#[cfg(test)]
mod tests {
    use rocsift_testkit::Scratch;

    use super::*;

    #[test]
    fn a_directive_means_the_namesakes_that_fit_its_path() {
        let texts = [
            ("a/util.h", ""),
            ("b/util.h", ""),
            ("a/beside.c", "#include \"util.h\""),
            ("a/searching.c", "#include <util.h>"),
            ("qualified.c", "# include <b/util.h>"),
            ("staged.c", "#include <lib/util.h>"),
        ];
        let dir = Scratch::with(&texts);
        let paths = texts.map(|(name, _)| dir.path(name));
        let files: Vec<_> = paths.iter().map(|path| path.as_path()).collect();
        let includers = among(&files, None);
        assert_eq!(includers[files[0].as_os_str()], [files[2], files[3], files[5]]);
        assert_eq!(includers[files[1].as_os_str()], [files[3], files[4], files[5]]);
    }
}
