//! The first two phases of translation: line ends, trigraphs and line splices.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memmem};

use super::{Dialect, is_blank};

/// A file's text in which only `\n` ends a line and no line is continued.
pub(super) struct Source<'a> {
    pub text: Cow<'a, [u8]>,
    /// Where in `text` a splice was removed, in order.
    pub splices: Vec<usize>,
    pub has_trigraphs: bool,
}

impl<'a> Source<'a> {
    pub(super) fn new(bytes: &'a [u8], dialect: Dialect) -> Self {
        let mut text = Cow::Borrowed(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes));
        if memchr(b'\r', &text).is_some() {
            text = Cow::Owned(unify_line_ends(&text));
        }
        let has_trigraphs = memmem::find_iter(&text, b"??")
            .any(|at| trigraph(&text[at..]).or(trigraph(&text[at + 1..])).is_some());
        if has_trigraphs && dialect.has(Dialect::TRIGRAPHS) {
            text = Cow::Owned(replace_trigraphs(&text));
        }
        let mut source = Self { text, splices: Vec::new(), has_trigraphs };
        source.remove_splices();
        source
    }

    fn remove_splices(&mut self) {
        let (mut joined, mut copied) = (Vec::new(), 0);
        for backslash in memchr_iter(b'\\', &self.text) {
            // Compilers allow blanks between the backslash and the line's end.
            let blanks =
                self.text[backslash + 1..].iter().take_while(|&&byte| is_blank(byte)).count();
            if self.text.get(backslash + 1 + blanks) == Some(&b'\n') {
                joined.reserve(self.text.len() - copied);
                joined.extend_from_slice(&self.text[copied..backslash]);
                self.splices.push(joined.len());
                copied = backslash + blanks + 2;
            }
        }
        if copied > 0 {
            joined.extend_from_slice(&self.text[copied..]);
            self.text = Cow::Owned(joined);
        }
    }

    /// The splices strictly between two offsets.
    pub(super) fn splices_within(&self, start: usize, end: usize) -> &[usize] {
        let after = &self.splices[self.splices.partition_point(|&splice| splice <= start)..];
        &after[..after.partition_point(|&splice| splice < end)]
    }
}

fn unify_line_ends(text: &[u8]) -> Vec<u8> {
    let (mut unified, mut copied) = (Vec::with_capacity(text.len()), 0);
    for at in memchr_iter(b'\r', text) {
        unified.extend_from_slice(&text[copied..at]);
        if text.get(at + 1) != Some(&b'\n') {
            unified.push(b'\n');
        }
        copied = at + 1;
    }
    unified.extend_from_slice(&text[copied..]);
    unified
}

fn trigraph(text: &[u8]) -> Option<u8> {
    let [b'?', b'?', third, ..] = text else { return None };
    memchr(*third, b"=/'()!<>-").map(|index| b"#\\^[]|{}~"[index])
}

fn replace_trigraphs(mut text: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(text.len());
    while let Some(&first) = text.first() {
        let (byte, length) = trigraph(text).map_or((first, 1), |byte| (byte, 3));
        replaced.push(byte);
        text = &text[length..];
    }
    replaced
}
