//! Runs the parsers on bytes alone, with no file and no compiler.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::eval::{self, Context, Meaning};
use crate::lex::{Dialect, Directive, LiveText, Outline, Test};
use crate::record::Taken;
use crate::symbols::Symbols;
use crate::{Unit, bytes};

struct Definitions<'a> {
    symbols: &'a Symbols,
    bodies: FxHashMap<u32, u32>,
}

impl<'a> Context<'a> for Definitions<'a> {
    fn meaning(&mut self, name: &[u8]) -> Meaning<'a> {
        match self.bodies.get(&self.symbols.macro_name(name)) {
            Some(&body) => Meaning::Defined(self.symbols.bodies.key(body)),
            None if name.starts_with(b"__") => Meaning::Unknown,
            None => Meaning::Undefined,
        }
    }

    fn exists(&mut self, _: &[u8], operand: Option<&[u8]>) -> Option<bool> {
        Some(self.symbols.header(operand?)?.angled)
    }
}

/// Lexes `source` in several dialects and evaluates every condition and computed include in it.
/// Returns how many had a certain result.
pub fn preprocess(source: &[u8]) -> usize {
    let symbols = Symbols::default();
    let mut certain = 0;
    for dialect in [Dialect::USUAL, Dialect::TRIGRAPHS] {
        let mut context = Definitions { symbols: &symbols, bodies: FxHashMap::default() };
        let mut taken = Vec::new();
        for directive in Outline::new(source, dialect, &symbols).directives {
            match directive {
                Directive::Define { name, body } => drop(context.bodies.insert(name, body)),
                Directive::Undefine(name) => drop(context.bodies.remove(&name)),
                Directive::Branch { test: Test::Expression, operand, number, .. } => {
                    let truth = eval::condition(symbols.expressions.key(operand), &mut context);
                    taken.push(Taken::new(number, truth.is_some()));
                    certain += usize::from(truth.is_some());
                }
                Directive::ReadComputed(_, operand) => {
                    let name = eval::header_name(symbols.expressions.key(operand), &mut context);
                    certain += usize::from(name.is_some());
                }
                _ => {}
            }
        }
        LiveText::new(source, dialect, true).digest(&taken);
    }
    certain
}

/// Reads `line` as a command, and as its own response file. Returns how many units it has.
pub fn command(line: &[u8]) -> usize {
    let line = bytes::path(line).as_os_str();
    Unit::from_command(line, Path::new("/nonexistent"), Some((Path::new("rsp"), line))).len()
}
