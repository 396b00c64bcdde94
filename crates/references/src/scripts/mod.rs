//! Reads the scripts that commands run.

mod cmake;
mod python;
mod shell;

use std::path::{Path, PathBuf};

use rocsift_inventory::{Call, Capabilities, Use};
use rocsift_syntax::kinds::Language;

use crate::paths::Fate;
use crate::{Reader, Scope};

impl Reader {
    /// Notes all that running a script uses, but for its own file.
    pub(crate) fn script(&mut self, scope: &mut Scope, file: &Path, language: Language) {
        match language {
            _ if self.is_unwritten(file) => unread(scope, file, "a generated script"),
            Language::Python => self.python_script(scope, file),
            Language::Shell => self.shell_script(scope, file, false),
            Language::Cmake => self.cmake_script(scope, &rocsift_syntax::text::of(file), &[]),
            Language::Unread => unread(scope, file, "a script in a language that is not read"),
        }
    }

    /// Notes the script that the interpreter `name` is given, and returns the files that it may
    /// be. One that is not to be found is made while the test runs, and can do anything.
    fn interpreted(&mut self, scope: &mut Scope, name: &str, word: &str) -> Vec<PathBuf> {
        let files = match scope.resolve(word) {
            _ if word == "\u{5}" => return Vec::new(),
            Some(path) if !self.is_ours(&path) && path.is_file() => return Vec::new(),
            Some(path) if self.disk().is_folder(&path) == Some(false) => vec![path],
            _ if self.is_computed(word) || word.starts_with('/') => Vec::new(),
            _ => self.ending_in(word),
        };
        if files.is_empty() {
            self.place(scope, word, Fate::Read, true);
            self.computed(scope, name, Capabilities::ALL, word);
        }
        files.iter().for_each(|file| self.note(scope, file.clone(), Fate::Read));
        let (files, missing): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.exists() && !self.is_unwritten(file));
        missing.iter().for_each(|file| unread(scope, file, "a generated script"));
        files
    }
}

fn unread(scope: &mut Scope, file: &Path, what: &str) {
    scope.uses.push(Use::Call(Call::new(file, 0, what, Capabilities::ALL).into()));
}
