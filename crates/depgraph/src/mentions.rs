//! Finds files that are named in text rather than by the build: a kernel that is compiled at run
//! time, a table that a script opens.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use rayon::prelude::*;
use rocsift_cache::Store;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::embedded;
use crate::includers::{included_path, tail_of};
use crate::starting::starts_programs;

pub(crate) const DIRECTIVES: [&str; 4] = ["include", "import", "extends", "input"];

/// Where in a text a file's name counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Context {
    /// In a string literal of C or C++.
    String,
    /// Anywhere in a script.
    Anywhere,
    /// After a word such as `include`, in a template or a linker script.
    Directive,
}

/// Pairs of a text that names one of `files`, and that file's position.
pub(crate) fn find<'a>(
    files: &[&Path],
    texts: &[&'a Path],
    context: Context,
) -> Vec<(&'a Path, usize)> {
    let by_name = by_name(files);
    let names: Vec<_> = by_name.keys().copied().collect();
    let Some(searcher) = AhoCorasick::new(&names).ok().filter(|_| !names.is_empty()) else {
        return Vec::new();
    };
    let in_text = |&path: &&'a Path| {
        let text = match context {
            Context::String => quoting_lines(&read(path)).collect::<Vec<_>>().concat(),
            Context::Anywhere | Context::Directive => read(path),
        };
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

/// What the strings of each source may name. It is kept until the source changes.
pub(crate) struct Strings {
    /// A line for each word with a dot, one with `#` in front for each path that is included, and
    /// last a `!` if the source starts programs.
    extracts: Vec<(PathBuf, Vec<u8>)>,
}

impl Strings {
    pub(crate) fn of(sources: Vec<&Path>, cache_dir: Option<&Path>) -> Self {
        let extract = |text: &[u8]| {
            let after_quotes = quoting_lines(text).flat_map(|line| line.splitn(2, is_quote).nth(1));
            let mut lines = distinct_lines(after_quotes.flat_map(dotted_words).collect());
            embedded::includes(text).iter().for_each(|path| lines.extend([b"\n#", *path].concat()));
            if starts_programs(text) {
                lines.extend(b"\n!");
            }
            lines
        };
        let extracts = Store::new(cache_dir, "mentions.bin", 4).extracts(&sources, extract);
        let extracts = extracts.into_iter().map(Option::unwrap_or_default);
        Self { extracts: sources.into_iter().map(Into::into).zip(extracts).collect() }
    }

    /// Pairs of a source and a word with a dot in its strings.
    pub(crate) fn words(&self) -> impl Iterator<Item = (&Path, &OsStr)> {
        self.extracts.iter().flat_map(|(source, words)| {
            lines(words).map(|word| (source.as_path(), OsStr::from_bytes(word)))
        })
    }

    /// The sources that start programs.
    pub(crate) fn starters(&self) -> impl Iterator<Item = &Path> {
        self.extracts.iter().filter(|(_, words)| words.ends_with(b"\n!")).map(|it| &*it.0)
    }

    /// The sources in which [`find`] may find one of `files`.
    pub(crate) fn candidates(&self, files: &[&Path]) -> Vec<&Path> {
        let names = files.iter().map(|file| file.file_name().unwrap_or_default().as_bytes());
        let wanted: Option<FxHashSet<_>> = names.map(|name| dotted_words(name).next()).collect();
        let has_wanted = |words: &[u8]| {
            wanted.as_ref().is_none_or(|wanted| lines(words).any(|word| wanted.contains(word)))
        };
        self.extracts.iter().filter(|(_, words)| has_wanted(words)).map(|it| &*it.0).collect()
    }

    /// Pairs of a source with code in a string that includes one of `files`, and its position.
    pub(crate) fn including(&self, files: &[&Path]) -> Vec<(&Path, usize)> {
        let by_name = by_name(files);
        let mut found = Vec::new();
        for (source, words) in &self.extracts {
            for included in lines(words).filter_map(|line| line.strip_prefix(b"#")) {
                let tail = tail_of(included);
                let namesakes = by_name.get(tail.file_name().unwrap_or_default().as_bytes());
                let fitting =
                    namesakes.into_iter().flatten().filter(|&&it| files[it].ends_with(tail));
                found.extend(fitting.map(|&file| (source.as_path(), file)));
            }
        }
        found
    }
}

fn by_name<'f>(files: &[&'f Path]) -> FxHashMap<&'f [u8], Vec<usize>> {
    let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (position, file) in files.iter().enumerate() {
        by_name.entry(file.file_name().unwrap_or_default().as_bytes()).or_default().push(position);
    }
    by_name.remove(b"".as_slice());
    by_name
}

/// The lines that may hold a string. Includes name many of the files, and would slow the search.
pub(crate) fn quoting_lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = std::iter::from_fn(move || {
        let quote = memchr::memchr(b'"', text)?;
        let start = memchr::memrchr(b'\n', &text[..quote]).map_or(0, |end| end + 1);
        let end = memchr::memchr(b'\n', &text[quote..]).map_or(text.len(), |at| quote + at + 1);
        let line = &text[start..end];
        text = &text[end..];
        Some(line)
    });
    lines.filter(|line| !line.starts_with(b"#include"))
}

/// For each source, the words in its string literals that may name a file.
pub(crate) fn words_in_strings(sources: &[&Path], cache_dir: Option<&Path>) -> Vec<Words> {
    let extracts = Store::new(cache_dir, "strings.bin", 1).extracts(sources, Words::extract);
    extracts.into_iter().map(|words| Words(words.unwrap_or_default())).collect()
}

/// One on each line, with the slash that stands before it.
pub(crate) struct Words(Vec<u8>);

impl Words {
    /// Each word, and whether a slash stands before it.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], bool)> {
        lines(&self.0).map(|line| line.strip_prefix(b"/").map_or((line, false), |it| (it, true)))
    }

    fn extract(mut text: &[u8]) -> Vec<u8> {
        let mut words = Vec::new();
        while let Some(open) = memchr::memchr(b'"', text) {
            let inside = &text[open + 1..];
            let string = &inside[..memchr::memchr2(b'"', b'\n', inside).unwrap_or(inside.len())];
            for path in string.split(|byte| !is_in_name(byte) && *byte != b'/') {
                let slash = memchr::memrchr(b'/', path);
                words.extend(slash.map(|at| &path[at..]).or(path.contains(&b'.').then_some(path)));
            }
            text = inside.get(string.len() + 1..).unwrap_or_default();
        }
        distinct_lines(words)
    }
}

fn dotted_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !is_in_name(byte)).filter(|word| word.contains(&b'.'))
}

fn distinct_lines(mut words: Vec<&[u8]>) -> Vec<u8> {
    words.sort_unstable();
    words.dedup();
    words.join(&b'\n')
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

fn is_quote(byte: &u8) -> bool {
    *byte == b'"'
}

pub(crate) fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn counts(before: &[u8], after: &[u8], context: Context) -> bool {
    if before.last().is_some_and(is_in_name) || after.first().is_some_and(is_in_name) {
        return false;
    }
    let line = before[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..].trim_ascii_start();
    match context {
        Context::String => {
            let is_prose = line.starts_with(b"//") || is_diagnostic(line);
            !is_prose && included_path(line).is_none() && line.contains(&b'"')
        }
        Context::Anywhere => !line.starts_with(b"#"),
        Context::Directive => {
            let line = line[line.len().saturating_sub(256)..].to_ascii_lowercase();
            DIRECTIVES.iter().any(|word| memchr::memmem::find(&line, word.as_bytes()).is_some())
        }
    }
}

/// The text of `#error` and `#warning` never reaches a program.
fn is_diagnostic(line: &[u8]) -> bool {
    let directive = line.strip_prefix(b"#").unwrap_or_default().trim_ascii_start();
    directive.starts_with(b"error") || directive.starts_with(b"warning")
}

pub(crate) fn read(path: &Path) -> Vec<u8> {
    rocsift_cache::read(path).map(|(_, text)| text).unwrap_or_default()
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
        assert!(!names_it(r#"# error "include <k.hip> instead""#, Context::String));
        assert!(names_it(r#"#define KERNEL "k.hip""#, Context::String));
        assert!(!names_it(r#"load("block.hip")"#, Context::String));
    }
}
