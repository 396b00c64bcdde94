//! A process's output, in bounded memory.

use crate::Fault;
use crate::fault::{OVERLAP, Sighting};

const HEAD: usize = 256 << 10;
const TAIL: usize = 512 << 10;
const ENDING: usize = 4 << 10;

/// Where output came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output. Also standard error, unless [`Launch::split`](crate::Launch::split).
    Stdout,
    /// Standard error.
    Stderr,
}

/// Takes all of a process's output as it arrives, in pieces that need not be lines.
pub trait Sink {
    /// Takes the next piece.
    fn take(&mut self, stream: Stream, bytes: &[u8]);
}

impl<F: FnMut(Stream, &[u8])> Sink for F {
    fn take(&mut self, stream: Stream, bytes: &[u8]) {
        self(stream, bytes);
    }
}

impl Sink for Log {
    fn take(&mut self, _: Stream, bytes: &[u8]) {
        self.push(bytes);
    }
}

/// The first 256 KiB and at least the last 512 KiB of some output, and any GPU fault in between.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// The head, then the tail.
    kept: Vec<u8>,
    dropped: u64,
    in_dropped: Sighting,
}

impl Log {
    /// Appends output.
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) {
        for piece in bytes.as_ref().chunks(TAIL) {
            self.kept.extend_from_slice(piece);
            if self.kept.len() > HEAD + 2 * TAIL {
                let cut = self.kept.len() - TAIL;
                self.in_dropped.scan(&self.kept[HEAD - OVERLAP..cut + OVERLAP]);
                self.kept.drain(HEAD..cut);
                self.dropped += (cut - HEAD) as u64;
            }
        }
    }

    /// Whether nothing was printed.
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    /// What was kept, with a note in place of what was not.
    pub fn to_bytes(&self) -> Vec<u8> {
        if self.dropped == 0 {
            return self.kept.clone();
        }
        let note = format!("\n[rocsift left out {} bytes here]\n", self.dropped);
        [&self.kept[..HEAD], note.as_bytes(), &self.kept[HEAD..]].concat()
    }

    /// The last few KiB as text, for an error message.
    pub fn ending(&self) -> String {
        String::from_utf8_lossy(&self.kept[self.kept.len().saturating_sub(ENDING)..]).into_owned()
    }

    /// The gravest ROCm fault that was printed. It means something only if the test failed.
    pub fn fault(&self) -> Option<Fault> {
        let mut sighting = self.in_dropped;
        sighting.scan(&self.kept);
        sighting.fault()
    }
}
