//! Finds headers by the preprocessor's rules, and notes where it looked.

use super::cells::Touch;
use super::choices::Value;
use super::{Position, Walker};
use crate::lex::{Header, Verb};
use crate::record::{Chain, Gap, Lookup};
use crate::sieve::Sieve;
use crate::table::{NONE, slot};
use crate::tree::Found;

/// A header that was found.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Hit {
    pub found: Found,
    /// Where in the search path its `#include_next` starts.
    pub next: u32,
}

/// What is remembered about one header name.
#[derive(Clone, Copy, Default)]
pub(super) struct Recent {
    /// For quotes and for angles: the search path's id plus 1, and the result along it.
    searched: [(u32, Option<Hit>); 2],
    /// For each, the clock when it was last logged.
    logged: [u64; 2],
}

/// A search along the search path, and the file and folder at which it ended.
#[derive(Clone, Copy)]
pub(super) struct Searched {
    header: Header,
    /// For `#include_next`: the folder after which it began.
    after: Option<u32>,
    end: (u32, u32),
}

impl Walker<'_> {
    /// Looks as an `#include` at `from` would.
    #[inline]
    pub(super) fn find(&mut self, verb: Verb, header: Header, from: Position) -> Option<Hit> {
        let mut lookup = Lookup {
            name: header.name,
            beside: NONE,
            chain: Chain::Nothing,
            found_in: NONE,
            file: NONE,
        };
        let mut hit = None;
        if verb == Verb::IncludeNext && from.hit.next != NONE {
            lookup.chain = Chain::Whole;
            hit = self.search_from(from.hit.next as usize, header.name);
            let after = Some(self.folder_before(from.hit.next));
            self.log_search(Searched { header, after, end: self.end(hit) });
        } else {
            if !header.angled {
                lookup.beside = from.hit.found.folder;
                hit = self.probe(lookup.beside, header.name).map(|found| Hit { found, next: 0 });
            }
            if hit.is_none() {
                lookup.chain = if header.angled { Chain::Angled } else { Chain::Whole };
                hit = self.search(header);
                self.log_search(Searched { header, after: None, end: self.end(hit) });
            }
        }
        (lookup.file, lookup.found_in) = self.end(hit);
        self.lookups.push(lookup);
        hit
    }

    /// The folder before this position in the search path, or `NONE`.
    pub(super) fn folder_before(&self, position: u32) -> u32 {
        self.search.folders.get((position as usize).wrapping_sub(1)).map_or(NONE, |&it| it)
    }

    fn end(&self, hit: Option<Hit>) -> (u32, u32) {
        hit.map_or((NONE, NONE), |hit| (hit.found.file, self.folder_before(hit.next)))
    }

    #[inline]
    pub(super) fn log_search(&mut self, what: Searched) {
        let clock = self.macros.cells.clock;
        if clock == 0 {
            return;
        }
        if what.after.is_some() {
            return self.searches.push(Touch { what, previous: 0 });
        }
        let logged =
            &mut self.recent[what.header.name as usize].logged[usize::from(what.header.angled)];
        if *logged < clock {
            self.searches.push(Touch { what, previous: std::mem::replace(logged, clock) });
        }
    }

    /// Whether the search ends as before, along the present search path.
    #[inline]
    pub(super) fn finds_again(&mut self, searched: Searched) -> bool {
        let hit = match searched.after {
            None => self.search(searched.header),
            Some(after) => {
                let position = self.search.folders.iter().rposition(|&folder| folder == after);
                self.search_from(position.map_or(0, |at| at + 1), searched.header.name)
            }
        };
        self.end(hit) == searched.end
    }

    /// Looks in one folder only.
    pub(super) fn find_in(&mut self, folder: u32, name: u32) -> Option<Hit> {
        let found = self.probe(folder, name);
        let file = found.map_or(NONE, |found| found.file);
        self.lookups.push(Lookup {
            name,
            beside: folder,
            chain: Chain::Nothing,
            found_in: NONE,
            file,
        });
        found.map(|found| Hit { found, next: NONE })
    }

    /// Every file that `#embed` or an assembler might take, since their rules differ among tools.
    pub(super) fn find_data(&mut self, name: u32, from: Position) -> Vec<Hit> {
        let search = self.search;
        self.summaries.spoilers += 1;
        let folders = [from.hit.found.folder, search.directory].into_iter();
        let folders = folders.chain(search.data.iter().chain(&search.folders).copied());
        folders.filter_map(|folder| self.find_in(folder, name)).collect()
    }

    /// Answers `__has_include` and its relatives.
    pub(super) fn exists(&mut self, verb: Verb, header: Option<Header>, from: Position) -> Value {
        let Some(header) = header else {
            self.note(Gap::Computed { file: from.hit.found.file });
            return Value::UNKNOWN;
        };
        if verb == Verb::Embed {
            // The answer also tells whether the file is empty.
            self.embed(header.name, from);
            return Value::UNKNOWN;
        }
        let hit = self.find(verb, header, from);
        if let Some(lookup) = self.lookups.last_mut() {
            lookup.file = NONE;
        }
        if hit.is_none() && self.blind { Value::UNKNOWN } else { Value::truth(hit.is_some()) }
    }

    #[inline]
    fn probe(&mut self, folder: u32, name: u32) -> Option<Found> {
        let tree = self.tree;
        *self
            .probed
            .entry((folder, name))
            .or_insert_with(|| tree.probe(folder, name, tree.symbols.headers.key(name)))
    }

    #[inline]
    fn search(&mut self, header: Header) -> Option<Hit> {
        let style = usize::from(header.angled);
        let (search, hit) = slot(&mut self.recent, header.name).searched[style];
        if search == self.search_id + 1 {
            return hit;
        }
        let hit =
            self.search_from(if header.angled { self.search.first_angled } else { 0 }, header.name);
        self.recent[header.name as usize].searched[style] = (self.search_id + 1, hit);
        hit
    }

    fn search_from(&mut self, start: usize, name: u32) -> Option<Hit> {
        let (tree, folders) = (self.tree, self.search.folders.iter().zip(1..).skip(start));
        let hole = Sieve::hole(tree.symbols.headers.key(name));
        let mut likely = folders.filter(|(folder, _)| tree.sieve(**folder).passes(hole));
        likely.find_map(|(&folder, next)| Some(Hit { found: self.probe(folder, name)?, next }))
    }
}
