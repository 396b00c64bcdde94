//! Finds files whose path a program may put together from parts, as in `"data/" + name` or
//! `name + ".golden"`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rayon::prelude::*;
use rocsift_inventory::{absolute, is_within};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::BuildGraph;
use crate::kinds::{has_extension, is_c_family};
use crate::mentions::{quoting_lines, read};

/// The files that are asked for, by the parts of their paths.
#[derive(Default)]
struct Parts<'f> {
    files: &'f [&'f Path],
    by_folder: FxHashMap<&'f Path, Vec<usize>>,
    folder_names: FxHashSet<&'f [u8]>,
    by_extension: FxHashMap<&'f [u8], Vec<usize>>,
}

impl BuildGraph {
    /// Pairs of a source that has a part of the path of one of `files` in a string, and that
    /// file's position. Only data, and code that is not compiled, is taken to be opened so.
    pub(crate) fn fragments(&self, files: &[&Path]) -> Vec<(&Path, usize)> {
        let mut parts = Parts { files, ..Parts::default() };
        for (position, &file) in files.iter().enumerate() {
            let is_build_file = file.ends_with("CMakeLists.txt") || has_extension(file, &["cmake"]);
            if is_build_file || is_within(file, &self.build_dir) || self.compiles(file) {
                continue;
            }
            // The build's own folders are named as a base for other paths.
            for folder in file.ancestors().skip(1).take_while(|folder| !self.configures(folder)) {
                parts.by_folder.entry(folder).or_default().push(position);
                parts.folder_names.extend(folder.file_name().map(OsStr::as_bytes));
            }
            let extension = file.extension().unwrap_or_default().as_bytes();
            parts.by_extension.entry(extension).or_default().push(position);
        }
        // Nor is another project's folder one of data.
        parts.by_folder.retain(|folder, _| !folder.join("CMakeLists.txt").exists());
        if parts.by_extension.is_empty() {
            return Vec::new();
        }
        let sources: Vec<_> = self.scan.all_files().collect();
        let in_source = |source| parts.named_in(source, &read(source)).map(move |at| (source, at));
        sources.into_par_iter().flat_map_iter(in_source).collect()
    }
}

impl Parts<'_> {
    fn named_in(&self, source: &Path, text: &[u8]) -> impl Iterator<Item = usize> + use<> {
        let code = quoting_lines(text).filter(|line| !line.trim_ascii_start().starts_with(b"//"));
        let strings = code.flat_map(|line| line.split(|&byte| byte == b'"').skip(1).step_by(2));
        let mut found = Vec::new();
        for string in strings {
            let (start, end) = known_ends(string);
            found.extend(self.ending_in(source, end));
            let is_path = start.contains(&b'/');
            let whole = self.in_folder(source, start, b"");
            // A bare word such as "include" is too common to stand for code.
            found.extend(whole.filter(|&file| is_path || !is_c_family(self.files[file])));
            if let Some(slash) = memchr::memrchr(b'/', start) {
                found.extend(self.in_folder(source, &start[..slash], &start[slash + 1..]));
            }
        }
        found.sort_unstable();
        found.dedup();
        found.into_iter()
    }

    /// An ending says nothing of the folder, so only the files near the source count.
    fn ending_in(&self, source: &Path, end: &[u8]) -> impl Iterator<Item = usize> {
        let extension = memchr::memrchr(b'.', end).map(|dot| &end[dot + 1..]);
        let is_ending = matches!(end, [b'.' | b'_' | b'-', _, ..]);
        let files = extension.filter(|_| is_ending).and_then(|it| self.by_extension.get(it));
        files.into_iter().flatten().copied().filter(move |&file| {
            let file = self.files[file];
            file.as_os_str().as_bytes().ends_with(end)
                && source.parent().is_some_and(|folder| is_within(file, folder))
        })
    }

    /// The files whose path in `folder` starts with `prefix`. A relative folder may start in any
    /// folder above the source.
    fn in_folder(
        &self,
        source: &Path,
        folder: &[u8],
        prefix: &[u8],
    ) -> impl Iterator<Item = usize> {
        let name = folder.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let is_candidate = self.folder_names.contains(name);
        let bases = is_candidate.then(|| source.ancestors().skip(1)).into_iter().flatten();
        let relative = OsStr::from_bytes(folder.strip_prefix(b"/").unwrap_or(folder));
        bases.map(move |base| absolute(base, relative)).flat_map(move |folder| {
            let files = self.by_folder.get(folder.as_path()).into_iter().flatten().copied();
            let inside = folder.as_os_str().len() + 1;
            files.filter(move |&at| {
                self.files[at]
                    .as_os_str()
                    .as_bytes()
                    .get(inside..)
                    .is_some_and(|it| it.starts_with(prefix))
            })
        })
    }
}

/// What stands before a string's first placeholder, and after its last. One that opens the string
/// is a base folder, and is passed over.
fn known_ends(string: &[u8]) -> (&[u8], &[u8]) {
    let opens = |byte: &u8| matches!(byte, b'%' | b'{');
    let after = |at: usize| {
        let closes = |byte: &u8| match string[at] {
            b'%' => byte.is_ascii_alphabetic() && !b"hlz".contains(byte),
            _ => *byte == b'}',
        };
        string[at..].iter().position(closes).map_or(&[][..], |end| &string[at + end + 1..])
    };
    let start = if string.first().is_some_and(opens) { after(0) } else { string };
    let start = start.split(opens).next().unwrap_or_default();
    (start, string.iter().rposition(opens).map_or(string, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_leave_a_start_and_an_end() {
        let cases = [
            ("data/", "data/", "data/"),
            ("%s/data/case%03zu.bin", "/data/case", ".bin"),
            ("{}/golden/{:>3}_out.txt", "/golden/", "_out.txt"),
            ("100%", "100", ""),
        ];
        for (string, start, end) in cases {
            assert_eq!(known_ends(string.as_bytes()), (start.as_bytes(), end.as_bytes()));
        }
    }
}
