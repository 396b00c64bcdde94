//! Follows the imports of the Python that a command line runs.

use std::path::{Path, PathBuf};

use rocsift_imports::Resolver;
use rocsift_inventory::{Inventory, Use};

use super::files::Entry;
use super::{Mentions, Scope, shell, text};

/// A helper script that lists a large project's modules hardly imports them all.
const MOST_FOLLOWED: usize = 50;

impl Mentions<'_> {
    /// Reads the arguments of `python -m`, `python -c` or `pytest`. False for anything else.
    pub(super) fn python_tool(&mut self, scope: &mut Scope, tool: &str, args: &[String]) -> bool {
        if matches!(tool, "pytest" | "py.test" | "pytest-3") {
            self.test_framework(scope, args);
            return true;
        }
        let version = tool.strip_prefix("python");
        if !version.is_some_and(|version| version.bytes().all(|b| b == b'.' || b.is_ascii_digit()))
        {
            return false;
        }
        let at = args.iter().position(|arg| arg == "-m" || arg == "-c" || arg.ends_with(".py"));
        match &args[at.unwrap_or(args.len())..] {
            [flag, module, rest @ ..] if flag == "-m" => {
                self.module(scope, module);
                if matches!(module.as_str(), "pytest" | "unittest") {
                    self.test_framework(scope, rest);
                } else {
                    rest.iter().for_each(|arg| self.word(scope, arg));
                }
            }
            [flag, code, rest @ ..] if flag == "-c" => {
                self.inline_code(scope, code);
                rest.iter().for_each(|arg| self.word(scope, arg));
            }
            _ => return false,
        }
        true
    }

    pub(crate) fn python_script(&mut self, scope: &mut Scope, file: &Path) {
        self.import(scope, &[], |resolver, inventory| resolver.file(inventory, file));
    }

    fn module(&mut self, scope: &mut Scope, name: &str) {
        let cwd = scope.cwd.clone();
        self.import(scope, &[cwd], |resolver, inventory| resolver.module(inventory, name));
    }

    /// Any name in the code may be a module, and any string a file.
    fn inline_code(&mut self, scope: &mut Scope, code: &str) {
        let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
        let mut package = "";
        let mut previous = "";
        for name in code.split(|c| !is_name(c)).filter(|name| !name.is_empty()) {
            if previous == "from" {
                package = name;
            } else if !package.is_empty() {
                self.module(scope, &format!("{package}.{name}"));
            }
            self.module(scope, name);
            previous = name;
        }
        code.split(['"', '\'']).skip(1).for_each(|string| self.word(scope, string));
    }

    /// pytest and unittest run the files that they are given, or else those of the working
    /// directory.
    fn test_framework(&mut self, scope: &mut Scope, args: &[String]) {
        let mut roots = Vec::new();
        for arg in args {
            let place = arg.split("::").next().unwrap_or(arg);
            self.word(scope, place);
            let path = scope.resolve(place);
            match self.files.entry(&path) {
                Some(Entry::Folder) if !self.files.is_surrounding(&path) => roots.push(path),
                Some(Entry::File) if place.ends_with(".py") => roots.push(path),
                _ => shell::candidates(arg).into_iter().for_each(|name| self.module(scope, name)),
            }
        }
        if roots.is_empty() {
            roots.push(scope.cwd.clone());
        }
        for root in roots {
            for file in self.collected(&root) {
                self.test_file(scope, &file);
            }
            let above = root.ancestors().filter(|folder| self.files.is_ours(folder));
            let settings = above.flat_map(|folder| SETTINGS.map(|name| folder.join(name)));
            scope.uses.extend(settings.map(Use::Path));
        }
    }

    /// The Python files under `root`, and the `conftest.py` files above it.
    fn collected(&self, root: &Path) -> Vec<PathBuf> {
        let visible = |entry: &walkdir::DirEntry| {
            let hidden = text::of(entry.file_name()).starts_with('.');
            entry.depth() == 0 || !hidden && !entry.path().join("pyvenv.cfg").exists()
        };
        let inside = walkdir::WalkDir::new(root).into_iter().filter_entry(visible).flatten();
        let inside = inside.map(walkdir::DirEntry::into_path);
        let above = root.ancestors().skip(1).filter(|folder| self.files.is_ours(folder));
        inside
            .filter(|path| path.extension().is_some_and(|extension| extension == "py"))
            .chain(above.map(|folder| folder.join("conftest.py")))
            .collect()
    }

    fn test_file(&mut self, scope: &mut Scope, file: &Path) {
        let cwd = scope.cwd.clone();
        self.import(scope, &[cwd], |resolver, inventory| resolver.file(inventory, file));
    }

    fn import(
        &mut self,
        scope: &mut Scope,
        first: &[PathBuf],
        resolve: impl FnOnce(&mut Resolver, &mut Inventory) -> Use,
    ) {
        let tree = self.files.tree;
        let resolver = self.resolver.get_or_insert_with(|| {
            Resolver::new(Vec::new(), &tree.outputs, &tree.deleted)
                .in_project(&tree.project)
                .following_at_most(MOST_FOLLOWED)
        });
        resolver.switch([first, &scope.python_path].concat(), scope.cwd.clone());
        scope.uses.push(resolve(resolver, &mut self.inventory));
        scope.follows_python = true;
    }
}

const SETTINGS: [&str; 5] = ["pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini"];
