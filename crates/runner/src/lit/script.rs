//! A test's RUN lines with substitutions applied, and the files that it includes.

use std::path::Path;

use super::driver::Config;
use super::extract::{Extract, Keyword};
use super::substitution::{self, Places, Substitution};
use crate::mentions::{shell, text};

/// Stands for `%t`. Nothing under it is an input.
pub(super) const TEMPORARY: &str = "/rocsift-temporary/t";

#[derive(Default)]
pub(super) struct Script {
    pub(super) commands: Vec<Vec<String>>,
    /// Relative paths in the rest of the text, as in `#include "Inputs/a.h"`.
    pub(super) included: Vec<String>,
    /// The text of its `REQUIRES`, `UNSUPPORTED` and `XFAIL` lines, and of any `%if`.
    pub(super) conditions: String,
}

pub(super) fn read(
    file: &Path,
    extract: &Extract,
    config: &Config,
    substitutions: &[Substitution],
) -> Script {
    let mut script = Script { included: extract.included(), ..Script::default() };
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
    for (keyword, line) in extract.directives() {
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
    Script { conditions, ..script }
}
