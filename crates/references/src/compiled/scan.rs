//! Collects the calls and the strings in the text of one source. Nothing here looks anything up.

use std::cell::OnceCell;

use rocsift_syntax::text::{self, ARGUMENT, UNKNOWN};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::lexer::{Lexer, Token};
use crate::names::looks_like_path;

/// Raise it whenever the facts of a text change.
pub(super) const FORMAT: u32 = 6;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Facts {
    /// Each with its line and its function.
    pub(super) calls: Vec<(usize, String, Action)>,
    /// The words in its strings that look like paths.
    pub(super) strings: Vec<String>,
    /// The paths that it hands to a function which may read them.
    pub(super) handed: Vec<String>,
    /// What Fortran code includes.
    pub(super) includes: Vec<String>,
    pub(super) includes_framework: bool,
    pub(super) has_main: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Action {
    Shell(String),
    Start(Vec<String>),
    Load(String),
    Open(String),
    Import(String),
    Compile,
    Anything,
}

pub(super) struct Scanner<'t> {
    pub(super) lexer: Lexer<'t>,
    pub(super) facts: Facts,
    /// The names that a bracket follows somewhere.
    pub(super) initialised: OnceCell<FxHashSet<&'t [u8]>>,
    /// A position, and the line that it lies in.
    counted: (usize, usize),
}

impl<'t> Scanner<'t> {
    pub(super) fn new(text: &'t [u8], is_fortran: bool) -> Self {
        Self {
            lexer: Lexer::new(text, is_fortran),
            facts: Facts::default(),
            initialised: OnceCell::new(),
            counted: (0, 1),
        }
    }

    pub(super) fn note(&mut self, name: &[u8], action: Action) {
        let (from, line) = self.counted;
        let line = line + memchr::memchr_iter(b'\n', &self.lexer.text[from..self.lexer.at]).count();
        self.counted = (self.lexer.at, line);
        self.facts.calls.push((line, text::decode(name), action));
    }

    pub(super) fn string(&mut self, string: &[u8]) {
        if memchr::memchr2(b'.', b'/', string).is_some() {
            let words = string.split(u8::is_ascii_whitespace).filter(|word| word.len() < 4096);
            let words = words.map(|word| without_placeholders(&text::decode(word)));
            self.facts.strings.extend(words.filter(|word| looks_like_path(word)));
        }
    }

    pub(super) fn finish(mut self) -> Facts {
        self.facts.strings.sort_unstable();
        self.facts.strings.dedup();
        self.facts
    }
}

/// The text of strings that stand side by side. A macro among them is an unknown part.
pub(super) fn value(tokens: &[Token<'_>]) -> String {
    let pieces = tokens.iter().map(|token| match token {
        Token::String(string) => Some(text::decode(string).replace(ARGUMENT, "\0")),
        Token::Name(_) => Some(UNKNOWN.into()),
        _ => None,
    });
    pieces.collect::<Option<String>>().unwrap_or_else(|| UNKNOWN.into())
}

/// A format of `printf` or `std::format`, with an unknown part for each field.
fn without_placeholders(format: &str) -> String {
    let (mut result, mut rest) = (String::new(), format);
    while let Some(start) = rest.find(['%', '{']) {
        let is_printf = rest[start..].starts_with('%');
        let closes = |c: char| {
            if is_printf { c.is_ascii_alphabetic() && !"hlz".contains(c) } else { c == '}' }
        };
        let Some(length) = rest[start..].find(closes) else { break };
        result.extend([&rest[..start], "\0"]);
        rest = &rest[start + length + 1..];
    }
    result + rest
}
