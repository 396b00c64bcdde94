//! Stores each distinct slice once, under a dense number.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Slices packed end to end. Number 0 is the first one added.
pub(crate) struct Interner<T> {
    items: Vec<T>,
    /// Slice `n` is `items[bounds[n]..bounds[n + 1]]`.
    bounds: Vec<usize>,
    /// The hash is kept so that growing, and most mismatches, need not visit `items`.
    table: HashTable<Slot>,
}

struct Slot {
    hash: u32,
    number: u32,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { items: Vec::new(), bounds: vec![0], table: HashTable::new() }
    }
}

impl<T: Copy + Eq + Hash> Interner<T> {
    pub(crate) fn intern(&mut self, slice: &[T]) -> u32 {
        let hash = hash(slice);
        self.find_hashed(slice, hash).unwrap_or_else(|| {
            let number = self.push(slice);
            self.table.insert_unique(widen(hash), Slot { hash, number }, |slot| widen(slot.hash));
            number
        })
    }

    /// Stores a slice that is not worth sharing. It will not be found.
    pub(crate) fn push(&mut self, slice: &[T]) -> u32 {
        self.items.extend_from_slice(slice);
        self.bounds.push(self.items.len());
        self.len() as u32 - 1
    }

    pub(crate) fn find(&self, slice: &[T]) -> Option<u32> {
        self.find_hashed(slice, hash(slice))
    }

    pub(crate) fn get(&self, number: u32) -> &[T] {
        &self.items[self.bounds[number as usize]..self.bounds[number as usize + 1]]
    }

    pub(crate) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    fn find_hashed(&self, slice: &[T], hash: u32) -> Option<u32> {
        let same = |slot: &Slot| slot.hash == hash && self.get(slot.number) == slice;
        self.table.find(widen(hash), same).map(|slot| slot.number)
    }
}

fn hash<T: Hash>(slice: &[T]) -> u32 {
    FxBuildHasher.hash_one(slice) as u32
}

/// The table looks at both ends of a 64-bit hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
