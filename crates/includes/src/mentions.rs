//! What one text may include, for a caller that has neither a command nor a compiler.

use std::path::PathBuf;

use crate::bytes::{self, path};
use crate::eval::{self, Context, Meaning};
use crate::lex::{Dialect, Directive, Outline, Test};
use crate::symbols::Symbols;

/// The names that `text` may include, as they are written. Nothing is looked up.
///
/// `is_defined` tells what is known of a macro. Only a branch that this rules out is passed over.
/// Macros are not expanded, so a name that one holds counts as included.
pub fn mentioned(text: &[u8], is_defined: &dyn Fn(&str) -> Option<bool>) -> Vec<PathBuf> {
    let symbols = Symbols::default();
    let directives = Outline::new(text, Dialect::USUAL, &symbols).directives;
    let (mut names, mut at, mut known) = (Vec::new(), 0, Known(is_defined));
    while let Some(&directive) = directives.get(at) {
        at += 1;
        match directive {
            Directive::Branch { test, operand, next, .. } => {
                let holds = match test {
                    Test::Defined => known.defines(symbols.macros.key(operand)),
                    Test::Undefined => known.defines(symbols.macros.key(operand)).map(|it| !it),
                    Test::Expression => {
                        eval::condition(symbols.expressions.key(operand), &mut known)
                    }
                    Test::Always => None,
                };
                if holds == Some(false) {
                    at = next as usize;
                }
            }
            Directive::Read(_, header) => names.push(symbols.headers.key(header.name)),
            Directive::ReadComputed(_, operand) => {
                names.extend(name_in(symbols.expressions.key(operand)))
            }
            Directive::Define { body, .. } => names.extend(name_in(symbols.bodies.key(body))),
            _ => {}
        }
    }
    // Text such as `".."` or `"/"` would stand for a whole folder.
    let is_name = |name: &&[u8]| bytes::text(name).contains(char::is_alphanumeric);
    names.into_iter().filter(is_name).map(|name| path(name).to_owned()).collect()
}

/// What stands in the first quotes or angle brackets.
fn name_in(text: &[u8]) -> Option<&[u8]> {
    text.split(|byte| b"\"<>".contains(byte)).nth(1)
}

struct Known<'a>(&'a dyn Fn(&str) -> Option<bool>);

impl Known<'_> {
    fn defines(&self, name: &[u8]) -> Option<bool> {
        self.0(str::from_utf8(name).ok()?)
    }
}

impl<'a> Context<'a> for Known<'_> {
    fn meaning(&mut self, name: &[u8]) -> Meaning<'a> {
        match self.defines(name) {
            Some(true) => Meaning::Opaque,
            Some(false) => Meaning::Undefined,
            None => Meaning::Unknown,
        }
    }

    fn exists(&mut self, _: &[u8], _: Option<&[u8]>) -> Option<bool> {
        None
    }
}
