//! Walks a module's statements and notes where each string ends up.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;
use rustc_hash::FxHashMap;

use super::bindings::{Scope, Scopes, Variable, imported_from};
use super::values::Values;
use super::{Action, Call, Facts, Role};
use crate::text::{self, HOLE, PACKAGE, TEMP};

pub(super) struct Walker<'a> {
    pub facts: Facts,
    pub scopes: &'a Scopes<'a>,
    pub scope: Scope,
    pub file_name: &'a str,
    pub known: FxHashMap<Variable<'a>, Values>,
    pub depth: usize,
    /// The calls that unpickle bytes, wherever those come from.
    pub unpickled: Vec<Call>,
    /// Whether it makes such bytes itself.
    pub pickles: bool,
    line_ends: &'a [usize],
    /// The line and the function of the call that is being read.
    site: (usize, String),
    /// A class's variables are read as attributes, which are not followed.
    in_class: bool,
}

impl<'a> Walker<'a> {
    pub(super) fn new(scopes: &'a Scopes<'a>, file_name: &'a str, line_ends: &'a [usize]) -> Self {
        Self {
            facts: Facts::default(),
            scopes,
            scope: 0,
            file_name,
            known: FxHashMap::default(),
            depth: 0,
            unpickled: Vec::new(),
            pickles: false,
            line_ends,
            site: (1, "import".into()),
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
            self.facts.plugins.extend(names.item().texts);
        }
        // Bytes that come from no file of the project were pickled by code that is imported.
        let opens = |call: &Call| matches!(&call.action, Action::Open(it) if !it.starts_with(TEMP));
        if self.facts.calls.iter().any(opens) && !self.pickles {
            self.facts.calls.extend(self.unpickled);
        }
        self.facts
    }

    pub(super) fn note(&mut self, values: &Values, role: Role) {
        let may_be_name = |text: &&String| {
            text.len() < 4096 && !text.contains('\n') && text.contains(char::is_alphanumeric)
        };
        self.facts
            .texts
            .extend(values.texts.iter().filter(may_be_name).map(|it| (it.clone(), role)));
    }

    /// Reads something as the call of `name` that starts at `expr`.
    pub(super) fn at<T>(
        &mut self,
        expr: &impl Ranged,
        name: &str,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let line = self.line_ends.partition_point(|&end| end < expr.start().to_usize()) + 1;
        let outer = std::mem::replace(&mut self.site, (line, name.into()));
        let result = read(self);
        self.site = outer;
        result
    }

    pub(super) fn act(&mut self, action: Action) {
        self.facts.calls.insert(self.call_here(action));
    }

    pub(super) fn call_here(&self, action: Action) -> Call {
        Call { line: self.site.0, name: self.site.1.clone(), action }
    }

    pub(super) fn import(&mut self, names: &Values) {
        self.import_in_full(names.clone().map(|name| text::module_name(name, "\0")));
    }

    /// A name that does not even say how it starts may be any module.
    pub(super) fn import_in_full(&mut self, names: Values) {
        for name in names.texts {
            match name.starts_with(text::is_wild) {
                true => self.act(Action::Import),
                false => _ = self.facts.imports.insert(name),
            }
        }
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
        let lists = self.value(folders).texts;
        let folders = lists.iter().flat_map(|list| list.split(':')).map(text::as_path);
        self.facts.search_path.extend(folders.filter(|folder| !folder.contains(text::is_wild)));
    }

    /// Whether this is `sys.argv`, a part of it, or its name as `mock.patch` takes it.
    pub(super) fn is_argv(&self, expr: &'a Expr) -> bool {
        match expr {
            Expr::StringLiteral(name) => name.value == *"argv" || name.value == *"sys.argv",
            Expr::Subscript(part) => self.is_argv(&part.value),
            _ => self.scopes.dotted(self.scope, expr).is_some_and(|name| name == "sys.argv"),
        }
    }

    fn assign(&mut self, target: &'a Expr, value: &'a Expr) {
        match target {
            _ if self.is_search_path(target) => self.extend_search_path(value),
            // Whoever reads the arguments now gets others than the command line's.
            _ if self.is_argv(target) => {
                self.at(target, "sys.argv", |this| this.act(Action::Anything));
                self.visit_expr(value);
            }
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
            Expr::Name(_) if !self.in_class => {
                let values = self.value(value);
                self.note(&values, Role::Held);
            }
            _ => {
                self.visit_expr(target);
                self.visit_expr(value);
            }
        }
    }

    /// Whether a statement calls a function for its effect, or alters something that is imported.
    fn has_effect(&self, stmt: &'a Stmt) -> bool {
        let is_foreign = |target: &'a Expr| match target {
            Expr::Subscript(item) => self.scopes.is_imported(self.scope, &item.value),
            _ => target.is_attribute_expr() && self.scopes.is_imported(self.scope, target),
        };
        match stmt {
            Stmt::Expr(statement) => {
                let function = statement.value.as_call_expr().map(|call| &*call.func);
                function.is_some_and(|it| it.is_name_expr() || is_foreign(it))
            }
            Stmt::Assign(ast::StmtAssign { targets, .. })
            | Stmt::Delete(ast::StmtDelete { targets, .. }) => targets.iter().any(is_foreign),
            Stmt::AugAssign(assignment) => is_foreign(&assignment.target),
            _ => false,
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

/// Whether this is `__name__ == "__main__"`, or the like.
fn asks_for_main(test: &Expr) -> bool {
    let left = test.as_compare_expr().and_then(|it| it.left.as_name_expr());
    left.is_some_and(|name| name.id == "__name__")
}

impl<'a> Visitor<'a> for Walker<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        self.facts.acts_on_import |= self.scope == 0 && self.has_effect(stmt);
        match stmt {
            Stmt::Import(import) => {
                self.facts.imports.extend(import.names.iter().map(|alias| alias.name.to_string()));
            }
            Stmt::ImportFrom(import) => self.import_from(import),
            Stmt::FunctionDef(function) => self.function_body(function),
            Stmt::If(guard) if asks_for_main(&guard.test) && guard.elif_else_clauses.is_empty() => {
                let acts = self.facts.acts_on_import;
                visitor::walk_stmt(self, stmt);
                self.facts.acts_on_import = acts;
            }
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
            Stmt::With(ast::StmtWith { items, body, .. }) => {
                items.iter().for_each(|item| _ = self.value(&item.context_expr));
                self.visit_body(body);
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
