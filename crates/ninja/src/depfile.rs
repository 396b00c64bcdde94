//! The Makefile fragments that compilers write for `-MD`, `-MMD` and `-MP`.

use std::path::PathBuf;

use rustc_hash::FxHashSet;

use crate::Error;
use crate::file::as_path;

/// All the rules of a depfile, merged. Paths are unescaped, in order and without repeats, but
/// otherwise as written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Depfile {
    /// What was built. The empty rules that `-MP` adds for headers do not count.
    pub targets: Vec<PathBuf>,
    /// What it was built from.
    pub prerequisites: Vec<PathBuf>,
}

impl Depfile {
    /// Reads a depfile's bytes.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let mut depfile = Self::default();
        let (mut targets, mut prerequisites) = (FxHashSet::default(), FxHashSet::default());
        let mut rest = bytes;
        while !rest.is_empty() {
            let start = bytes.len() - rest.len();
            let Line { words, colon } = Line::read(&mut rest);
            let Some(colon) = colon.or(words.is_empty().then_some(0)) else {
                let line = 1 + memchr::memchr_iter(b'\n', &bytes[..start]).count();
                return Err(Error::Depfile { line });
            };
            for (index, word) in words.into_iter().enumerate() {
                let path = as_path(&word).to_owned();
                if index >= colon {
                    depfile.prerequisites.extend(prerequisites.insert(word).then_some(path));
                } else if !prerequisites.contains(&word) && targets.insert(word) {
                    depfile.targets.push(path);
                }
            }
        }
        Ok(depfile)
    }
}

/// A line, with those that continue it.
#[derive(Default)]
struct Line {
    words: Vec<Vec<u8>>,
    /// How many words come before the colon.
    colon: Option<usize>,
}

impl Line {
    fn read(rest: &mut &[u8]) -> Self {
        let mut line = Self::default();
        loop {
            match *rest {
                [] => return line,
                [b'\n', after @ ..] => {
                    *rest = after;
                    return line;
                }
                [b' ' | b'\t' | b'\r' | 0, after @ ..]
                | [b'\\', b'\n', after @ ..]
                | [b'\\', b'\r', b'\n', after @ ..] => *rest = after,
                // Only a whole line is a comment: some tools leave `#` in a path unescaped.
                [b'#', ..] if line.words.is_empty() => {
                    *rest = &rest[memchr::memchr(b'\n', rest).unwrap_or(rest.len())..];
                }
                _ => line.push(word(rest)),
            }
        }
    }

    fn push(&mut self, mut word: Vec<u8>) {
        let ends_targets = self.colon.is_none() && word.pop_if(|last| *last == b':').is_some();
        if !word.is_empty() {
            self.words.push(word);
        }
        if ends_targets {
            self.colon = Some(self.words.len());
        }
    }
}

/// Reads one path. A backslash is itself unless it escapes a space, `#`, `:` or the line's end.
fn word(rest: &mut &[u8]) -> Vec<u8> {
    let mut word = Vec::new();
    loop {
        let run = rest.iter().take_while(|&&byte| byte == b'\\').count();
        let (backslashes, text, used): (usize, &[u8], usize) = match &rest[run..] {
            [b' ', ..] if run % 2 == 1 => (run / 2, b" ", run + 1),
            [b'#', ..] if run > 0 => (run - 1, b"#", run + 1),
            [b':', ..] if run > 0 => (run - 1, b":", run + 1),
            [b'\n', ..] | [b'\r', b'\n', ..] if run > 0 => (run - 1, b"", run - 1),
            [] | [b' ' | b'\t' | b'\r' | b'\n' | 0, ..] => (run, b"", run),
            [b'$', b'$', ..] => (run, b"$", run + 2),
            other => (run, &other[..1], run + 1),
        };
        word.resize(word.len() + backslashes, b'\\');
        word.extend_from_slice(text);
        *rest = &rest[used..];
        if text.is_empty() {
            return word;
        }
    }
}
