//! Remembers what including a header did, with all that it includes, and does it again at once.
//!
//! A summary holds wherever the cells that the header touched have the same values and its
//! includes lead to the same files, so it serves units with other flags and search paths too.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Walker;
use super::cells::Effect;
use super::choices::Value;
use super::lookup::{Hit, Searched};
use crate::lex::Dialect;
use crate::record::Gap;
use crate::table::NONE;
use crate::tree::Found;

/// The effects that all threads together may keep, at 20 bytes each.
const CAPACITY: usize = 5_000_000;
const MAX_VARIANTS: usize = 16;
/// Fewer directives than this are as quick to run.
const MIN_WORK: usize = 40;
/// How many effects can be replayed in the time that one directive takes.
const SPEED_UP: usize = 6;

/// All that a header's walk depends on, other than cells and searches.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    found: Found,
    /// The folder after which `#include_next` goes on, and whether it acts as `#include`.
    found_in: (u32, bool),
    live: Value,
    dialect: Dialect,
    modes: [bool; 4],
    /// The search path, if a folder may be on it twice, so that folders do not tell positions.
    search: u32,
}

struct Summary {
    effects: Vec<Effect>,
    searches: Vec<Searched>,
    visits: Vec<u32>,
    gaps: Vec<Gap>,
    doubts: bool,
}

#[derive(Default)]
struct Variants {
    /// The most recently used first.
    summaries: Vec<Summary>,
    /// Goes up at each miss and down at each hit.
    misses: u32,
}

#[derive(Default)]
pub(super) struct Summaries {
    by_key: FxHashMap<Key, Variants>,
    size: usize,
    /// Counts the files opened.
    clock: u64,
    /// The directives run that no summary covers.
    pub work: usize,
    /// Counts the events that a summary cannot express.
    pub spoilers: u32,
}

/// How things stood when a file was opened.
pub(super) struct Opening {
    outer_clock: u64,
    era: u32,
    work: usize,
    spoilers: u32,
    touches: usize,
    searches: usize,
    visits: usize,
    gaps: usize,
}

impl Summaries {
    pub(super) fn clear(&mut self) {
        self.by_key.clear();
        self.size = 0;
    }

    /// Makes room by dropping about half, which half depending on the time.
    fn thin_out(&mut self) {
        self.by_key.retain(|key, _| FxBuildHasher.hash_one((key, self.clock)) & 64 == 0);
        let summaries = self.by_key.values().flat_map(|variants| &variants.summaries);
        self.size = summaries.map(|summary| summary.effects.len()).sum();
    }
}

impl Walker<'_> {
    /// `None` if summaries do not apply here.
    pub(super) fn key(&self, hit: Hit, live: Value) -> Option<Key> {
        let [doubtful, any_gpu] = self.macros.modes().filter(|_| self.depth > 0)?;
        Some(Key {
            found: hit.found,
            found_in: (self.folder_before(hit.next), hit.next == NONE),
            live,
            dialect: self.dialect,
            modes: [doubtful, any_gpu, self.blind, self.verbatim],
            search: if self.search.first_angled > 0 { self.search_id } else { NONE },
        })
    }

    /// Returns whether there was a summary that holds.
    pub(super) fn replay(&mut self, key: &Key) -> bool {
        let Some(variants) = self.summaries.by_key.get_mut(key) else { return false };
        let mut variants = std::mem::take(variants);
        let holding = variants.summaries.iter_mut().position(|summary| {
            self.macros.cells.allow(&mut summary.effects, self.macros.era)
                && summary.searches.iter().all(|&searched| self.finds_again(searched))
        });
        if let Some(index) = holding {
            variants.summaries[..=index].rotate_right(1);
            variants.misses = variants.misses.saturating_sub(2).max(1);
            self.apply(&variants.summaries[0]);
        }
        self.summaries.by_key.insert(*key, variants);
        holding.is_some()
    }

    fn apply(&mut self, summary: &Summary) {
        if summary.doubts {
            self.macros.doubt();
        }
        self.macros.cells.apply(&summary.effects, self.macros.era);
        summary.searches.iter().for_each(|&searched| self.log_search(searched));
        self.visits.extend(&summary.visits);
        self.gaps.extend(&summary.gaps);
        self.spend(summary.effects.len() + summary.visits.len());
    }

    pub(super) fn open(&mut self) -> Opening {
        self.summaries.clock += 1;
        Opening {
            outer_clock: std::mem::replace(&mut self.macros.cells.clock, self.summaries.clock),
            era: self.macros.era,
            work: self.summaries.work,
            spoilers: self.summaries.spoilers,
            touches: self.macros.cells.log.len(),
            searches: self.searches.len(),
            visits: self.visits.len(),
            gaps: self.gaps.len(),
        }
    }

    /// Keeps a summary of the file if that is likely to pay.
    pub(super) fn close(&mut self, key: Option<Key>, opening: &Opening) {
        let work = self.summaries.work - opening.work;
        let touches = self.macros.cells.log.len() - opening.touches;
        let pays = work >= MIN_WORK && work * SPEED_UP >= touches;
        let sound = self.summaries.spoilers == opening.spoilers
            && self.macros.modes().is_some()
            && !self.is_exhausted();
        if let Some(key) = key.filter(|_| pays && sound) {
            let misses = &mut self.summaries.by_key.entry(key).or_default().misses;
            *misses += 1;
            // Many headers are met only once, and some never twice in the same state.
            if (2..8).contains(misses) || misses.is_multiple_of(8) {
                self.keep(key, self.summary(opening));
                self.summaries.work = opening.work;
            }
        }
        self.macros.cells.clock = opening.outer_clock;
    }

    fn summary(&self, opening: &Opening) -> Summary {
        let cells = &self.macros.cells;
        let searches =
            self.searches[opening.searches..].iter().filter(|touch| touch.previous < cells.clock);
        let mut visits = self.visits[opening.visits..].to_vec();
        visits.sort_unstable();
        visits.dedup();
        let mut gaps = self.gaps[opening.gaps..].to_vec();
        gaps.sort_unstable();
        gaps.dedup();
        Summary {
            effects: cells.effects(opening.touches, [opening.era, self.macros.era]),
            searches: searches.map(|touch| touch.what).collect(),
            visits,
            gaps,
            doubts: self.macros.era != opening.era,
        }
    }

    fn keep(&mut self, key: Key, summary: Summary) {
        let all = &mut self.summaries;
        if all.size > CAPACITY / rayon::current_num_threads().clamp(2, 16) {
            all.thin_out();
        }
        all.size += summary.effects.len();
        let summaries = &mut all.by_key.entry(key).or_default().summaries;
        summaries.insert(0, summary);
        if summaries.len() > MAX_VARIANTS {
            all.size -= summaries.pop().map_or(0, |dropped| dropped.effects.len());
        }
    }
}
