//! The paths that a word of CMake code may stand for.

use std::path::Path;

use glob::{MatchOptions, Pattern};

use super::code::UNKNOWN;

#[derive(Debug)]
pub(super) struct Glob {
    pattern: Pattern,
    /// What every match ends with.
    pub(super) ending: String,
    /// Whether it is all wildcards and unknown variables.
    pub(super) is_vague: bool,
    /// Whether its end is a wildcard of the code's own, so that it stands for all that a folder holds.
    pub(super) takes_all: bool,
    /// Whether Ninja runs CMake again when its matches change.
    pub(super) is_watched: bool,
}

/// Adds a character to a name, in which two stars side by side would be no valid glob.
fn one_star(mut name: String, next: char) -> String {
    name.extend((next != '*' || !name.ends_with('*')).then_some(next));
    name
}

impl Glob {
    pub(super) fn new(path: &str, is_watched: bool) -> Option<Self> {
        let mut parts: Vec<String> = Vec::new();
        for part in path.split('/').filter(|part| !["", "."].contains(part)) {
            match part {
                ".." if parts.last().is_some_and(|last| last == "**") => {}
                ".." => _ = parts.pop(),
                "**" => parts.push(part.into()),
                _ => parts.push(part.replace(UNKNOWN, "*").chars().fold(String::new(), one_star)),
            }
        }
        let name = parts.last()?;
        let ending = name.rsplit(['*', '?', ']']).next()?.to_owned();
        let has_folder = parts.iter().rev().skip(1).any(|part| !part.contains('*'));
        let is_vague =
            name.contains('*') && !has_folder || ending.is_empty() && path.ends_with(UNKNOWN);
        let pattern = Pattern::new(&format!("/{}", parts.join("/"))).ok()?;
        Some(Self { pattern, ending, is_vague, takes_all: path.ends_with('*'), is_watched })
    }

    /// All that is in a folder.
    pub(super) fn below(folder: &Path) -> Option<Self> {
        Self::new(&format!("{}/**/*", Pattern::escape(&folder.to_string_lossy())), false)
    }

    pub(super) fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        path.as_os_str().as_encoded_bytes().ends_with(self.ending.as_bytes())
            && self.pattern.matches_with(&path.to_string_lossy(), options)
    }
}
