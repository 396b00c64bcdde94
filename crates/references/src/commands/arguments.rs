//! Finds the files that a program's arguments name.

use rocsift_inventory::{Capabilities, Use};
use rocsift_syntax::shell::response_words;
use rocsift_syntax::text::{self, file_name};

use super::programs::Program;
use super::utilities::without_patterns;
use crate::paths::Fate;
use crate::{Reader, Scope};

impl Reader {
    /// Reads the arguments of a program that may start one of them. A computed one opens `can`.
    pub(crate) fn arguments(
        &mut self,
        scope: &mut Scope,
        name: &str,
        args: &[String],
        can: Capabilities,
    ) {
        let takes_over = |arg: &String| {
            arg.len() > 1 && !arg.contains('=') && Program::named(file_name(arg)).takes_over()
        };
        let (own, command) = args.split_at(args.iter().position(takes_over).unwrap_or(args.len()));
        for arg in without_patterns(name, own).iter() {
            self.argument_of(scope, name, arg, can);
        }
        self.command(scope, command);
    }

    /// Reads an argument of a program that opens it, or whose own calls say what else it does.
    pub(crate) fn handed(&mut self, scope: &mut Scope, name: &str, arg: &str) {
        self.argument_of(scope, name, arg, Capabilities::OPEN);
    }

    fn argument_of(&mut self, scope: &mut Scope, name: &str, arg: &str, can: Capabilities) {
        if self.is_computed(arg) {
            self.computed(scope, name, can, arg.rsplit('=').next().unwrap_or(arg));
        }
        self.argument(scope, arg, Fate::Handed);
    }

    /// Notes the files that any part of an argument names.
    pub(crate) fn argument(&mut self, scope: &mut Scope, word: &str, fate: Fate) {
        if word.starts_with("--gtest_") && !word.starts_with("--gtest_flagfile") {
            return;
        }
        for part in parts(word) {
            self.place(scope, part, fate, false);
            if fate == Fate::Handed && !part.contains(['/', '*']) {
                self.output_named(scope, part);
            }
        }
        let file = word
            .split(',')
            .find_map(|part| part.strip_prefix('@'))
            .and_then(|file| scope.resolve(file));
        if let Some(file) = file.filter(|file| self.is_ours(file) && scope.may_nest(word)) {
            let words = response_words(&rocsift_sys::read(&file).unwrap_or_default());
            // A file that names others twice over must not take for ever.
            scope.depth += 16;
            words.iter().for_each(|word| self.argument(scope, &text::decode(word), fate));
            scope.depth -= 16;
        }
    }

    /// A bare word may be a program that the build makes, found on the search path.
    fn output_named(&mut self, scope: &mut Scope, name: &str) {
        let outputs = self.disk().outputs_with_stem(name.split('.').next().unwrap_or(name));
        let path = &scope.around.path;
        let is_found = |it: &&std::path::PathBuf| {
            it.ends_with(name)
                && (path.is_empty() || path.iter().any(|folder| it.parent() == Some(folder)))
        };
        let found = outputs.iter().filter(is_found).filter(|_| !scope.around.is_step);
        let found: Vec<_> = found.cloned().map(Use::Path).collect();
        scope.names_output |= !found.is_empty();
        scope.uses.extend(found);
    }
}

/// Every part of a word that could be a path: the word, the value of `--opt=value` or `-Ivalue`,
/// and the items of a list.
fn parts(word: &str) -> Vec<&str> {
    let mut found = Vec::with_capacity(8);
    found.push(word);
    found.extend(word.match_indices('=').take(4).map(|(at, _)| &word[at + 1..]));
    let separators = [';', ',', ':', '=', '"', '\'', '[', ']', ' ', '\n', '|', '@'];
    if word.contains(separators) {
        found.extend(word.split(separators));
    }
    if word.starts_with('-') {
        found.extend(
            word.find(['/', '.']).filter(|&at| !word[..at].contains('=')).map(|at| &word[at..]),
        );
        found.extend(
            word.get(2..).filter(|rest| !word.starts_with("--") && rest.contains(['.', '/'])),
        );
    }
    found.retain(|part| !part.is_empty() && !part.starts_with('-') && part.len() < 4096);
    found.sort_unstable();
    found.dedup();
    found
}
