//! Finds the files that a program's arguments name.

use std::borrow::Cow;

use rocsift_inventory::{Capabilities, Use};
use rocsift_syntax::shell::response_words;
use rocsift_syntax::text::{self, ARGUMENT, UNKNOWN, file_name};

use super::programs::Program;
use crate::names::{end_of, glob_in};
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

    pub(super) fn data(&mut self, scope: &mut Scope, name: &str, kind: Program, args: &[String]) {
        if name == "find" && args.iter().any(|arg| arg.starts_with("-exec")) {
            scope.call(name, Capabilities::ALL);
        }
        // These go through the tracked files, which git finds by itself.
        let has = |words: &[&str]| args.iter().any(|arg| words.contains(&arg.as_str()));
        if name == "git"
            && (has(&["grep", "--check"]) || has(&["ls-files"]) && !scope.around.is_step)
        {
            scope.uses.push(Use::maybe(glob_in(&self.root, "**")));
        }
        if name.ends_with("sum") && has(&["-c", "--check"]) {
            scope.call(name, Capabilities::OPEN);
        }
        let is_path = |word: &String| {
            word.contains('/') || scope.resolve(word).is_some_and(|path| path.exists())
        };
        let implied = walks_working_folder(name, args, is_path).then(|| ".".to_owned());
        let args = [&without_patterns(name, args)[..], implied.as_slice()].concat();
        let name = if is_recursive_grep(name, &args) { "grep -r" } else { name };
        let patterns = args.windows(2).filter(|it| name == "find" && it[0].ends_with("name"));
        patterns.for_each(|it| self.guess(scope, &it[1], true));
        let compares = matches!(name, "[" | "[[" | "test");
        for (at, arg) in args.iter().enumerate() {
            let asks = || {
                at > 0 && matches!(args[at - 1].as_bytes(), [b'-', it] if b"defhLrsx".contains(it))
            };
            match kind {
                // What is printed may be read as a list, but a folder is no file of one.
                Program::Inert if name == "for" => {
                    scope.lists_anywhere |=
                        self.is_computed(arg) && end_of(arg).is_none() && arg.ends_with('*');
                    self.argument(scope, arg, Fate::Read);
                }
                Program::Inert
                    if !arg.contains(['.', '/']) || !matches!(name, "echo" | "printf" | "git") => {}
                Program::Inert => self.if_file(scope, arg),
                _ if self.is_computed(arg) && (!compares || asks()) => {
                    self.computed(scope, name, Capabilities::OPEN, arg);
                }
                Program::Walks if scope.around.cwd.is_none() && !arg.starts_with('-') => {
                    self.opened(scope, name, Capabilities::OPEN, arg);
                }
                Program::Walks if let Some(folder) = self.place(scope, arg, Fate::Read, false) => {
                    self.listed(scope, &folder);
                }
                _ => self.argument(scope, arg, Fate::Read),
            }
        }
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

fn is_recursive_grep(name: &str, args: &[String]) -> bool {
    let recurses = |arg: &String| match arg.strip_prefix("--") {
        Some(long) => long.ends_with("recursive"),
        None => arg.starts_with('-') && arg.contains(['r', 'R']),
    };
    name.ends_with("grep") && args.iter().any(recurses)
}

/// Whether a program that walks folders is given none.
fn walks_working_folder(name: &str, args: &[String], is_path: impl Fn(&String) -> bool) -> bool {
    let operands: Vec<_> = args.iter().filter(|it| !it.starts_with('-')).collect();
    match name {
        "find" => args.first().is_none_or(|it| it.starts_with(['-', '(', '!'])),
        "du" | "ls" => operands.is_empty(),
        // Options have values too, so a second word need not be a path.
        _ if is_recursive_grep(name, args) => {
            operands.iter().filter(|it| it.parse::<u32>().is_err()).count() <= 1
                || !operands.last().copied().is_some_and(is_path)
        }
        _ => false,
    }
}

/// The arguments, less the words with wildcards in the script of `sed` or `awk` and the expression
/// of `grep`. Such a script can name a file, but `.*` in it stands for none.
fn without_patterns<'a>(name: &str, args: &'a [String]) -> Cow<'a, [String]> {
    if !matches!(name, "sed" | "awk" | "gawk" | "grep" | "egrep") {
        return args.into();
    }
    let has_own_option = |arg: &String| match arg.strip_prefix("--") {
        Some(long) => ["exp", "reg", "file", "source"].iter().any(|it| long.starts_with(it)),
        None => arg.starts_with('-') && arg.contains(['e', 'f']),
    };
    let first = args.iter().position(|arg| !arg.starts_with('-'));
    let first = first.filter(|_| !args.iter().any(has_own_option));
    let is_script = |at: usize| {
        let follows_e = |it: &str| matches!(it, "-e" | "-ne" | "-Ee" | "-re");
        Some(at) == first || at > 0 && follows_e(&args[at - 1])
    };
    let may_be_file = |word: &&str| {
        word.contains(|c: char| c.is_alphanumeric() || [UNKNOWN, ARGUMENT].contains(&c))
            && !word.contains(['*', '?', '[', '{'])
    };
    let words = |(at, arg): (usize, &'a String)| match is_script(at) {
        true => arg.split([' ', '"', ';', '\n']).filter(may_be_file).collect(),
        false => vec![arg.as_str()],
    };
    args.iter().enumerate().flat_map(words).map(String::from).collect()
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
