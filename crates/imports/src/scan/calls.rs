//! What well-known functions do with names and paths.

use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr};

use super::values::{Values, last_part};
use super::walk::Walker;
use super::{Action, Role};
use crate::text::{self, CWD, FOLDER_OF, HERE, HOLE, PACKAGE, TEMP};

impl<'a> Walker<'a> {
    pub(super) fn call(&mut self, call: &'a ast::ExprCall) -> Values {
        let dotted = self.scopes.dotted(self.scope, &call.func).unwrap_or_default();
        let (owner, name) = match &*call.func {
            Expr::Attribute(method) => (Some(&*method.value), method.attr.as_str()),
            _ => (None, dotted.rsplit('.').next().unwrap_or_default()),
        };
        let shown = if dotted.is_empty() { name } else { &dotted };
        self.at(call, shown, |this| this.call_of(call, owner, &dotted, name))
    }

    fn call_of(
        &mut self,
        call: &'a ast::ExprCall,
        owner: Option<&'a Expr>,
        dotted: &str,
        name: &str,
    ) -> Values {
        let arguments = &call.arguments;
        for keyword in &arguments.keywords {
            match keyword.arg.as_deref() {
                Some("PYTHONPATH") => self.extend_search_path(&keyword.value),
                Some("reason" | "help" | "match" | "cwd") => _ = self.value(&keyword.value),
                _ => self.visit_expr(&keyword.value),
            }
        }
        let sets = matches!(name, "setattr" | "patch" | "object" | "append" | "extend" | "insert");
        let argv = arguments.args.iter().take(2).filter(|it| it.is_string_literal_expr());
        if sets && argv.chain(owner).any(|it| self.is_argv(it)) {
            self.act(Action::Anything);
        }
        let receiver = owner.filter(|owner| !self.scopes.is_imported(self.scope, owner));
        let known = self
            .search_path_call(owner, name, &arguments.args)
            .or_else(|| self.import_call(name, arguments))
            .or_else(|| match receiver {
                Some(receiver) => self.method(receiver, name, arguments),
                None => self.function(dotted, name, arguments),
            });
        known.unwrap_or_else(|| {
            if !self.action(call, dotted, name) {
                self.visit_expr(&call.func);
                arguments.args.iter().for_each(|argument| self.visit_expr(argument));
            }
            Values::unknown()
        })
    }

    fn argument(&mut self, arguments: &'a ast::Arguments, name: &str, position: usize) -> Values {
        self.any_of(arguments.find_argument_value(name, position)).item()
    }

    fn search_path_call(
        &mut self,
        owner: Option<&'a Expr>,
        name: &str,
        args: &'a [Expr],
    ) -> Option<Values> {
        let edits = match name {
            "insert" | "append" | "extend" | "remove" => self.is_search_path(owner?),
            "addsitedir" | "syspath_prepend" | "syspathinsert" => true,
            _ => args.len() > 1 && self.is_search_path(&args[0]),
        };
        edits.then(|| {
            args.iter().for_each(|argument| self.extend_search_path(argument));
            Values::unknown()
        })
    }

    fn import_call(&mut self, name: &str, arguments: &'a ast::Arguments) -> Option<Values> {
        match name {
            "import_module" | "find_spec" => {
                let names = self.argument(arguments, "name", 0);
                let packages = self.argument(arguments, "package", 1);
                let names = self.product(names, packages, text::module_name);
                self.import_in_full(names);
            }
            "__import__" => {
                let mut names = self.argument(arguments, "name", 0);
                if arguments.find_argument_value("level", 4).is_some() {
                    let relative = names.clone().map(|name| format!("{PACKAGE}.{name}"));
                    self.add(&mut names, relative);
                }
                self.import(&names);
                let members = self.any_of(arguments.find_argument_value("fromlist", 3));
                if !members.texts.is_empty() {
                    let members = self.product(names, members, |a, b| format!("{a}.{b}"));
                    self.import(&members);
                }
            }
            "importorskip" => {
                let names = self.argument(arguments, "modname", 0);
                self.import(&names);
            }
            "run_module" => {
                let names = self.argument(arguments, "mod_name", 0);
                self.import(&names.map(|name| format!("{name}.__main__")));
            }
            "iter_modules" | "walk_packages" => return Some(self.walk_modules(arguments)),
            // The lazy_loader package, which imports submodules on first use.
            "attach" | "attach_stub" if is_own_name(arguments.args.first()?) => {
                self.facts.imports.insert(format!(".{HOLE}"));
            }
            _ => return None,
        }
        Some(Values::unknown())
    }

    /// The modules in some folders count as imported: whether they exist matters at least.
    fn walk_modules(&mut self, arguments: &'a ast::Arguments) -> Values {
        for folder in self.argument(arguments, "path", 0).texts {
            match folder.strip_prefix(FOLDER_OF) {
                Some(package) if !package.contains('/') => {
                    self.facts.imports.insert(format!("{package}.{HOLE}"));
                }
                _ if folder == HERE.to_string() => {
                    _ = self.facts.imports.insert(format!(".{HOLE}"))
                }
                _ => self.act(Action::Open(text::join(&folder, "**/*.py"))),
            }
        }
        match arguments.find_argument_value("prefix", 1) {
            Some(prefix) => self.value(prefix).map(|prefix| format!("{prefix}{HOLE}")),
            None => Values::unknown(),
        }
    }

    fn function(&mut self, dotted: &str, name: &str, all: &'a ast::Arguments) -> Option<Values> {
        let args = &all.args;
        let in_os_path = dotted.contains("path.");
        Some(match name {
            "Path" | "PurePath" | "PosixPath" | "PurePosixPath" => {
                self.join(Values::one("."), args)
            }
            "join" if in_os_path => self.join(Values::one("."), args),
            "abspath" | "realpath" | "normpath" | "expanduser" | "fspath" => {
                self.any_of(args.first()).map(text::as_path)
            }
            "str" | "sorted" | "list" | "tuple" | "set" | "frozenset" | "reversed" | "as_file"
            | "fsencode" | "dedent" => self.any_of(args.first()),
            "dirname" => self.any_of(args.first()).map(text::parent),
            "splitext" => {
                let mut parts =
                    self.any_of(args.first()).map(|it| text::without_extension(it).into());
                self.add(&mut parts, Values::unknown());
                Values { is_container: true, ..parts }
            }
            "basename" => self.any_of(args.first()).map(last_part),
            "print" => {
                self.any_of(args);
                Values::unknown()
            }
            "getcwd" | "cwd" => Values::one(CWD),
            "mkdtemp" | "mkstemp" | "gettempdir" | "TemporaryDirectory" | "NamedTemporaryFile" => {
                Values::one(TEMP)
            }
            "listdir" | "scandir" | "walk" | "copytree"
                if dotted.starts_with("os.") || dotted.starts_with("shutil.") =>
            {
                args.iter().skip(1).for_each(|argument| self.visit_expr(argument));
                let folders = self.join(Values::one(CWD), &args[..args.len().min(1)]);
                self.act_on_each(&folders, Action::Open);
                Values::unknown()
            }
            "glob" | "iglob" if dotted.starts_with("glob.") => {
                let roots = all.find_keyword("root_dir").map(|root| self.value(&root.value));
                self.glob(roots.unwrap_or_else(|| Values::one(".")), args.first()?)
            }
            _ if dotted.starts_with("importlib") && dotted.contains("resources.")
                || dotted.starts_with("pkg_resources.resource_")
                || dotted == "pkgutil.get_data" =>
            {
                self.resource(name, args)
            }
            "find_library" => self.any_of(args).map(|name| format!("lib{name}.so")),
            _ => return None,
        })
    }

    fn method(
        &mut self,
        receiver: &'a Expr,
        name: &str,
        all: &'a ast::Arguments,
    ) -> Option<Values> {
        let args = &*all.args;
        Some(match (name, args) {
            ("resolve" | "absolute" | "expanduser" | "as_posix" | "strip", [])
            | ("encode" | "decode", _) => self.value(receiver),
            ("items" | "keys" | "values" | "copy", []) => self.value(receiver),
            ("get", [key, default @ ..]) => {
                self.visit_expr(key);
                self.any_of(default.iter().chain([receiver])).item()
            }
            ("joinpath", _) => {
                let base = self.value(receiver);
                self.join(base, args)
            }
            ("with_name" | "with_suffix", [new]) => {
                let (paths, new) = (self.value(receiver), self.value(new));
                self.product(paths, new, |path, new| match name {
                    "with_name" => text::join(&text::parent(path), new),
                    _ => format!("{}{new}", text::without_extension(path)),
                })
            }
            ("replace", [Expr::StringLiteral(old), Expr::StringLiteral(new)])
                if new.value.len() < 16 && !old.value.is_empty() =>
            {
                let texts = self.value(receiver);
                self.note(&texts, Role::Held);
                texts.map(|text| text.replacen(old.value.to_str(), new.value.to_str(), 16))
            }
            ("format", _) => {
                let (template, fields) = (self.value(receiver), self.any_of(args));
                self.format(template, '{', fields)
            }
            ("join", [Expr::List(ast::ExprList { elts, .. })])
            | ("join", [Expr::Tuple(ast::ExprTuple { elts, .. })]) => self.weave(receiver, elts),
            ("glob" | "rglob", [pattern]) => {
                let below = if name == "rglob" { "**" } else { "." };
                let roots = self.value(receiver).map(|root| text::join(root, below));
                self.glob(roots, pattern)
            }
            ("open", _) if self.writes(all, 0) => {
                self.value(receiver);
                Values::unknown()
            }
            (
                "iterdir" | "walk" | "exists" | "is_file" | "is_dir" | "stat" | "lstat"
                | "read_bytes",
                [],
            )
            | ("open" | "read_text", _) => {
                let paths = self.value(receiver);
                self.act_on_each(&paths, Action::Open);
                args.iter().for_each(|argument| self.visit_expr(argument));
                Values::unknown()
            }
            ("read" | "add" | "write", [path, ..]) if self.takes_path(name, path) => {
                let paths = self.value(path);
                self.act_on_each(&paths, Action::Open);
                self.value(receiver);
                Values::unknown()
            }
            ("endswith", [ending]) => {
                let endings = self.any_of([ending, receiver]);
                self.note(&endings, Role::Held);
                Values::unknown()
            }
            (
                "write_text" | "write_bytes" | "mkdir" | "touch" | "startswith" | "relative_to",
                _,
            ) => {
                self.any_of(args.iter().chain([receiver]));
                Values::unknown()
            }
            _ => return None,
        })
    }

    /// Whether a method is configparser's `read` or adds a file to an archive, where a stream's takes
    /// a number or text.
    fn takes_path(&mut self, method: &str, argument: &'a Expr) -> bool {
        let module = match method {
            "read" => "configparser",
            "add" => "tarfile",
            _ => "zipfile",
        };
        let is_imported = self.facts.imports.iter().any(|it| it.split('.').next() == Some(module));
        is_imported && !argument.is_number_literal_expr()
            || method == "read"
                && self.value(argument).texts.iter().any(|it| it.contains(['/', '.']))
    }

    fn join(&mut self, mut paths: Values, parts: &'a [Expr]) -> Values {
        for part in parts {
            let mut next = self.value(part);
            if part.is_starred_expr() {
                self.note(&next, Role::Passed);
                next = Values::unknown();
            }
            paths = self.product(paths, next, |base, rest| match base {
                "." | CWD => text::as_path(rest),
                _ => text::join(base, rest),
            });
        }
        paths
    }

    /// `separator.join([a, b])`.
    fn weave(&mut self, separator: &'a Expr, parts: &'a [Expr]) -> Values {
        let separator = self.value(separator);
        let mut whole = Values::one("");
        for (position, part) in parts.iter().enumerate() {
            if position > 0 {
                whole = self.concatenate(whole, separator.clone());
            }
            let mut next = self.value(part);
            if part.is_starred_expr() {
                next = Values::unknown();
            }
            whole = self.concatenate(whole, next);
        }
        whole
    }

    fn glob(&mut self, roots: Values, pattern: &'a Expr) -> Values {
        let paths = self.join(roots, std::slice::from_ref(pattern)).map(widen_glob);
        self.act_on_each(&paths, Action::Open);
        Values { is_container: true, ..paths }
    }

    /// A function of `importlib.resources` or its like: a package, then a path within it.
    fn resource(&mut self, function: &str, args: &'a [Expr]) -> Values {
        let packages = match args.first() {
            None => Values::one(PACKAGE),
            Some(module) if self.scopes.is_imported(self.scope, module) => {
                Values::one(self.scopes.dotted(self.scope, module).unwrap_or_default())
            }
            Some(name) => self.value(name).map(|name| text::module_name(name, "\0")),
        };
        let names = packages.map(|name| name.replace(PACKAGE, "."));
        let is_known = |name: &&String| !name.contains(text::is_wild);
        self.facts.imports.extend(names.texts.iter().filter(is_known).cloned());
        let folders = names.map(|name| match name.contains(text::is_wild) {
            true => HOLE.into(),
            false => format!("{FOLDER_OF}{name}"),
        });
        let paths = self.join(folders, args.get(1..args.len().min(2)).unwrap_or_default());
        if function != "files" {
            self.act_on_each(&paths, Action::Open);
        }
        paths
    }
}

fn is_own_name(expr: &Expr) -> bool {
    expr.as_name_expr().is_some_and(|name| name.id == "__name__")
}

/// Leaves `*` as the only special character of a glob.
fn widen_glob(glob: &str) -> String {
    let mut wide = String::new();
    let mut in_class = false;
    for c in glob.chars() {
        match c {
            ']' if in_class => in_class = false,
            _ if in_class => {}
            '[' | '?' => {
                in_class = c == '[';
                wide.push('*');
            }
            _ => wide.push(c),
        }
    }
    wide
}
