//! Remembers what including a header did, with all that it includes, and does it again at once.
//!
//! A summary holds wherever the cells that the header touched have the same values and its
//! includes lead to the same files, so it serves units with other flags and search paths too.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Walker;
use super::cells::Effects;
use super::choices::Value;
use super::lookup::{Hit, Searched};
use crate::lex::Dialect;
use crate::record::Gap;
use crate::table::NONE;
use crate::tree::Found;

/// The effects that all threads together may keep, at 8 bytes each.
const CAPACITY: usize = 8_000_000;
const MAX_VARIANTS: usize = 16;
/// Up to this many misses each makes a summary, and after that one in `PATIENCE`.
const EAGER_MISSES: u32 = 7;
const PATIENCE: u32 = 16;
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
    effects: Effects,
    searches: Vec<Searched>,
    /// The last search path along which they were seen to end the same.
    searched_in: u32,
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

impl Variants {
    /// Many headers are met only once, and some never twice in the same state.
    fn wants_another(&self) -> bool {
        (1..EAGER_MISSES).contains(&self.misses) || self.misses % PATIENCE == PATIENCE - 1
    }
}

/// What to do about a header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recall {
    Replayed,
    Run,
    /// Run it, and log what it touches.
    Record,
}

#[derive(Default)]
pub(super) struct Summaries {
    by_key: FxHashMap<Key, Variants>,
    size: usize,
    /// Counts the files recorded.
    clock: u64,
    /// The directives run that no summary covers.
    pub work: usize,
    /// Counts the events that a summary cannot express.
    pub spoilers: u32,
}

/// How things stood when a file was opened.
pub(super) struct Opening {
    recorded: bool,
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

    /// Applies a summary that holds, if there is one.
    pub(super) fn replay(&mut self, key: &Key) -> Recall {
        // The map is lent out, so that the walker can be used meanwhile.
        let mut by_key = std::mem::take(&mut self.summaries.by_key);
        let recall = by_key.get_mut(key).map_or(Recall::Run, |it| self.replay_one_of(it));
        self.summaries.by_key = by_key;
        recall
    }

    fn replay_one_of(&mut self, variants: &mut Variants) -> Recall {
        let holding = variants.summaries.iter_mut().position(|summary| {
            self.macros.cells.allow(&mut summary.effects, self.macros.era)
                && (summary.searched_in == self.search_id
                    || summary.searches.iter().all(|&searched| self.finds_again(searched)))
        });
        let Some(index) = holding else {
            return if variants.wants_another() { Recall::Record } else { Recall::Run };
        };
        variants.summaries[..=index].rotate_right(1);
        variants.summaries[0].searched_in = self.search_id;
        variants.misses = variants.misses.saturating_sub(2).max(1);
        self.apply(&variants.summaries[0]);
        Recall::Replayed
    }

    fn apply(&mut self, summary: &Summary) {
        if summary.doubts {
            self.macros.doubt();
        }
        self.macros.cells.apply(&summary.effects, self.macros.era);
        if self.macros.cells.clock > 0 {
            summary.searches.iter().for_each(|&searched| self.log_search(searched));
        }
        self.visits.extend(&summary.visits);
        self.gaps.extend(&summary.gaps);
        self.spend(summary.effects.len() + summary.visits.len());
    }

    pub(super) fn open(&mut self, recall: Recall) -> Opening {
        let (recorded, outer_clock) = (recall == Recall::Record, self.macros.cells.clock);
        if recorded {
            self.summaries.clock += 1;
            self.macros.cells.clock = self.summaries.clock;
        }
        Opening {
            recorded,
            outer_clock,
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
        let sound = self.summaries.spoilers == opening.spoilers
            && self.macros.modes().is_some()
            && !self.is_exhausted();
        if let Some(key) = key.filter(|_| work >= MIN_WORK) {
            self.summaries.by_key.entry(key).or_default().misses += 1;
            if opening.recorded && sound && work * SPEED_UP >= touches {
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
            searched_in: self.search_id,
            visits,
            gaps,
            doubts: self.macros.era != opening.era,
        }
    }

    fn keep(&mut self, key: Key, summary: Summary) {
        let all = &mut self.summaries;
        if all.size > CAPACITY / rayon::current_num_threads().clamp(2, 32) {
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
