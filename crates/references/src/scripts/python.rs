//! Weighs the calls and strings of the Python modules that a command or a test imports.

use std::path::{Path, PathBuf};

use rocsift_imports::{Action, Module, Resolver, Role};
use rocsift_inventory::{Capabilities, Inventory, Use, is_within};
use rocsift_syntax::text::{self, TEMPORARY, UNKNOWN, file_name, is_wild};

use crate::names::{looks_like_path, maybe_named};
use crate::paths::Fate;
use crate::reader::Surroundings;
use crate::{Reader, Scope};

const SETTINGS: [&str; 5] = ["pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini"];

impl Reader {
    /// Reads files that one process imports, as pytest does its tests. The folders that they put
    /// on the search path are added to the scope's.
    pub fn import_together(&mut self, scope: &mut Scope, files: &[PathBuf]) {
        self.python.switch(scope.around.python_path.to_vec());
        self.python.import_together(files);
        scope.around.python_path = self.python.search_path().into();
    }

    /// What a file uses when it is imported.
    pub fn imported(&mut self, scope: &Scope, file: &Path) -> Use {
        self.resolve(scope, None, |python, inventory| python.imported(inventory, file))
    }

    /// What the `>>>` examples in a module or a text file use.
    pub fn doctests(&mut self, scope: &Scope, file: &Path) -> Use {
        self.resolve(scope, None, |python, inventory| python.doctests(inventory, file))
    }

    /// What importing a module uses, or running it with `python -m`.
    pub fn module(&mut self, scope: &Scope, name: &str) -> Use {
        let cwd = scope.around.cwd.as_deref();
        let cwd = cwd.filter(|cwd| !scope.around.python_path.iter().any(|folder| folder == cwd));
        self.resolve(scope, cwd, |python, inventory| python.module(inventory, name))
    }

    pub(crate) fn python_script(&mut self, scope: &mut Scope, file: &Path) {
        let used = self.resolve(scope, None, |python, inventory| python.file(inventory, file));
        scope.uses.push(used);
    }

    /// Reads the arguments of `python`.
    pub(crate) fn python_command(&mut self, scope: &mut Scope, name: &str, args: &[String]) {
        let is_option = |at: usize| {
            args[at].starts_with('-') && !matches!(&*args[at], "-m" | "-c" | "-")
                || at > 0 && matches!(&*args[at - 1], "-W" | "-X")
        };
        let rest = match &args[(0..args.len()).take_while(|&at| is_option(at)).count()..] {
            [] if args.iter().any(|arg| arg == "--version" || arg == "-V") => return,
            [flag, code, ..]
                if flag.starts_with('-') && code.contains([UNKNOWN, text::ARGUMENT]) =>
            {
                return scope.call(name, Capabilities::ALL);
            }
            [flag, module, rest @ ..] if flag == "-m" => {
                let used = self.module(scope, module);
                scope.uses.push(used);
                match module.as_str() {
                    "pytest" | "unittest" => return self.test_framework(scope, rest),
                    "pip" | "build" | "tox" | "nox" | "lit" | "doctest" | "coverage" => {
                        scope.call(module, Capabilities::ALL);
                    }
                    _ => {}
                }
                rest
            }
            [flag, code, rest @ ..] if flag == "-c" => {
                let folder = scope.around.cwd.as_ref().unwrap_or(&self.root);
                let file = folder.join(format!("-c {}", self.inline.len()));
                self.inline.insert(file.clone(), (scope.file.clone(), scope.line));
                self.python.define(&file, code);
                self.python_script(scope, &file);
                rest
            }
            [script, rest @ ..] if script != "-" => {
                for file in self.interpreted(scope, name, script) {
                    self.python_script(scope, &file);
                }
                rest
            }
            _ => return scope.call(name, Capabilities::ALL),
        };
        self.arguments(scope, name, rest, Capabilities::ALL);
    }

    /// pytest and unittest run the files that they are given, or else those of the working folder.
    pub(crate) fn test_framework(&mut self, scope: &mut Scope, args: &[String]) {
        let mut roots = Vec::new();
        for arg in args {
            let place = arg.split("::").next().unwrap_or(arg);
            self.handed(scope, "pytest", place);
            match scope.resolve(place).filter(|path| self.is_ours(path)) {
                Some(path) if path.is_dir() || place.ends_with(".py") => roots.push(path),
                _ if place.contains(is_wild) => scope.call("pytest", Capabilities::ALL),
                _ if place.starts_with('-') => {}
                _ => {
                    let used = self.module(scope, place);
                    scope.uses.push(used);
                }
            }
        }
        match scope.around.cwd.clone().filter(|cwd| self.is_ours(cwd)) {
            Some(cwd) if roots.is_empty() => roots.push(cwd),
            None if roots.is_empty() => scope.call("pytest", Capabilities::ALL),
            _ => {}
        }
        for root in roots {
            let above =
                Vec::from_iter(root.ancestors().filter(|it| self.is_ours(it) && !it.is_file()));
            let mut files = vec![root.clone()];
            files.extend(above.iter().map(|folder| folder.join("conftest.py")));
            self.disk().walk(&root, |folder, names| {
                files.extend(names.iter().map(|it| folder.join(&it.0)))
            });
            let cwd = scope.around.cwd.clone();
            for file in files.iter().filter(|file| crate::has_extension(file, &["py"])) {
                let used = self.resolve(scope, cwd.as_deref(), |python, it| python.file(it, file));
                scope.uses.push(used);
            }
            for file in above.iter().flat_map(|folder| SETTINGS.map(|name| folder.join(name))) {
                let text = rocsift_sys::text(&file).unwrap_or_default();
                self.plugins(
                    scope,
                    text.split(|c: char| c.is_whitespace() || "\"'=,[]".contains(c)),
                );
                scope.uses.push(Use::Path(file));
            }
        }
    }

    /// Follows the modules after `-p` among the words of pytest's settings.
    fn plugins<'w>(&mut self, scope: &mut Scope, words: impl Iterator<Item = &'w str>) {
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        for pair in words.windows(2).filter(|it| it[0] == "-p" && !it[1].starts_with("no:")) {
            let used = self.module(scope, pair[1]);
            scope.uses.push(used);
        }
    }

    fn resolve(
        &mut self,
        scope: &Scope,
        first: Option<&Path>,
        ask: impl FnOnce(&mut Resolver, &mut Inventory) -> Use,
    ) -> Use {
        let search_path =
            first.map(Path::to_owned).into_iter().chain(scope.around.python_path.iter().cloned());
        let search_path: Vec<_> = search_path.collect();
        self.python.switch(search_path.clone());
        let used = ask(&mut self.python, &mut self.inventory);
        // A module's group serves every program, whatever folder that runs in.
        let around = Surroundings {
            python_path: search_path.into(),
            is_step: scope.around.is_step,
            ..Default::default()
        };
        for module in self.python.take_modules() {
            let mut inner = Scope::within(&module.file, around.clone());
            inner.depth = scope.depth + 1;
            self.weigh(&mut inner, &module);
            self.inventory.group_mut(module.group).uses.extend(inner.finish());
        }
        used
    }

    fn weigh(&mut self, scope: &mut Scope, module: &Module) {
        let inline = self.inline.get(&module.file).cloned();
        if let Some((file, _)) = &inline {
            scope.file = file.clone();
            self.inventory.group_mut(module.group).label = "the code after `python -c`".into();
        }
        if let Some(problem) = &module.problem {
            let file = module.file.display();
            self.inventory.warnings.push(format!("{file} may do anything, since {problem}"));
            scope.call("code that cannot be read", Capabilities::ALL);
        } else if self.is_unwritten(&module.file) {
            scope.call("a generated module", Capabilities::ALL);
        }
        for rocsift_imports::Call { line, name, action, .. } in &module.calls {
            scope.line = inline.as_ref().map_or(*line, |(_, line)| *line);
            self.act(scope, name, action);
        }
        let is_test = text::of(module.file.file_name().unwrap_or_default()).contains("test");
        let is_library = || !is_test && module.file.with_file_name("__init__.py").exists();
        scope.lists_anywhere = scope.lists_anywhere && !is_library();
        let near_call = scope.has_call();
        let imports_any = module.calls.iter().any(|call| call.action == Action::Import);
        for (string, role) in module.strings.iter().filter(|it| !it.0.starts_with(TEMPORARY)) {
            // The capability leaves out other tests' files.
            if imports_any && !string.contains(is_wild) {
                self.guess(scope, &format!("{}.py", string.replace('.', "/")), true);
            }
            // A package's own folder, and those above the module, are a base for other paths.
            let path = scope.resolve(string);
            let is_base =
                |it: &PathBuf| is_within(&module.file, it) || it.join("__init__.py").exists();
            match path {
                Some(path) if is_base(&path) || !self.is_ours(&path) => {}
                // Code that is not the project's may open what it is handed.
                Some(path) if *role == Role::Passed => match self.disk().is_folder(&path) {
                    Some(true) => scope.uses.push(Use::maybe(Use::Path(path))),
                    _ => self.note(scope, path, Fate::Read),
                },
                None if *role == Role::Passed && is_file_name(string) => {
                    self.guess(scope, string, near_call);
                    scope.uses.extend(maybe_named(string));
                }
                // A function of the project's may make a program's path of it.
                None if *role == Role::Passed && self.is_output_name(string) => {
                    scope.guesses.push(string.clone())
                }
                _ => self.guess(scope, string, near_call),
            }
        }
    }

    fn is_output_name(&mut self, word: &str) -> bool {
        self.disk().outputs_with_stem(word).iter().any(|output| output.ends_with(word))
    }

    fn act(&mut self, scope: &mut Scope, name: &str, action: &Action) {
        let (before, around) = (scope.uses.len(), scope.around.clone());
        match action {
            Action::Start(words) => {
                self.console_script(scope, words.first().map_or("", |it| it));
                self.command(scope, words);
            }
            Action::Shell(line) => {
                self.console_script(scope, line.split(' ').next().unwrap_or(line));
                self.spliced_line(scope, name, line);
            }
            Action::Run(file) => self.python_command(scope, name, std::slice::from_ref(file)),
            Action::Load(library)
                if text::extension(library).is_none() && !library.contains(is_wild) =>
            {
                self.opened(scope, name, Capabilities::LOAD, &format!("{library}.so"));
            }
            Action::Load(library) => self.opened(scope, name, Capabilities::LOAD, library),
            Action::Open(path) => self.opened(scope, name, Capabilities::OPEN, path),
            Action::Compile => scope.call(name, Capabilities::COMPILE),
            _ => scope.call(name, Capabilities::ALL),
        }
        scope.around = around;
        scope.rename_calls(before, name);
    }

    fn console_script(&mut self, scope: &mut Scope, program: &str) {
        if self.python.is_alias(program) {
            let used = self.module(scope, program);
            scope.uses.push(used);
        }
    }
}

fn is_file_name(string: &str) -> bool {
    looks_like_path(string)
        && text::extension(string).is_some()
        && !file_name(string).contains(is_wild)
}
