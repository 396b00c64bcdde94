//! Reads a manifest a few whole statements at a time.

use std::io::{self, Read};

const FIRST_SIZE: usize = 256 << 10;
const LARGEST_STATEMENT: usize = 256 << 20;

pub(super) struct Chunks<R> {
    source: R,
    buffer: Vec<u8>,
    /// `buffer[..given]` was the last chunk, and `buffer[given..filled]` starts the next.
    given: usize,
    filled: usize,
}

impl<R: Read> Chunks<R> {
    pub(super) fn new(source: R, size: u64) -> Self {
        let buffer = vec![0; size.min(FIRST_SIZE as u64) as usize + 1];
        Self { source, buffer, given: 0, filled: 0 }
    }

    /// The next statements, or nothing at the end.
    pub(super) fn next(&mut self) -> io::Result<&[u8]> {
        self.buffer.copy_within(self.given..self.filled, 0);
        self.filled -= self.given;
        self.given = loop {
            let searched = self.filled.saturating_sub(1);
            if self.fill()? == 0 {
                break self.filled;
            }
            if let Some(end) = last_boundary(&self.buffer[..self.filled], searched) {
                break end;
            }
        };
        Ok(&self.buffer[..self.given])
    }

    /// Reads only a little, so that it is still in the processor's cache when it is parsed.
    fn fill(&mut self) -> io::Result<usize> {
        if self.filled >= LARGEST_STATEMENT {
            return Err(io::Error::other("a statement is longer than the limit of 256 MiB"));
        }
        if self.filled == self.buffer.len() {
            self.buffer.resize(self.filled + self.filled.min(FIRST_SIZE), 0);
        }
        let end = self.buffer.len().min(self.filled + FIRST_SIZE);
        loop {
            match self.source.read(&mut self.buffer[self.filled..end]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.inspect(|count| self.filled += count),
            }
        }
    }
}

/// The start of the last line after `from` that surely does not belong to the statement above it.
fn last_boundary(text: &[u8], from: usize) -> Option<usize> {
    memchr::memrchr_iter(b'\n', &text[from..]).map(|newline| from + newline + 1).find(|&start| {
        let (before, after) = text.split_at(start);
        !matches!(after, [] | [b' ' | b'#', ..])
            && !before.ends_with(b"$\n")
            && !before.ends_with(b"$\r\n")
    })
}
