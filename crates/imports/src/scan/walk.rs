//! Walks a module's statements and notes where each string ends up.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use rustc_hash::FxHashMap;

use super::bindings::{Scope, Scopes, Variable, imported_from};
use super::values::Values;
use super::{Facts, Role, embedded};
use crate::text::{self, HOLE, PACKAGE};

pub(super) struct Walker<'a> {
    pub facts: Facts,
    pub scopes: &'a Scopes<'a>,
    pub scope: Scope,
    pub file_name: &'a str,
    pub known: FxHashMap<Variable<'a>, Values>,
    pub depth: usize,
    /// A folder on the search path does not stand for all that is in it.
    pub in_search_path: bool,
    /// A class's variables are read as attributes, which are not followed.
    in_class: bool,
}

impl<'a> Walker<'a> {
    pub(super) fn new(scopes: &'a Scopes<'a>, file_name: &'a str) -> Self {
        Self {
            facts: Facts::default(),
            scopes,
            scope: 0,
            file_name,
            known: FxHashMap::default(),
            depth: 0,
            in_search_path: false,
            in_class: false,
        }
    }

    pub(super) fn run(mut self, body: &'a [Stmt]) -> Facts {
        self.visit_body(body);
        if let Some(variable) = self.scopes.find(0, "__all__") {
            let names = self.variable(variable).item();
            self.facts.public.extend(names.texts);
        }
        if self.scopes.find(0, "pytest_plugins").is_some() {
            let names = self.variable((0, "pytest_plugins"));
            self.import(&names);
        }
        self.facts
    }

    pub(super) fn note(&mut self, values: &Values, role: Role) {
        for text in &values.texts {
            embedded::note(&mut self.facts, text, role);
        }
    }

    pub(super) fn import(&mut self, names: &Values) {
        self.facts.imports.extend(names.texts.iter().map(|name| text::module_name(name, "\0")));
    }

    /// `python -m NAME`. Other programs have `-m` too, so an unknown name says nothing.
    pub(super) fn run_module(&mut self, names: &Values) {
        for name in &names.texts {
            embedded::run_module(&mut self.facts, name);
        }
        self.note(names, Role::Held);
    }

    /// A shared library that is known by its bare name.
    pub(super) fn library(&mut self, names: &Values) {
        for prefix in ["", "lib"] {
            self.note(&names.clone().map(|name| format!("{prefix}{name}.so")), Role::Passed);
        }
    }

    /// Whether this is `sys.path`, `"PYTHONPATH"`, or a slice or entry of either.
    pub(super) fn is_search_path(&self, expr: &'a Expr) -> bool {
        match expr {
            Expr::StringLiteral(literal) => literal.value == *"PYTHONPATH",
            Expr::Subscript(part) => {
                self.is_search_path(&part.value) || self.is_search_path(&part.slice)
            }
            _ => self.scopes.dotted(self.scope, expr).is_some_and(|name| name == "sys.path"),
        }
    }

    pub(super) fn extend_search_path(&mut self, folders: &'a Expr) {
        if self.is_search_path(folders) {
            return;
        }
        let outer = std::mem::replace(&mut self.in_search_path, true);
        let lists = self.value(folders).texts;
        self.in_search_path = outer;
        let folders = lists.iter().flat_map(|list| list.split(':')).map(text::as_path);
        self.facts.search_path.extend(folders.filter(|folder| !folder.contains(text::is_wild)));
    }

    fn assign(&mut self, target: &'a Expr, value: &'a Expr) {
        match target {
            _ if self.is_search_path(target) => self.extend_search_path(value),
            // Under its second name, any module of the package may be imported.
            Expr::Subscript(entry)
                if self.scopes.dotted(self.scope, &entry.value).as_deref()
                    == Some("sys.modules")
                    && self.scopes.is_imported(self.scope, value) =>
            {
                let package = self.scopes.dotted(self.scope, value).unwrap_or_default();
                self.facts.imports.insert(format!("{package}.{HOLE}"));
            }
            // These are names within the module, whatever else they may look like.
            Expr::Name(name) if name.id == "__slots__" => {}
            Expr::Name(name) if !self.in_class => {
                let values = self.value(value);
                self.note(&values, Role::Held);
                if self.scope == 0 {
                    let paths = values.texts.into_iter().filter(|text| text.len() < 1024);
                    let paths = paths.filter(|text| text.chars().any(|c| !text::is_wild(c)));
                    self.facts.constants.extend(paths.map(|path| (name.id.to_string(), path)));
                }
            }
            _ => {
                self.visit_expr(target);
                self.visit_expr(value);
            }
        }
    }

    fn import_from(&mut self, import: &ast::StmtImportFrom) {
        for alias in &import.names {
            let name = imported_from(import, &alias.name);
            match name.strip_suffix('*') {
                Some(module) => {
                    self.facts.stars.insert(module.to_owned());
                    self.facts.imports.insert(module.to_owned())
                }
                None => self.facts.imports.insert(name),
            };
        }
    }

    fn function_body(&mut self, function: &'a ast::StmtFunctionDef) {
        function.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
        self.visit_parameters(&function.parameters);
        // A package's `__getattr__` can hand the import to a helper outside the project.
        if self.scope == 0 && !self.in_class && function.name.as_str() == "__getattr__" {
            let words = self.facts.texts.iter().map(|(text, _)| text.trim_start_matches('.'));
            let names = words.filter(|word| word.split('.').all(text::is_identifier));
            let texts = names.map(|name| format!("{PACKAGE}.{name}")).collect();
            if self.file_name == "__init__.py" {
                self.import(&Values { texts, is_container: true });
            }
        }
        let outer = (self.scope, self.in_class);
        (self.scope, self.in_class) = (self.scopes.inside(function), false);
        self.visit_body(&function.body);
        (self.scope, self.in_class) = outer;
    }
}

impl<'a> Visitor<'a> for Walker<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::Import(import) => {
                self.facts.imports.extend(import.names.iter().map(|alias| alias.name.to_string()));
            }
            Stmt::ImportFrom(import) => self.import_from(import),
            Stmt::FunctionDef(function) => self.function_body(function),
            Stmt::ClassDef(_) => {
                let outer = std::mem::replace(&mut self.in_class, true);
                visitor::walk_stmt(self, stmt);
                self.in_class = outer;
            }
            Stmt::Assign(ast::StmtAssign { targets, value, .. }) => {
                targets.iter().for_each(|target| self.assign(target, value));
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assign(target, value);
            }
            Stmt::AugAssign(assignment) if self.is_search_path(&assignment.target) => {
                self.extend_search_path(&assignment.value);
            }
            // The variable is unknown from here on, so what it held must count now.
            Stmt::AugAssign(assignment) => {
                if let Expr::Name(name) = &*assignment.target
                    && let Some(variable) = self.scopes.find(self.scope, &name.id)
                {
                    let before = self.variable(variable).map(|text| format!("{text}{HOLE}"));
                    self.note(&before, Role::Passed);
                }
                visitor::walk_stmt(self, stmt);
            }
            Stmt::Expr(docstring) if docstring.value.is_string_literal_expr() => {}
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        let values = self.value(expr);
        self.note(&values, Role::Passed);
    }
}
