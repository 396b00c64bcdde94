//! Reads a command's variables and its program, which decides what the arguments mean.

mod arguments;
mod builds;
mod programs;
mod utilities;

use rocsift_inventory::{Capabilities, Use, absolute};
use rocsift_syntax::kinds::Language;
use rocsift_syntax::shell::assignment;
use rocsift_syntax::text::{self, ARGUMENT, TEMPORARY, UNKNOWN, file_name};

use self::programs::Program;
use crate::included::is_text;
use crate::names::glob_in;
use crate::paths::Fate;
use crate::{Reader, Scope};

const KEYWORDS: [&str; 13] = [
    "if", "then", "elif", "else", "while", "until", "do", "!", "{", "export", "readonly",
    "declare", "builtin",
];

/// Whose a program is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Script,
    Binary,
    Machine,
}

impl Reader {
    /// Reads a test's own command. A program of which we know nothing, and that is given nothing
    /// that the build makes, must find what it tests by itself.
    pub fn test_command(&mut self, scope: &mut Scope, words: &[String]) {
        (scope.starts_stranger, scope.names_output) = (false, false);
        self.command(scope, words);
        if scope.starts_stranger && !scope.names_output {
            scope.call(file_name(&words[0]), Capabilities::ALL);
        }
    }

    /// Reads a program and its arguments.
    pub fn command(&mut self, scope: &mut Scope, mut words: &[String]) {
        while let [first, rest @ ..] = words {
            match assignment(first) {
                Some((name, value)) => self.variable(scope, name, value),
                None if KEYWORDS.contains(&first.as_str()) => {}
                None => break,
            }
            words = rest;
        }
        let [program, args @ ..] = words else { return };
        let name = file_name(program);
        if scope.may_nest(name) {
            scope.depth += 1;
            self.run(scope, program, args);
            scope.depth -= 1;
        }
    }

    fn run(&mut self, scope: &mut Scope, program: &str, args: &[String]) {
        let name = &file_name(program).replace([UNKNOWN, ARGUMENT], "$");
        if let "cd" | "pushd" | "popd" | "chdir" = name.as_str() {
            let folder = args.iter().position(|arg| !arg.starts_with('-'));
            scope.around.cwd = folder.and_then(|at| scope.resolve(&args[at]));
            return self.command(scope, folder.map_or(&[], |at| &args[at + 1..]));
        }
        let kind = Program::named(name);
        // `llvm-lit` is a script of the build tree, and runs whichever suite it is given.
        let owner = if kind == Program::Opaque {
            Owner::Machine
        } else {
            self.program(scope, program, kind)
        };
        if let Some(tool) = ["clang-format", "clang-tidy"].into_iter().find(|it| name.contains(it))
        {
            scope.uses.push(Use::maybe(Use::Name(format!(".{tool}"))));
        }
        match (owner, kind) {
            // A script takes a whole argument for declared, and may start it.
            (Owner::Script, _) => self.arguments(scope, name, args, Capabilities::ALL),
            (Owner::Binary, _) => args.iter().for_each(|arg| self.handed(scope, name, arg)),
            (_, Program::Inert | Program::Reads | Program::Walks) => {
                self.utility(scope, name, kind, args)
            }
            (_, Program::Launcher) => self.launcher(scope, name, args),
            (_, Program::Shell) => self.shell(scope, name, args),
            (_, Program::Python) => self.python_command(scope, name, args),
            (_, Program::Pytest) => self.test_framework(scope, args),
            (_, Program::Cmake) => self.cmake(scope, name, args),
            (_, Program::Builder) => self.builder(scope, name, args),
            (_, Program::Compiler) => {
                if !scope.around.knows_includes {
                    scope.call(name, Capabilities::COMPILE);
                }
                args.iter().for_each(|arg| self.handed(scope, name, arg));
            }
            // A trap that only cleans up is in most scripts.
            (_, Program::Opaque) if name == "trap" => {
                self.line(scope, args.first().map_or("", |it| it))
            }
            (_, Program::Opaque) => {
                scope.call(name, Capabilities::ALL);
                args.iter().for_each(|arg| self.argument(scope, arg, Fate::Read));
                self.place(scope, program, Fate::Read, false);
            }
            (_, Program::Stranger) => {
                scope.starts_stranger = true;
                self.extras(scope, name, args);
                self.arguments(scope, name, args, Capabilities::OPEN);
            }
        }
    }

    /// Notes the file that is started.
    fn program(&mut self, scope: &mut Scope, word: &str, kind: Program) -> Owner {
        let name = file_name(word);
        if word == ARGUMENT.to_string() {
            return Owner::Script;
        } else if name.contains([UNKNOWN, ARGUMENT]) || word.starts_with(TEMPORARY) {
            self.computed(scope, "a program whose name is computed", Capabilities::ALL, word);
            return Owner::Script;
        }
        let is_bare = !word.contains('/');
        let here = scope.resolve(word);
        let on_path = scope.around.path.iter().filter(|_| is_bare).map(|it| it.join(name));
        let mut files: Vec<_> =
            on_path.chain(here.clone().filter(|_| !is_bare || kind == Program::Stranger)).collect();
        files.retain(|file| self.is_our_file(file));
        if here.as_ref().is_some_and(|here| !is_bare && !self.is_ours(here)) {
            scope.uses.extend(here.map(Use::Path));
            return Owner::Machine;
        }
        // ctest also looks in `Debug/` and the like, and the search path may be set elsewhere.
        if files.is_empty() && kind == Program::Stranger && !name.contains('*') {
            files = self.ending_in(word);
            files.retain(|file| self.disk().is_output(file) || self.language(file).is_some());
            scope.uses.push(Use::Name(name.into()));
        }
        if files.is_empty() && !is_bare && kind == Program::Stranger {
            // It is made while the test runs, or is a pattern.
            self.place(scope, word, Fate::Handed, true);
            scope.call(name, Capabilities::ALL);
            return Owner::Script;
        }
        let mut owner = Owner::Machine;
        for file in files {
            let is_output = self.disk().is_output(&file);
            let language = self.language(&file);
            owner = if is_output && language.is_none() { Owner::Binary } else { Owner::Script };
            match language {
                None if !is_output && is_text(&file) => self.script(scope, &file, Language::Shell),
                // We have no source of a program that is checked in.
                None if !is_output => scope.call(name, Capabilities::ALL),
                _ => {}
            }
            self.note(scope, file, Fate::Handed);
        }
        owner
    }

    fn launcher(&mut self, scope: &mut Scope, name: &str, args: &[String]) {
        let is_option = |arg: &String| arg.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        let (options, command) = args.split_at(args.iter().take_while(|it| is_option(it)).count());
        options.iter().for_each(|option| self.argument(scope, option, Fate::Handed));
        // What we take for its program may be the value of an option.
        if !options.is_empty()
            && args.iter().any(|arg| self.is_computed(arg) || arg.starts_with(TEMPORARY))
        {
            scope.call(name, Capabilities::ALL);
        }
        if name != "command" || options.is_empty() {
            self.command(scope, command);
        }
    }

    /// Reads a variable of the environment. Call it before the command.
    pub fn variable(&mut self, scope: &mut Scope, name: &str, value: &str) {
        let cwd = scope.around.cwd.clone().unwrap_or_else(|| self.root.clone());
        let folders =
            value.split([':', ';']).filter(|it| !it.is_empty() && !it.contains(text::is_wild));
        let folders = folders.map(|folder| absolute(&cwd, text::to_path(folder)));
        let folders = folders.filter(|folder| self.is_ours(folder));
        match name {
            "GTEST_OUTPUT" => {}
            "PATH" => {
                scope.around.path = folders.chain(scope.around.path.iter().cloned()).collect()
            }
            "PYTHONPATH" => scope.extend_python_path(folders),
            // A library of the machine's may load what it finds there.
            "LD_LIBRARY_PATH" => {
                scope.uses.extend(folders.map(|it| Use::maybe(glob_in(&it, "*.so{,.*}"))))
            }
            // Most variables of a script are its own, and are read where they are used.
            _ if scope.around.script.is_some() && !name.starts_with("LD_") => {}
            _ if name == "LD_PRELOAD" && self.is_computed(value) => {
                scope.call(name, Capabilities::LOAD)
            }
            _ => self.argument(scope, value, Fate::Handed),
        }
    }
}
