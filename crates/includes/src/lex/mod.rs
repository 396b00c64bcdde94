//! Turns a file's bytes into directives, or into the text that an edit can change.

mod outline;
mod scanner;
mod source;
mod text;

pub(crate) use outline::{Directive, Header, Outline, Test, Verb};
pub(crate) use text::LiveText;

/// The lexical rules that differ between languages, standards and flags, as a set.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct Dialect(u8);

impl Dialect {
    pub(crate) const TRIGRAPHS: Self = Self(1);
    pub(crate) const RAW_STRINGS: Self = Self(2);
    pub(crate) const DIGIT_SEPARATORS: Self = Self(4);
    /// Line comments and digraphs.
    pub(crate) const AFTER_C89: Self = Self(8);
    pub(crate) const ELIFDEF: Self = Self(16);
    /// Warnings about indentation and ill-formed comments are errors.
    pub(crate) const STRICT_LAYOUT: Self = Self(32);
    /// Today's C++.
    pub(crate) const USUAL: Self = Self(2 | 4 | 8 | 16);

    pub(crate) fn has(self, rule: Self) -> bool {
        self.0 & rule.0 != 0
    }

    pub(crate) fn with(self, rule: Self, wanted: bool) -> Self {
        Self(if wanted { self.0 | rule.0 } else { self.0 & !rule.0 })
    }

    /// Whether the two differ in any of `rules`.
    pub(crate) fn differs(self, other: Self, rules: Self) -> bool {
        (self.0 ^ other.0) & rules.0 != 0
    }
}

pub(crate) fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// White space within a line.
pub(crate) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | 0x0b | 0x0c | 0)
}

/// Splits the identifier, which may be empty, off the start of `text`.
pub(crate) fn identifier(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| is_identifier_byte(byte)).count())
}
