//! The tokens of a condition or of a macro's definition.

use std::rc::Rc;

use crate::lex::{identifier, is_identifier_byte};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Identifier,
    /// An identifier met inside its own expansion, which is never expanded again.
    Painted,
    Number,
    Literal,
    Punctuator,
    /// An operand whose text cannot be known.
    Unknown,
    /// What an empty argument leaves beside `##`.
    Placemarker,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub text: Rc<[u8]>,
    /// White space comes before it.
    pub spaced: bool,
}

impl Token {
    pub(super) fn new(kind: Kind, text: &[u8]) -> Self {
        Self { kind, text: text.into(), spaced: false }
    }

    pub(super) fn truth(value: Option<bool>) -> Self {
        match value {
            Some(value) => Self::new(Kind::Number, if value { b"1" } else { b"0" }),
            None => Self::new(Kind::Unknown, b""),
        }
    }

    pub(super) fn is(&self, text: &str) -> bool {
        *self.text == *text.as_bytes()
    }
}

const PUNCTUATORS: &[&str] =
    &["%:%:", "...", "##", "%:", "&&", "||", "==", "!=", "<=", ">=", "<<", ">>", "++", "--", "::"];

pub(super) fn tokenize(mut text: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::new();
    loop {
        let rest = text.trim_ascii_start();
        let (kind, length) = match rest {
            [] => return tokens,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_length(rest)),
            [b'"' | b'\'', ..] => (Kind::Literal, literal_length(rest)),
            _ => match identifier(rest) {
                (prefix @ (b"L" | b"u" | b"U" | b"u8"), literal @ [b'"' | b'\'', ..]) => {
                    (Kind::Literal, prefix.len() + literal_length(literal))
                }
                ([], _) => {
                    let long = PUNCTUATORS.iter().find(|it| rest.starts_with(it.as_bytes()));
                    (Kind::Punctuator, long.map_or(1, |it| it.len()))
                }
                (name, _) => (Kind::Identifier, name.len()),
            },
        };
        tokens.push(Token { kind, text: rest[..length].into(), spaced: rest.len() < text.len() });
        text = &rest[length..];
    }
}

fn number_length(text: &[u8]) -> usize {
    let mut length = 0;
    loop {
        length += match text[length..] {
            [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] => 2,
            [b'\'', next, ..] if is_identifier_byte(next) => 2,
            [byte, ..] if is_identifier_byte(byte) || byte == b'.' => 1,
            _ => return length,
        };
    }
}

fn literal_length(text: &[u8]) -> usize {
    let mut length = 1;
    while let Some(&byte) = text.get(length) {
        length += if byte == b'\\' { 2 } else { 1 };
        if byte == text[0] {
            break;
        }
    }
    length.min(text.len())
}

/// The tokens as text, with a space where there was any. `None` if one of them is unknown.
pub(super) fn spell(tokens: &[Token]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    for token in tokens {
        if token.kind == Kind::Unknown {
            return None;
        }
        text.extend((token.spaced && !text.is_empty()).then_some(b' '));
        text.extend_from_slice(&token.text);
    }
    Some(text)
}
