//! The programs that only read files, such as `cat`, `grep` and `tar`.

use std::borrow::Cow;

use rocsift_inventory::{Capabilities, Use};
use rocsift_syntax::text::{ARGUMENT, UNKNOWN};

use super::programs::{Extra, Program, extras};
use crate::names::{end_of, glob_in};
use crate::paths::Fate;
use crate::{Reader, Scope};

impl Reader {
    /// Notes what a program's arguments have it do beyond reading them.
    pub(super) fn extras(&self, scope: &mut Scope, name: &str, args: &[String]) {
        for extra in extras(name, args) {
            match extra {
                Extra::Runs => scope.call(name, Capabilities::ALL),
                Extra::Opens => scope.call(name, Capabilities::OPEN),
                Extra::ListsTracked if scope.around.is_step => {}
                Extra::ListsTracked | Extra::ReadsTracked => {
                    scope.uses.push(Use::maybe(glob_in(&self.root, "**")));
                }
            }
        }
    }

    pub(super) fn utility(
        &mut self,
        scope: &mut Scope,
        name: &str,
        kind: Program,
        args: &[String],
    ) {
        self.extras(scope, name, args);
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
pub(super) fn without_patterns<'a>(name: &str, args: &'a [String]) -> Cow<'a, [String]> {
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
