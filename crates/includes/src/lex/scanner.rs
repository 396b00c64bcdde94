//! Finds the directives of a file. Between them it stops only where a comment or literal may start.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3, memmem};

use super::source::Source;
use super::{Dialect, identifier, is_blank, is_identifier_byte};

/// What starts at a `/`, `"` or `'`, with the offset of its end.
pub(super) enum Piece {
    Comment(usize),
    Literal(usize),
    Other(usize),
}

/// A directive, or a `_Pragma` operator in its place.
pub(super) struct Line {
    pub range: Range<usize>,
    /// What follows the `#`, trimmed, with a space for each comment.
    pub text: Vec<u8>,
}

pub(super) struct Scanner<'a> {
    source: &'a Source<'a>,
    text: &'a [u8],
    dialect: Dialect,
    at: usize,
    /// The next `#` or `%`, once known.
    hash: Option<usize>,
    /// The end of the last comment that had only blanks before it on its line.
    blank_until: usize,
    /// The rules of the dialect that made a difference so far.
    pub consulted: Dialect,
    /// A comment or raw string has no end.
    pub unterminated: bool,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(source: &'a Source<'a>, dialect: Dialect) -> Self {
        let consulted = Dialect::default().with(Dialect::TRIGRAPHS, source.has_trigraphs);
        let text = &source.text;
        Self {
            source,
            text,
            dialect,
            at: 0,
            hash: None,
            blank_until: 0,
            consulted,
            unterminated: false,
        }
    }

    pub(super) fn next_line(&mut self) -> Option<Line> {
        loop {
            let hash = self.next_hash();
            if let Some(offset) = memchr3(b'/', b'"', b'\'', &self.text[self.at..hash]) {
                let start = self.at + offset;
                let piece = self.piece(self.at, start);
                let (Piece::Comment(end) | Piece::Literal(end) | Piece::Other(end)) = piece;
                self.at = end;
                match piece {
                    Piece::Comment(_) if self.starts_line(start) => self.blank_until = end,
                    Piece::Literal(_) => {
                        if let Some(pragma) = self.pragma_taking(start) {
                            let text = [pragma, &self.text[start..end]].concat();
                            return Some(Line { range: start..end, text });
                        }
                    }
                    _ => {}
                }
                continue;
            }
            let length = match self.text[hash..] {
                [] => return None,
                [b'#', ..] if self.starts_line(hash) => 1,
                [b'%', b':', ..] if self.starts_line(hash) && self.allows(Dialect::AFTER_C89) => 2,
                _ => 0,
            };
            self.at = hash + length.max(1);
            if length > 0 {
                let text = self.rest_of_directive();
                return Some(Line { range: hash..self.at, text });
            }
        }
    }

    fn next_hash(&mut self) -> usize {
        let found = self.hash.filter(|&hash| hash >= self.at).unwrap_or_else(|| {
            memchr2(b'#', b'%', &self.text[self.at..]).map_or(self.text.len(), |at| self.at + at)
        });
        *self.hash.insert(found)
    }

    fn starts_line(&self, at: usize) -> bool {
        let before = &self.text[self.blank_until..at];
        before.iter().rev().find(|&&byte| !is_blank(byte)).is_none_or(|&byte| byte == b'\n')
    }

    /// The start of the [`Line`] for a pragma whose operand is this string. A bare `pop_macro("X")`
    /// is the argument of a macro that makes a pragma of it.
    fn pragma_taking(&self, quote: usize) -> Option<&'static [u8]> {
        let before = self.text[..quote].trim_ascii_end().strip_suffix(b"(")?.trim_ascii_end();
        match self.text[quote..] {
            [b'"', b'o' | b'p', ..] if before.ends_with(b"_Pragma") => Some(b"_Pragma "),
            [b'"', ..] if ends_in_macro_stack_pragma(before) => Some(b"_Pragma pop_macro("),
            _ => None,
        }
    }

    pub(super) fn allows(&mut self, rule: Dialect) -> bool {
        self.consulted = self.consulted.with(rule, true);
        self.dialect.has(rule)
    }

    fn rest_of_directive(&mut self) -> Vec<u8> {
        let mut line = Vec::with_capacity(64);
        let mut floor = self.at;
        while let Some(&byte) = self.text.get(self.at).filter(|&&byte| byte != b'\n') {
            let start = self.at;
            let piece = match byte {
                b'<' | b'"' if takes_header_name(&line) => self.header_name(start),
                b'/' | b'"' | b'\'' => self.piece(floor, start),
                _ => {
                    if !is_blank(byte) {
                        line.push(byte);
                    } else if line.last().is_some_and(|&last| last != b' ') {
                        line.push(b' ');
                    }
                    self.at += 1;
                    continue;
                }
            };
            let (Piece::Comment(end) | Piece::Literal(end) | Piece::Other(end)) = piece;
            if !matches!(piece, Piece::Comment(_)) {
                line.extend_from_slice(&self.text[start..end]);
            } else if line.last().is_some_and(|&last| last != b' ') {
                line.push(b' ');
            }
            (self.at, floor) = (end, end);
        }
        line.pop_if(|last| *last == b' ');
        line
    }

    /// In a header's name, `//`, `'` and `\` are ordinary.
    fn header_name(&self, start: usize) -> Piece {
        let closer = if self.text[start] == b'<' { b'>' } else { b'"' };
        match memchr2(closer, b'\n', &self.text[start + 1..]).map(|at| start + 1 + at) {
            Some(end) if self.text[end] == closer => Piece::Literal(end + 1),
            _ => Piece::Other(start + 1),
        }
    }

    /// Classifies the `/`, `"` or `'` at `start`. Its token begins no earlier than `floor`.
    pub(super) fn piece(&mut self, floor: usize, start: usize) -> Piece {
        match self.text[start..] {
            [b'/', b'/', b'*', ..] if !self.allows(Dialect::AFTER_C89) => Piece::Other(start + 1),
            [b'/', b'/', ..] => Piece::Comment(self.line_end(start)),
            [b'/', b'*', ..] => Piece::Comment(self.block_comment_end(start)),
            [b'/', ..] => Piece::Other(start + 1),
            [b'\'', next, ..]
                if is_identifier_byte(next)
                    && ends_in_number(&self.text[floor..start])
                    && self.allows(Dialect::DIGIT_SEPARATORS) =>
            {
                Piece::Other(self.number_end(start))
            }
            _ => Piece::Literal(
                self.raw_string_end(floor, start).unwrap_or_else(|| self.quote_end(start)),
            ),
        }
    }

    fn line_end(&self, from: usize) -> usize {
        memchr(b'\n', &self.text[from..]).map_or(self.text.len(), |at| from + at)
    }

    fn block_comment_end(&mut self, start: usize) -> usize {
        let body = &self.text[start + 2..];
        let slash = memchr::memchr_iter(b'/', body).find(|&at| at > 0 && body[at - 1] == b'*');
        self.unterminated |= slash.is_none();
        slash.map_or(self.text.len(), |at| start + 3 + at)
    }

    fn number_end(&self, mut at: usize) -> usize {
        loop {
            match self.text[at..] {
                [b'\'', next, ..] if is_identifier_byte(next) => at += 2,
                [byte, ..] if is_identifier_byte(byte) || byte == b'.' => at += 1,
                _ => return at,
            }
        }
    }

    /// A quote without its partner, as in `#error don't`, reaches to the end of the line.
    fn quote_end(&self, start: usize) -> usize {
        let mut at = start + 1;
        while let Some(found) = memchr3(self.text[start], b'\\', b'\n', &self.text[at..]) {
            at += found;
            match self.text[at..] {
                [b'\n', ..] => return at,
                [b'\\'] | [b'\\', b'\n', ..] => at += 1,
                [b'\\', ..] => at += 2,
                _ => return at + 1,
            }
        }
        self.text.len()
    }

    fn raw_string_end(&mut self, floor: usize, quote: usize) -> Option<usize> {
        let before =
            self.text[floor..quote].strip_suffix(b"R").filter(|_| self.text[quote] == b'"')?;
        let prefix = before.rsplit(|&byte| !is_identifier_byte(byte)).next()?;
        if !matches!(prefix, b"" | b"u8" | b"u" | b"U" | b"L") || !self.allows(Dialect::RAW_STRINGS)
        {
            return None;
        }
        let rest = &self.text[quote + 1..];
        let length = rest.iter().take(17).position(|byte| b"() \\\t\n".contains(byte))?;
        let closer = [b")", rest[..=length].strip_suffix(b"(")?, b"\""].concat();
        // Splices are undone in a raw string, so one that divides the closer spoils it.
        let end = memmem::find_iter(rest, &closer)
            .map(|at| quote + 1 + at)
            .find(|&at| self.source.splices_within(at, at + closer.len()).is_empty());
        self.unterminated |= end.is_none();
        Some(end.map_or(self.text.len(), |at| at + closer.len()))
    }
}

pub(super) fn ends_in_macro_stack_pragma(text: &[u8]) -> bool {
    text.ends_with(b"push_macro") || text.ends_with(b"pop_macro")
}

fn takes_header_name(line: &[u8]) -> bool {
    let line = line.trim_ascii_end();
    matches!(line, b"include" | b"include_next" | b"import" | b"embed")
        || line.ends_with(b"__has_include(")
}

fn ends_in_number(text: &[u8]) -> bool {
    let token = text.rsplit(|&byte| !is_identifier_byte(byte) && byte != b'.').next();
    let mut parts = token.unwrap_or_default().split(|&byte| byte == b'.');
    parts.any(|part| identifier(part).0.first().is_some_and(u8::is_ascii_digit))
}
