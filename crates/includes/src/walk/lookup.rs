//! Finds headers by the preprocessor's rules, and notes where it looked.

use super::choices::Value;
use super::{Position, Walker};
use crate::lex::{Header, Verb};
use crate::record::{Chain, Gap, Lookup};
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
        } else {
            if !header.angled {
                lookup.beside = from.hit.found.folder;
                hit = self.probe(lookup.beside, header.name).map(|found| Hit { found, next: 0 });
            }
            if hit.is_none() {
                lookup.chain = if header.angled { Chain::Angled } else { Chain::Whole };
                hit = self.search(header);
            }
        }
        if let Some(hit) = hit {
            lookup.file = hit.found.file;
            lookup.found_in =
                self.search.folders.get((hit.next as usize).wrapping_sub(1)).map_or(NONE, |&it| it);
        }
        self.lookups.push(lookup);
        hit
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

    fn search_from(&self, start: usize, name: u32) -> Option<Hit> {
        let text = self.tree.symbols.headers.key(name);
        let folders = self.search.folders.iter().zip(1..).skip(start);
        folders.into_iter().find_map(|(&folder, next)| {
            Some(Hit { found: self.tree.probe(folder, name, text)?, next })
        })
    }
}
