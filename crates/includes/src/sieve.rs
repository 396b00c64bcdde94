//! Rules out most folders of a search path for a header's name, with one bit each.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

const WORDS: usize = 16;

/// Passes every name that may lead to something in one folder, and few others.
pub(crate) struct Sieve([u64; WORDS]);

impl Sieve {
    pub(crate) const OPEN: Self = Self([u64::MAX; WORDS]);

    pub(crate) fn of<'a>(entries: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut words = [0; WORDS];
        // An absolute name, or one that starts with `..`, needs no entry.
        for hole in entries.chain([&b""[..], b".."]).map(Self::hole) {
            words[hole / 64] |= 1 << (hole % 64);
        }
        Self(words)
    }

    /// Where a name falls, going by its first component.
    pub(crate) fn hole(name: &[u8]) -> usize {
        let first = name.split(|&byte| byte == b'/').next();
        FxBuildHasher.hash_one(first) as usize % (64 * WORDS)
    }

    #[inline]
    pub(crate) fn passes(&self, hole: usize) -> bool {
        self.0[hole / 64] >> (hole % 64) & 1 == 1
    }
}
