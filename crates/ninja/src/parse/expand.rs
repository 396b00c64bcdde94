//! Expands paths and values as they are read.

use super::lexer::{Context, Lexer, Parsed, Piece};
use crate::evaluate::Budget;
use crate::scope::{Binding, ScopeId, Scopes};

/// The variables in force: an edge's bindings, if any, then its file's.
#[derive(Clone, Copy)]
pub(super) struct Environment<'a> {
    pub(super) bindings: &'a [Binding],
    pub(super) scope: ScopeId,
}

impl From<ScopeId> for Environment<'_> {
    fn from(scope: ScopeId) -> Self {
        Self { bindings: &[], scope }
    }
}

#[derive(Default)]
pub(super) struct Expander {
    pub(super) budget: Budget,
    /// Set whenever a variable is read.
    pub(super) saw_variable: bool,
    buffer: Vec<u8>,
}

impl Expander {
    /// Reads a value, and the end of its line.
    pub(super) fn value<'a: 'b, 'b>(
        &'b mut self,
        lexer: &mut Lexer<'a>,
        scopes: &Scopes,
        scope: ScopeId,
    ) -> Parsed<&'b [u8]> {
        let value = self.expand(lexer, Context::Value, scopes, scope.into())?;
        lexer.end_line()?;
        Ok(value)
    }

    /// Reads a path, and the spaces after it.
    pub(super) fn path<'a: 'b, 'b>(
        &'b mut self,
        lexer: &mut Lexer<'a>,
        scopes: &Scopes,
        environment: Environment<'_>,
    ) -> Parsed<&'b [u8]> {
        let path = self.expand(lexer, Context::Path, scopes, environment)?;
        if path.is_empty() {
            return Err(lexer.fault("a path is empty"));
        }
        lexer.skip_spaces();
        Ok(path)
    }

    #[inline]
    fn expand<'a: 'b, 'b>(
        &'b mut self,
        lexer: &mut Lexer<'a>,
        context: Context,
        scopes: &Scopes,
        Environment { bindings, scope }: Environment<'_>,
    ) -> Parsed<&'b [u8]> {
        if let Some(text) = lexer.literal(context) {
            return Ok(text);
        }
        self.buffer.clear();
        while let Some(piece) = lexer.piece(context)? {
            let text = match piece {
                Piece::Text(text) => text,
                Piece::Variable(name) => {
                    let look_up =
                        |name| scopes.bound(bindings, name).or(scopes.inherited(scope, name));
                    let value = scopes.find_name(name).and_then(look_up).unwrap_or_default();
                    let cost = value.len() + bindings.len();
                    self.budget.spend(cost).map_err(|message| lexer.fault(message))?;
                    self.saw_variable = true;
                    value
                }
            };
            self.buffer.extend_from_slice(text);
        }
        Ok(&self.buffer)
    }
}
