//! The tokens of the manifest language, over whole statements in memory.

use crate::error::quoted;

/// What is wrong, and at which byte of the lexer's text.
pub(super) struct Fault {
    pub(super) at: usize,
    pub(super) message: String,
}

pub(super) type Parsed<T> = Result<T, Fault>;

/// A part of a path or a value, with its escape resolved.
pub(super) enum Piece<'a> {
    Text(&'a [u8]),
    Variable(&'a [u8]),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    /// Ends at a space, `:`, `|` or the end of the line.
    Path,
    /// Ends at the end of the line.
    Value,
}

/// Between tokens, it rests on the start of the next one.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a [u8],
    pub(super) at: usize,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub(super) fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { at: self.at, message: message.into() }
    }

    pub(super) fn expected(&self, what: &str) -> Fault {
        let found = match self.rest() {
            [] => "the end of the file".into(),
            [b'\n', ..] | [b'\r', b'\n', ..] => "the end of the line".into(),
            [b'\t', ..] => "a tab (only spaces may indent)".into(),
            rest => quoted(&rest[..1]),
        };
        self.fault(format!("expected {what}, found {found}"))
    }

    /// Moves past blank lines and comments. Returns false at the end of the text.
    pub(super) fn next_statement(&mut self) -> bool {
        loop {
            self.skip_comments();
            let width = self.indentation();
            match newline_len(&self.rest()[width..]) {
                Some(len) => self.at += width + len,
                None => return self.at < self.text.len(),
            }
        }
    }

    /// Moves into the next line if it is indented, and so belongs to the current statement.
    pub(super) fn indented(&mut self) -> bool {
        self.skip_comments();
        let width = self.indentation();
        let indented = width > 0 && newline_len(&self.rest()[width..]).is_none();
        if indented {
            self.skip_spaces();
        }
        indented
    }

    pub(super) fn end_line(&mut self) -> Parsed<()> {
        // As in Ninja, a comment may follow a name, though it would be part of a path or a value.
        self.skip_comments();
        self.at += newline_len(self.rest()).ok_or_else(|| self.expected("the end of the line"))?;
        Ok(())
    }

    pub(super) fn name(&mut self, what: &str) -> Parsed<&'a [u8]> {
        let name = name_at(self.rest(), true);
        if name.is_empty() {
            return Err(self.expected(what));
        }
        self.at += name.len();
        self.skip_spaces();
        Ok(name)
    }

    /// Moves past `symbol`, if it is the next token.
    pub(super) fn eat(&mut self, symbol: &str) -> bool {
        let found = match self.rest() {
            rest @ [b'|', b'|' | b'@', ..] => &rest[..2] == symbol.as_bytes(),
            rest => rest.starts_with(symbol.as_bytes()),
        };
        if found {
            self.at += symbol.len();
            self.skip_spaces();
        }
        found
    }

    pub(super) fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("'{symbol}'"))) }
    }

    /// Reads the `name =` of a binding.
    pub(super) fn assignment(&mut self) -> Parsed<&'a [u8]> {
        let name = self.name("a variable's name")?;
        self.expect("=")?;
        Ok(name)
    }

    /// Passes over a list of paths, without reading them, and returns a lexer for just that list.
    pub(super) fn list(&mut self) -> Lexer<'a> {
        let rest = self.rest();
        let ends = |&at: &usize| rest[at] == b'|' || !is_escaped(rest, at);
        let mut len =
            memchr::memchr3_iter(b'|', b':', b'\n', rest).find(ends).unwrap_or(rest.len());
        if rest[len..].starts_with(b"\n") && rest[..len].ends_with(b"\r") {
            len -= 1;
        }
        let list = Self { text: &self.text[..self.at + len], at: self.at };
        self.at += len;
        list
    }

    /// The next piece of a path or a value, or nothing at its end.
    #[inline]
    pub(super) fn piece(&mut self, context: Context) -> Parsed<Option<Piece<'a>>> {
        let rest = self.rest();
        let len = literal_len(rest, context);
        if len > 0 {
            self.at += len;
            return Ok(Some(Piece::Text(&rest[..len])));
        }
        match rest {
            [b'$', ..] => self.escape().map(Some),
            [] | [b' ' | b':' | b'|' | b'\n', ..] | [b'\r', b'\n', ..] => Ok(None),
            _ => Err(self.expected("text")),
        }
    }

    /// Reads a whole path or value if it has no escape, as most have not.
    #[inline]
    pub(super) fn literal(&mut self, context: Context) -> Option<&'a [u8]> {
        let (text, after) = self.rest().split_at(literal_len(self.rest(), context));
        let whole = !matches!(after, [b'$' | b'\r' | 0, ..]);
        whole.then(|| self.at += text.len()).map(|()| text)
    }

    /// Moves past spaces and continued lines.
    pub(super) fn skip_spaces(&mut self) {
        loop {
            self.at += match self.rest() {
                [b' ', ..] => 1,
                [b'$', b'\n', ..] => 2,
                [b'$', b'\r', b'\n', ..] => 3,
                _ => return,
            };
        }
    }

    fn escape(&mut self) -> Parsed<Piece<'a>> {
        let after = &self.rest()[1..];
        if let Some(len) = newline_len(after) {
            self.at += 1 + len;
            self.at += self.indentation();
            return Ok(Piece::Text(b""));
        }
        let (piece, len) = match after {
            [b'$' | b' ' | b':', ..] => (Piece::Text(&after[..1]), 1),
            [b'{', inner @ ..] => {
                let name = name_at(inner, true);
                let closed = inner.get(name.len()) == Some(&b'}');
                (Piece::Variable(if closed { name } else { b"" }), name.len() + 2)
            }
            _ => {
                let name = name_at(after, false);
                (Piece::Variable(name), name.len())
            }
        };
        if matches!(piece, Piece::Variable([])) {
            return Err(self.fault("bad $-escape (a literal $ is written $$)"));
        }
        self.at += 1 + len;
        Ok(piece)
    }

    fn skip_comments(&mut self) {
        while self.rest().get(self.indentation()) == Some(&b'#')
            && let Some(newline) = memchr::memchr(b'\n', self.rest())
        {
            self.at += newline + 1;
        }
    }

    fn indentation(&self) -> usize {
        self.rest().iter().take_while(|&&byte| byte == b' ').count()
    }
}

fn newline_len(text: &[u8]) -> Option<usize> {
    match text {
        [b'\n', ..] => Some(1),
        [b'\r', b'\n', ..] => Some(2),
        _ => None,
    }
}

/// Only `$name` without braces stops at a dot.
fn name_at(text: &[u8], dots: bool) -> &[u8] {
    let fits = |byte: u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-') || (dots && byte == b'.')
    };
    &text[..text.iter().take_while(|&&byte| fits(byte)).count()]
}

/// Whether the colon or line end at `at` follows an odd number of dollars.
fn is_escaped(text: &[u8], at: usize) -> bool {
    let before = match (&text[..at], text[at]) {
        ([before @ .., b'\r'], b'\n') | (before, _) => before,
    };
    before.iter().rev().take_while(|&&byte| byte == b'$').count() % 2 == 1
}

#[inline]
fn literal_len(text: &[u8], context: Context) -> usize {
    let ends_value = |byte: u8| (byte == b'$') | (byte == b'\n') | (byte == b'\r') | (byte == 0);
    match context {
        Context::Value => find(text, ends_value),
        Context::Path => {
            find(text, |byte| ends_value(byte) | (byte == b' ') | (byte == b':') | (byte == b'|'))
        }
    }
}

/// The first byte that `stops`, or the length. Blocks are tested whole, which is vectorised.
#[inline]
fn find(text: &[u8], stops: impl Fn(u8) -> bool) -> usize {
    let (blocks, tail) = text.as_chunks::<16>();
    for (index, block) in blocks.iter().enumerate() {
        let mut flags = [0; 16];
        for (flag, &byte) in flags.iter_mut().zip(block) {
            *flag = if stops(byte) { 0xff } else { 0 };
        }
        let found = u128::from_le_bytes(flags);
        if found != 0 {
            return index * 16 + found.trailing_zeros() as usize / 8;
        }
    }
    blocks.len() * 16 + tail.iter().take_while(|&&byte| !stops(byte)).count()
}
