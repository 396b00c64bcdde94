//! Splits C-like or Fortran code into names, strings and punctuation, without its comments.

use std::borrow::Cow;

use memchr::{memchr, memmem};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'t> {
    Name(&'t [u8]),
    /// Its text, without quotes.
    String(Cow<'t, [u8]>),
    /// The rest of an `#include` line.
    Include(&'t [u8]),
    /// `::` and `->` are `Mark(b'@')` and `Mark(b'.')`.
    Mark(u8),
}

#[derive(Clone)]
pub(super) struct Lexer<'t> {
    pub(super) text: &'t [u8],
    pub(super) at: usize,
    is_fortran: bool,
}

impl<'t> Lexer<'t> {
    pub(super) fn new(text: &'t [u8], is_fortran: bool) -> Self {
        Self { text, at: 0, is_fortran }
    }

    /// The arguments of a call whose opening bracket was the last token.
    pub(super) fn arguments(&mut self) -> Vec<Vec<Token<'t>>> {
        let (mut arguments, mut depth) = (vec![Vec::new()], 0);
        // A call that is never closed must not make the scan quadratic.
        for token in self.take(4096) {
            match token {
                Token::Mark(b')' | b'}' | b';') if depth == 0 => break,
                Token::Mark(b',') if depth == 0 => {
                    arguments.push(Vec::new());
                    continue;
                }
                Token::Mark(b'(' | b'{') => depth += 1,
                Token::Mark(b')' | b'}') => depth -= 1,
                _ => {}
            }
            arguments.last_mut().into_iter().for_each(|last| last.push(token.clone()));
        }
        arguments
    }

    fn take_until(&mut self, end: Option<usize>) -> &'t [u8] {
        let rest = &self.text[self.at..];
        let taken = &rest[..end.unwrap_or(rest.len()).min(rest.len())];
        self.at += taken.len();
        taken
    }

    fn line(&mut self) -> &'t [u8] {
        self.take_until(memchr(b'\n', &self.text[self.at..]))
    }

    /// A quote that is not closed ends with its line.
    fn quoted(&mut self, quote: u8) -> Cow<'t, [u8]> {
        let rest = &self.text[self.at + 1..];
        let mut end = 0;
        while let Some(&byte) = rest.get(end).filter(|&&byte| byte != quote && byte != b'\n') {
            end += if byte == b'\\' && !self.is_fortran { 2 } else { 1 };
        }
        let inside = &rest[..end.min(rest.len())];
        self.take_until(Some(end + 2));
        if self.is_fortran || !inside.contains(&b'\\') {
            return inside.into();
        }
        let mut bytes = inside.iter().copied();
        let unescaped = std::iter::from_fn(|| match bytes.next()? {
            b'\\' => bytes.next().map(|byte| if byte == b'n' { b'\n' } else { byte }),
            byte => Some(byte),
        });
        unescaped.collect()
    }

    fn raw_string(&mut self) -> Cow<'t, [u8]> {
        let rest = &self.text[self.at + 1..];
        let Some(open) = memchr(b'(', &rest[..rest.len().min(17)]) else {
            return self.quoted(b'"');
        };
        let closing = [b")", &rest[..open], b"\""].concat();
        self.at += open + 2;
        let inside = self.take_until(memmem::find(&self.text[self.at..], &closing));
        self.take_until(Some(closing.len()));
        inside.into()
    }
}

impl<'t> Iterator for Lexer<'t> {
    type Item = Token<'t>;

    /// Nearly all tokens are plain names and marks, which get a short way.
    #[inline(always)]
    fn next(&mut self) -> Option<Token<'t>> {
        let class = |at: usize| self.text.get(at).map_or(Class::Other, |&it| CLASSES[it as usize]);
        let mut start = self.at;
        while class(start) == Class::Blank {
            start += 1;
        }
        let mut end = start + 1;
        match class(start) {
            Class::Mark => {
                self.at = end;
                return Some(Token::Mark(self.text[start]));
            }
            Class::Name => {
                while class(end) == Class::Name {
                    end += 1;
                }
                if !matches!(self.text.get(end), Some(b'"' | b'\'')) {
                    self.at = end;
                    return Some(Token::Name(&self.text[start..end]));
                }
            }
            Class::Blank | Class::Other => {}
        }
        self.at = start;
        self.any_token()
    }
}

impl<'t> Lexer<'t> {
    fn any_token(&mut self) -> Option<Token<'t>> {
        loop {
            let rest = &self.text[self.at..];
            match *rest {
                [] => return None,
                [byte, ..] if CLASSES[byte as usize] == Class::Blank => self.at += 1,
                [byte, ..] if is_in_name(byte) => {
                    // A number may have separators, as in 1'000.
                    let is_in =
                        |&next: &u8| is_in_name(next) || next == b'\'' && byte.is_ascii_digit();
                    let name = self.take_until(rest.iter().position(|next| !is_in(next)));
                    return Some(match (name, self.text.get(self.at)) {
                        (b"R" | b"u8R" | b"LR", Some(b'"')) => Token::String(self.raw_string()),
                        _ => Token::Name(name),
                    });
                }
                [b'"', ..] => return Some(Token::String(self.quoted(b'"'))),
                [b'\'', ..] if self.is_fortran => return Some(Token::String(self.quoted(b'\''))),
                [b'\'', ..] => {
                    self.quoted(b'\'');
                    return Some(Token::Mark(b'\''));
                }
                [b'!', ..] if self.is_fortran => _ = self.line(),
                [b'&', ..] if self.is_fortran => self.at += 1,
                [b'/', b'/', ..] if !self.is_fortran => _ = self.line(),
                [b'/', b'*', ..] if !self.is_fortran => {
                    self.take_until(memmem::find(&rest[2..], b"*/").map(|end| end + 4));
                }
                [b'#', ..] if rest[1..].trim_ascii_start().starts_with(b"include") => {
                    return Some(Token::Include(self.line()));
                }
                // Only a definition holds code. The words of `#ifdef` or `#error` are none.
                [b'#', ..] if is_inert_directive(rest[1..].trim_ascii_start()) => {
                    self.line();
                    return Some(Token::Mark(b'#'));
                }
                [b':', b':', ..] | [b'-', b'>', ..] => {
                    self.at += 2;
                    return Some(Token::Mark(if rest[0] == b':' { b'@' } else { b'.' }));
                }
                [byte, ..] => {
                    self.at += 1;
                    return Some(Token::Mark(byte));
                }
            }
        }
    }
}

fn is_inert_directive(text: &[u8]) -> bool {
    let name = text.split(|&byte| !is_in_name(byte)).next().unwrap_or_default();
    let inert = "error warning undef pragma line if ifdef ifndef elif elifdef elifndef else endif";
    inert.split(' ').any(|it| it.as_bytes() == name)
}

fn is_in_name(byte: u8) -> bool {
    CLASSES[byte as usize] == Class::Name
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Blank,
    Name,
    /// It is a token by itself, whatever follows.
    Mark,
    Other,
}

const CLASSES: [Class; 256] = {
    let (mut classes, mut byte) = ([Class::Mark; 256], 0_u8);
    while byte.is_ascii() {
        classes[byte as usize] = match byte {
            b' ' | b'\t' | b'\r' | b'\n' | b'\\' => Class::Blank,
            b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => Class::Name,
            b'"' | b'\'' | b'!' | b'&' | b'/' | b'#' | b':' | b'-' => Class::Other,
            _ => Class::Mark,
        };
        byte += 1;
    }
    classes
};
