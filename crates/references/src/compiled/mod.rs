//! What compiled code does when it runs.

mod c;
mod fortran;
mod functions;
mod lexer;
mod scan;

use std::ops::Range;
use std::path::Path;

use rocsift_cache::Store;
use rocsift_inventory::{Capabilities, GroupId};
use rocsift_syntax::kinds::is_fortran;
use rocsift_syntax::text::UNKNOWN;

use self::scan::{Action, FORMAT, Facts};
use crate::names::maybe_named;
use crate::{Reader, Scope};

/// How each framework's files begin, and what shows that such a file is really the framework's:
/// the name of a folder above it, or words in its licence.
const FRAMEWORKS: [(&str, &str, &str); 6] = [
    ("gtest", "googletest", "Google Inc"),
    ("gmock", "googlemock", "Google Inc"),
    ("catch", "Catch2", "Boost Software License"),
    ("doctest", "doctest", "C++ single-header testing framework"),
    ("unity", "Unity", "A Test Framework for C"),
    ("", "pybind11", "Wenzel Jakob"),
];

/// What one source or header adds to the programs that hold its code.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Source {
    /// What it uses at run time, if anything.
    pub group: Option<GroupId>,
    /// Whether it includes a test framework.
    pub includes_framework: bool,
}

impl Reader {
    /// Reads sources and headers. What was learned is kept in `cache_dir` until they change.
    /// `dead_lines` tells which lines of a file nothing compiles.
    pub fn sources(
        &mut self,
        files: &[&Path],
        cache_dir: Option<&Path>,
        dead_lines: impl Fn(&Path) -> Vec<Range<usize>>,
    ) -> Vec<Source> {
        let extract = |text: &[u8]| postcard::to_allocvec(&c::facts(text)).unwrap_or_default();
        let extracts = Store::new(cache_dir, "references.bin", FORMAT).extracts(files, extract);
        let sources = files.iter().zip(extracts).map(|(file, extract)| {
            let mut facts: Facts = match is_fortran(file) {
                true => fortran::facts_with_includes(file, |name| self.ending_in(name)),
                false => {
                    extract.and_then(|bytes| postcard::from_bytes(&bytes).ok()).unwrap_or_default()
                }
            };
            let dead = if facts.calls.is_empty() { Vec::new() } else { dead_lines(file) };
            facts.calls.retain(|(line, ..)| !dead.iter().any(|lines| lines.contains(line)));
            Source { includes_framework: facts.includes_framework, group: self.source(file, facts) }
        });
        sources.collect()
    }

    /// What sources that are not generated yet may do, judged by the texts that they are made from.
    pub fn templates(&mut self, files: &[&Path], cache_dir: Option<&Path>) -> Vec<Option<GroupId>> {
        let extract =
            |text: &[u8]| postcard::to_allocvec(&template_facts(text)).unwrap_or_default();
        let extracts = Store::new(cache_dir, "templates.bin", FORMAT).extracts(files, extract);
        let groups = files.iter().zip(extracts);
        groups
            .map(|(file, extract)| self.source(file, postcard::from_bytes(&extract?).ok()?))
            .collect()
    }

    fn source(&mut self, file: &Path, facts: Facts) -> Option<GroupId> {
        if facts.calls.is_empty() && facts.strings.is_empty() || is_framework(file) {
            return None;
        }
        let mut scope = Scope::within(file, Default::default());
        for (line, name, action) in &facts.calls {
            let before = scope.uses.len();
            scope.line = *line;
            match action {
                Action::Shell(line) => self.spliced_line(&mut scope, name, line),
                Action::Start(words) => self.command(&mut scope, words),
                Action::Load(path) => self.opened(&mut scope, name, Capabilities::LOAD, path),
                Action::Open(path) => self.opened(&mut scope, name, Capabilities::OPEN, path),
                Action::Import(module) if !module.contains(UNKNOWN) => {
                    let used = self.module(&scope, module);
                    scope.uses.push(used);
                }
                Action::Compile => scope.call(name, Capabilities::COMPILE),
                Action::Import(_) | Action::Anything => scope.call(name, Capabilities::ALL),
            }
            scope.around = Default::default();
            scope.rename_calls(before, name);
        }
        scope.lists_anywhere &= facts.has_main || facts.includes_framework;
        let near_call = scope.has_call();
        facts.strings.iter().for_each(|string| self.guess(&mut scope, string, near_call));
        scope.uses.extend(facts.handed.iter().filter_map(|path| maybe_named(path)));
        Some(self.inventory.add_group(file.display().to_string(), scope.finish()))
    }
}

fn template_facts(text: &[u8]) -> Facts {
    if text.contains(&0) {
        return Facts::default();
    }
    // The code may stand in a script's strings, and the script's own `open` is not C's.
    let bare = text.iter().map(|byte| if b"\"'/".contains(byte) { b'?' } else { *byte });
    let mut calls = c::facts(&Vec::from_iter(bare)).calls;
    calls.retain(|(_, name, _)| name == "system" || !functions::is_common_word(name.as_bytes()));
    Facts { calls, ..Facts::default() }
}

/// Whether a file belongs to a test framework that the project keeps a copy of. Projects have
/// files and folders of their own that are named after one.
fn is_framework(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    FRAMEWORKS.iter().any(|(start, folder, licence)| {
        let in_folder =
            || file.iter().any(|part| part == *folder || *part == *format!("{folder}-src"));
        let is_licensed = || {
            let head = rocsift_sys::head(file, 2048).unwrap_or_default();
            memchr::memmem::find(&head, licence.as_bytes()).is_some()
        };
        match *start {
            "" => in_folder() && is_licensed(),
            _ => name.starts_with(start) && (in_folder() || is_licensed()),
        }
    })
}
