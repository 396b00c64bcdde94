//! The `rule`, `pool` and `default` statements.

use super::Parser;
use super::lexer::{Context, Lexer, Parsed, Piece};
use crate::error::quoted;
use crate::file::as_path;
use crate::scope::{Name, Part, Rule, ScopeId};

impl Parser {
    pub(super) fn rule(&mut self, lexer: &mut Lexer<'_>, scope: ScopeId) -> Parsed<()> {
        let start = *lexer;
        let name = lexer.name("a rule's name")?;
        lexer.end_line()?;
        let mut rule = Rule { name: String::from_utf8_lossy(name).into(), variables: Vec::new() };
        while lexer.indented() {
            let spelling = lexer.assignment()?;
            let variable = self.manifest.scopes.intern_name(spelling);
            if !variable.is_rule_variable() {
                return Err(lexer.fault(format!("a rule cannot set {}", quoted(spelling))));
            }
            rule.variables.retain(|(earlier, _)| *earlier != variable);
            rule.variables.push((variable, self.parts(lexer)?));
        }

        let has = |variable| rule.variable(variable).is_some_and(|parts| !parts.is_empty());
        let fault = if !has(Name::COMMAND) {
            "has no command"
        } else if has(Name::RSPFILE) != has(Name::RSPFILE_CONTENT) {
            "needs both rspfile and rspfile_content"
        } else if !self.manifest.scopes.add_rule(scope, rule) {
            "is defined twice"
        } else {
            return Ok(());
        };
        Err(start.fault(format!("rule {} {fault}", quoted(name))))
    }

    pub(super) fn pool(&mut self, lexer: &mut Lexer<'_>, scope: ScopeId) -> Parsed<()> {
        let start = *lexer;
        let name = lexer.name("a pool's name")?;
        lexer.end_line()?;
        let fault = |fault| start.fault(format!("pool {} {fault}", quoted(name)));
        let mut has_depth = false;
        while lexer.indented() {
            if lexer.assignment()? != b"depth" {
                return Err(fault("can only set its depth"));
            }
            // Ninja reads any other text as 0, which is no limit.
            let depth = self.expander.value(lexer, &self.manifest.scopes, scope)?;
            if matches!(depth, [b'-', b'1'..=b'9', ..]) {
                return Err(fault("has a negative depth"));
            }
            has_depth = true;
        }
        if !has_depth {
            return Err(fault("has no depth"));
        }
        if self.pools.insert(name.to_vec()) { Ok(()) } else { Err(fault("is defined twice")) }
    }

    pub(super) fn default_targets(&mut self, lexer: &mut Lexer<'_>, scope: ScopeId) -> Parsed<()> {
        let mut list = lexer.list();
        if list.rest().is_empty() {
            return Err(lexer.expected("a target"));
        }
        while !list.rest().is_empty() {
            let path = self.expander.path(&mut list, &self.manifest.scopes, scope.into())?;
            let unknown = || list.fault(format!("unknown default target {}", quoted(path)));
            let node = self.manifest.node(as_path(path)).ok_or_else(unknown)?;
            self.manifest.defaults.push(node);
        }
        lexer.end_line()
    }

    /// Reads a value without expanding it.
    fn parts(&mut self, lexer: &mut Lexer<'_>) -> Parsed<Vec<Part>> {
        let mut parts = Vec::new();
        while let Some(piece) = lexer.piece(Context::Value)? {
            parts.push(match piece {
                Piece::Text(text) => Part::Text(text.into()),
                Piece::Variable(name) => Part::Variable(self.manifest.scopes.intern_name(name)),
            });
        }
        lexer.end_line()?;
        Ok(parts)
    }
}
