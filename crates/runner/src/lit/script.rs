//! Reads a test file: its RUN lines with substitutions applied, and the files that it includes.

use std::path::Path;

use memchr::memmem;

use super::driver::Config;
use super::substitution::{self, Places, Substitution};
use crate::mentions::{shell, text};

/// Stands for `%t`. Nothing under it is an input.
pub(super) const TEMPORARY: &str = "/rocsift-temporary/t";

const MAX_FILE: u64 = 1 << 30;

#[derive(Default)]
pub(super) struct Script {
    pub(super) commands: Vec<Vec<String>>,
    /// Relative paths in the rest of the text, as in `#include "Inputs/a.h"`.
    pub(super) included: Vec<String>,
    /// The text of its `REQUIRES`, `UNSUPPORTED` and `XFAIL` lines, and of any `%if`.
    pub(super) conditions: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Keyword {
    Run,
    Define,
    Condition,
}

/// `None` if the file cannot be read.
pub(super) fn read(file: &Path, config: &Config, substitutions: &[Substitution]) -> Option<Script> {
    let bytes = text::read_bytes(file, MAX_FILE).ok()?;
    let mut script = Script { included: included(&bytes), ..Script::default() };
    let source = text::of(file);
    let places = Places { source: &source, temporary: TEMPORARY };
    let mut defined: Vec<Substitution> = Vec::new();
    let mut pending = config.preamble.join("\n");
    let mut flush = |pending: &mut String, defined: &[Substitution]| {
        if !pending.is_empty() {
            let expanded =
                substitution::expand(pending, defined.iter().chain(substitutions), config.passes);
            // One line at a time, so that a stray quote cannot hide the lines after it.
            script.commands.extend(places.expand(&expanded).lines().flat_map(shell::commands));
            pending.clear();
        }
    };
    let mut conditions = String::new();
    for (keyword, line) in directives(&bytes) {
        match (keyword, line.split_once('=')) {
            (Keyword::Run, _) => {
                conditions.extend(line.contains("%if ").then_some(&*line));
                pending.extend(["\n", &line]);
            }
            (Keyword::Define, Some((name, value))) => {
                flush(&mut pending, &defined);
                let new = Substitution::plain(name.trim(), value.trim());
                match defined.iter_mut().find(|old| old.text == new.text) {
                    Some(old) => *old = new,
                    None if new.text.is_empty() => {}
                    None => defined.insert(0, new),
                }
            }
            _ => conditions.extend([" ", &line]),
        }
    }
    flush(&mut pending, &defined);
    Some(Script { conditions, ..script })
}

/// The directives in order, each with its continuation lines.
fn directives(bytes: &[u8]) -> Vec<(Keyword, String)> {
    const KEYWORDS: [(&[u8], Keyword); 5] = [
        (b"RUN:", Keyword::Run),
        (b"DEFINE:", Keyword::Define),
        (b"REQUIRES:", Keyword::Condition),
        (b"UNSUPPORTED:", Keyword::Condition),
        (b"XFAIL:", Keyword::Condition),
    ];
    let mut starts = Vec::new();
    for (word, keyword) in KEYWORDS {
        starts.extend(memmem::find_iter(bytes, word).map(|at| (at + word.len(), keyword)));
    }
    starts.sort_unstable_by_key(|(at, _)| *at);
    let mut found: Vec<(Keyword, String)> = Vec::new();
    let mut end = 0;
    for (start, keyword) in starts {
        if start < end {
            continue;
        }
        end = memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length);
        let line = text::decode(bytes[start..end].trim_ascii_end());
        match found.last_mut() {
            Some((last, open)) if *last == keyword && open.ends_with('\\') => {
                open.pop();
                open.push_str(&line);
            }
            _ => found.push((keyword, line)),
        }
    }
    found
}

/// The quoted paths after words such as `include`, and whatever starts with `Inputs/`.
pub(super) fn included(bytes: &[u8]) -> Vec<String> {
    let in_path = |byte: &&u8| !b" \t\r\n\"'<>,;:()[]{}\\".contains(byte);
    let mut found = Vec::new();
    for word in ["include", "INCLUDE", "import", "embed", "incbin", "header"] {
        for at in memmem::find_iter(bytes, word) {
            let rest = &bytes[at + word.len()..];
            let rest = rest.strip_prefix(b"_next").unwrap_or(rest);
            let rest = &rest[..rest.len().min(4096)];
            let gap = rest.iter().take_while(|byte| b" \t(".contains(byte)).count();
            if let [quote @ (b'"' | b'\''), rest @ ..] = &rest[gap..] {
                found.extend(memchr::memchr2(*quote, b'\n', rest).map(|end| &rest[..end]));
            }
        }
    }
    for at in memmem::find_iter(bytes, "Inputs/") {
        let up = bytes[..at].iter().rev().take(64).take_while(|byte| b"./".contains(byte)).count();
        let length = bytes[at..].iter().take(4096).take_while(in_path).count();
        // After `%S/` it is a RUN line's, and `Inputs/` alone would stand for every input.
        let path = &bytes[at - up..at + length];
        found.extend((!path.starts_with(b"/") && !path.ends_with(b"Inputs/")).then_some(path));
    }
    found.retain(|path| !path.is_empty());
    found.sort_unstable();
    found.dedup();
    found.into_iter().map(text::decode).collect()
}
