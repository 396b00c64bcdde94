//! Finds files that are named in text rather than by the build: a kernel that is compiled at run
//! time, a table that a script opens.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aho_corasick::AhoCorasick;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// Where in a text a file's name counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Context {
    /// In a string literal of C or C++.
    String,
    /// Anywhere in a script.
    Anywhere,
}

/// Pairs of a text that names one of `files`, and that file's position.
pub(crate) fn find<'a>(
    files: &[&Path],
    texts: &[&'a Path],
    context: Context,
) -> Vec<(&'a Path, usize)> {
    let mut by_name: FxHashMap<&[u8], Vec<usize>> = FxHashMap::default();
    for (position, file) in files.iter().enumerate() {
        by_name.entry(file.file_name().unwrap_or_default().as_bytes()).or_default().push(position);
    }
    by_name.remove(b"".as_slice());
    let names: Vec<_> = by_name.keys().copied().collect();
    let Some(searcher) = AhoCorasick::new(&names).ok().filter(|_| !names.is_empty()) else {
        return Vec::new();
    };
    let in_text = |&path: &&'a Path| {
        let text = if context == Context::String { quoting_lines(&read(path)) } else { read(path) };
        // The plain search is much the faster, and most texts name none of the files.
        let mut found: Vec<_> =
            (searcher.is_match(&text).then(|| searcher.find_overlapping_iter(&text)))
                .into_iter()
                .flatten()
                .filter(|hit| counts(&text[..hit.start()], &text[hit.end()..], context))
                .flat_map(|hit| &by_name[names[hit.pattern()]])
                .map(|&position| (path, position))
                .collect();
        found.sort_unstable_by_key(|&(_, position)| position);
        found.dedup();
        found
    };
    texts.par_iter().flat_map_iter(in_text).collect()
}

/// The lines that may hold a string. Includes name many of the files, and would slow the search.
fn quoting_lines(text: &[u8]) -> Vec<u8> {
    let (mut kept, mut start) = (Vec::new(), 0);
    for end in memchr::memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]) {
        let line = &text[std::mem::replace(&mut start, end)..end];
        if !line.starts_with(b"#include") && memchr::memchr(b'"', line).is_some() {
            kept.extend_from_slice(line);
        }
    }
    kept
}

/// Passes on each word in a source's string literals, with whether a slash stands before it.
pub(crate) fn words_in_strings(source: &Path, mut visit: impl FnMut(&[u8], bool)) {
    let text = read(source);
    let mut rest = text.as_slice();
    while let Some(open) = memchr::memchr(b'"', rest) {
        let inside = &rest[open + 1..];
        let length = memchr::memchr2(b'"', b'\n', inside).unwrap_or(inside.len());
        let mut follows_slash = false;
        for piece in inside[..length].split_inclusive(|byte| !is_in_name(byte)) {
            let end = piece.last().filter(|byte| !is_in_name(byte));
            let word = &piece[..piece.len() - usize::from(end.is_some())];
            if end != Some(&b'/') && (follows_slash || word.contains(&b'.')) {
                visit(word, follows_slash);
            }
            follows_slash = end == Some(&b'/');
        }
        rest = inside.get(length + 1..).unwrap_or_default();
    }
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(byte)
}

fn counts(before: &[u8], after: &[u8], context: Context) -> bool {
    if before.last().is_some_and(is_in_name) || after.first().is_some_and(is_in_name) {
        return false;
    }
    let line = before[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..].trim_ascii_start();
    match context {
        Context::String => {
            !line.starts_with(b"//") && included_name(line).is_none() && line.contains(&b'"')
        }
        Context::Anywhere => !line.starts_with(b"#"),
    }
}

/// Which files include which, by file name alone and whatever the conditions.
pub(crate) struct Includers<'a> {
    by_name: FxHashMap<Vec<u8>, Vec<&'a Path>>,
}

impl<'a> Includers<'a> {
    pub(crate) fn new(files: Vec<&'a Path>) -> Self {
        let names_in = |path: &'a Path| {
            let text = read(path);
            let lines = memchr::memchr_iter(b'#', &text).map(|start| &text[start..]);
            lines.filter_map(included_name).map(|name| (name.to_vec(), path)).collect::<Vec<_>>()
        };
        let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (name, path) in files.into_par_iter().flat_map_iter(names_in).collect::<Vec<_>>() {
            by_name.entry(name).or_default().push(path);
        }
        Self { by_name }
    }

    pub(crate) fn of(&self, path: &Path) -> impl Iterator<Item = &'a Path> {
        let name = path.file_name().unwrap_or_default().as_bytes();
        self.by_name.get(name).into_iter().flatten().copied()
    }
}

/// The file name in the include directive that `text` starts with.
fn included_name(text: &[u8]) -> Option<&[u8]> {
    let operand = text.strip_prefix(b"#")?.trim_ascii_start().strip_prefix(b"include")?;
    let path = operand.trim_ascii_start().get(1..)?.split(|byte| b"\">\n".contains(byte)).next()?;
    path.rsplit(|&byte| byte == b'/').next()
}

fn read(path: &Path) -> Vec<u8> {
    // Only a regular file can be read without blocking.
    path.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_it(text: &str, context: Context) -> bool {
        let (before, after) = text.split_once("k.hip").unwrap();
        counts(before.as_bytes(), after.as_bytes(), context)
    }

    #[test]
    fn a_string_counts_but_no_directive_comment_or_longer_name() {
        assert!(names_it(r#"load(dir + "/k.hip");"#, Context::String));
        assert!(names_it(r##"  code << "#include <jit/k.hip>\n";"##, Context::String));
        assert!(!names_it("int x;\n # include \"k.hip\"", Context::String));
        assert!(!names_it(r#"// like "k.hip""#, Context::String));
        assert!(!names_it(r#"load("block.hip")"#, Context::String));
    }
}
