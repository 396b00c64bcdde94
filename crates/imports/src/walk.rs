//! The files below a folder, packed: a large project has 150,000, and is searched many times.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};

/// Paths, each followed by a NUL.
#[derive(Default)]
pub(crate) struct Walk(Vec<u8>);

impl Walk {
    pub(crate) fn push(&mut self, folder: &Path, name: &OsStr) {
        let folder = folder.as_os_str().as_bytes();
        for part in [folder.strip_suffix(b"/").unwrap_or(folder), b"/", name.as_bytes(), b"\0"] {
            self.0.extend_from_slice(part);
        }
    }

    /// The files whose path holds `text`.
    pub(crate) fn holding<'w>(&'w self, text: &'w str) -> impl Iterator<Item = &'w Path> {
        entries_holding(&self.0, text).map(|path| Path::new(OsStr::from_bytes(path)))
    }
}

/// The names of the files of a walk, and of the folders on the way to them.
pub(crate) struct Names {
    /// The hash of each name, and the range of its path in the walk. Sorted.
    places: Vec<(u64, usize, usize)>,
    /// Every name, each followed by a NUL.
    all: Vec<u8>,
}

impl Names {
    pub(crate) fn new(walk: &Walk, top: &Path) -> Self {
        let mut names = Self { places: Vec::new(), all: Vec::new() };
        let (mut start, mut last) = (0, top.as_os_str().as_bytes());
        for path in entries_holding(&walk.0, "") {
            // A walk ends a folder before it goes on, so only a part that differs is new.
            let shared = path.iter().zip(last).take_while(|(a, b)| a == b).count();
            let known = shared.max(top.as_os_str().len() + 1).min(path.len());
            let slashes = memchr::memchr_iter(b'/', &path[known..]).map(|at| known + at);
            for end in slashes.chain([path.len()]) {
                let name = file_name(&path[..end]);
                names.places.push((hash(name), start, start + end));
                names.all.extend(name.iter().chain(b"\0"));
            }
            (start, last) = (start + path.len() + 1, path);
        }
        names.places.sort_unstable();
        names
    }

    /// The files and folders with this name, in the walk that `self` was made from.
    pub(crate) fn places<'w>(&self, walk: &'w Walk, name: &str) -> impl Iterator<Item = &'w Path> {
        let key = hash(name.as_bytes());
        let from = &self.places[self.places.partition_point(|place| place.0 < key)..];
        let places = from.iter().take_while(move |place| place.0 == key);
        let paths = places.map(|&(_, start, end)| &walk.0[start..end]);
        let paths = paths.filter(|path| file_name(path) == name.as_bytes());
        paths.map(|path| Path::new(OsStr::from_bytes(path)))
    }

    /// The names that hold `text`.
    pub(crate) fn holding<'n>(&'n self, text: &'n str) -> impl Iterator<Item = &'n str> {
        entries_holding(&self.all, text).filter_map(|name| str::from_utf8(name).ok())
    }
}

fn entries_holding<'e>(mut entries: &'e [u8], text: &'e str) -> impl Iterator<Item = &'e [u8]> {
    let finder = Finder::new(text);
    std::iter::from_fn(move || {
        let found = finder.find(entries)?;
        let start = memrchr(0, &entries[..found]).map_or(0, |end| end + 1);
        let end = found + memchr(0, &entries[found..])?;
        let entry = &entries[start..end];
        entries = &entries[end + 1..];
        Some(entry)
    })
}

fn file_name(path: &[u8]) -> &[u8] {
    &path[memrchr(b'/', path).map_or(0, |slash| slash + 1)..]
}

fn hash(name: &[u8]) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_and_folder_is_found_once_by_its_name() {
        let files =
            [("/p", "p"), ("/p/ab", "c"), ("/p/ab/a", "x"), ("/p/a/a", "y"), ("/p/a/b", "x")];
        let mut walk = Walk::default();
        files.iter().for_each(|(folder, name)| walk.push(folder.as_ref(), name.as_ref()));
        let names = Names::new(&walk, "/p".as_ref());
        let places = |name| names.places(&walk, name).map(Path::to_str).collect::<Option<Vec<_>>>();
        assert_eq!(places("a").unwrap(), ["/p/ab/a", "/p/a", "/p/a/a"]);
        assert_eq!(places("x").unwrap(), ["/p/ab/a/x", "/p/a/b/x"]);
        assert_eq!(places("p").unwrap(), ["/p/p"]);
        assert_eq!(names.holding("b").collect::<Vec<_>>(), ["ab", "b"]);
        assert_eq!(walk.holding("a/").count(), 3);
        assert_eq!(walk.holding("").count(), files.len());
    }
}
