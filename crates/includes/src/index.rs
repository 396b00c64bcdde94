//! Answers "which walks would notice a change at this path?" from a record.
//!
//! A record does not list each place that was tried, only each name that was looked for. A path
//! is split into every folder and name that could spell it, and those are checked.

use std::sync::OnceLock;

use crate::bytes;
use crate::record::{Chain, Lookup, Record, Search};
use crate::table::NONE;

/// Lists of numbers, one for each key, in two flat vectors.
struct Groups {
    starts: Vec<usize>,
    items: Vec<u32>,
}

impl Groups {
    fn new(keys: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut starts = vec![0; keys + 2];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut items = vec![0; starts[keys + 1]];
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key as usize + 1];
            items[*next] = item;
            *next += 1;
        });
        Self { starts, items }
    }

    fn get(&self, key: u32) -> &[u32] {
        &self.items[self.starts[key as usize]..self.starts[key as usize + 1]]
    }
}

/// Paths or names, sorted, each with a number.
struct Sorted(Vec<(Box<[u8]>, u32)>);

impl Sorted {
    fn new<'a>(entries: impl Iterator<Item = (&'a Vec<u8>, u32)>) -> Self {
        let mut entries: Vec<(Box<[u8]>, u32)> =
            entries.map(|(key, id)| (key[..].into(), id)).collect();
        entries.sort_unstable();
        Self(entries)
    }

    fn from(&self, key: &[u8]) -> &[(Box<[u8]>, u32)] {
        &self.0[self.0.partition_point(|(other, _)| **other < *key)..]
    }

    fn get(&self, key: &[u8]) -> Option<u32> {
        self.from(key).first().filter(|(other, _)| **other == *key).map(|&(_, id)| id)
    }

    /// The numbers of `key` and of all that lies below it.
    fn within(&self, key: &[u8]) -> Vec<u32> {
        let below = bytes::join(key, b"");
        let same = self.from(key).iter().take_while(|(other, _)| **other == *key);
        let under = self.from(&below).iter().take_while(|(other, _)| other.starts_with(&below));
        same.chain(under).map(|&(_, id)| id).collect()
    }
}

pub(crate) struct Index {
    files: Sorted,
    folders: Sorted,
    names: Sorted,
    /// Each path that a detour touches.
    detours: Sorted,
    /// The symlinks on the way to each search path's folders.
    links: Sorted,
    visits_by_name: Groups,
    visits_by_file: Groups,
    walks_by_visit: OnceLock<Groups>,
}

impl Index {
    pub(crate) fn new(record: &Record) -> Self {
        let visits = record.visits.iter().zip(0..);
        let by_name = visits
            .clone()
            .flat_map(|(visit, id)| visit.lookups.iter().map(move |it| (it.name, id)));
        let by_file = visits.map(|(visit, id)| (visit.file, id)).filter(|&(file, _)| file != NONE);
        let detours = record.detours.iter().zip(0..).flat_map(|(detour, id)| {
            detour.real.links.iter().chain([&detour.real.path]).map(move |path| (path, id))
        });
        let links = record
            .searches
            .iter()
            .zip(0..)
            .flat_map(|(search, id)| search.links.iter().map(move |it| (it, id)));
        Self {
            files: Sorted::new(record.files.iter().map(|file| &file.path).zip(0..)),
            folders: Sorted::new(record.folders.iter().map(|(folder, _)| folder).zip(0..)),
            names: Sorted::new(record.names.iter().zip(0..)),
            detours: Sorted::new(detours),
            links: Sorted::new(links),
            visits_by_name: Groups::new(record.names.len(), by_name),
            visits_by_file: Groups::new(record.files.len(), by_file),
            walks_by_visit: OnceLock::new(),
        }
    }

    pub(crate) fn file(&self, real: &[u8]) -> Option<u32> {
        self.files.get(real)
    }

    /// Each file's path and id, in the order of the paths.
    pub(crate) fn sorted_files(&self) -> impl Iterator<Item = (&[u8], u32)> {
        self.files.0.iter().map(|(path, id)| (&**path, *id))
    }

    pub(crate) fn visits_to(&self, file: u32) -> &[u32] {
        self.visits_by_file.get(file)
    }

    pub(crate) fn walks_with(&self, record: &Record, visit: u32) -> &[u32] {
        let group = || {
            let walks = record.walks.iter().zip(0..);
            let pairs =
                walks.flat_map(|(walk, id)| walk.visits.iter().map(move |&visit| (visit, id)));
            Groups::new(record.visits.len(), pairs)
        };
        self.walks_by_visit.get_or_init(group).get(visit)
    }

    /// The folders that are `entry` or lie above it, each with the rest of `entry`.
    pub(crate) fn splits<'a>(&'a self, entry: &'a [u8]) -> impl Iterator<Item = (u32, &'a [u8])> {
        memchr::memchr_iter(b'/', entry).filter_map(|slash| {
            Some((self.folders.get(&entry[..slash.max(1)])?, &entry[slash + 1..]))
        })
    }

    /// Each folder and name that leads to `entry` or through it.
    pub(crate) fn spellings(&self, record: &Record, entry: &[u8]) -> Vec<(u32, u32)> {
        let plain = self.splits(entry).flat_map(|(folder, rest)| {
            self.names.within(rest).into_iter().map(move |name| (folder, name))
        });
        let detours = self.detours.within(entry).into_iter().map(|id| &record.detours[id as usize]);
        plain.chain(detours.map(|detour| (detour.folder, detour.name))).collect()
    }

    /// Whether any walk may have read `entry` or something below it, or looked there.
    pub(crate) fn may_touch(&self, record: &Record, entry: &[u8]) -> bool {
        !(self.spellings(record, entry).is_empty()
            && self.folders.within(entry).is_empty()
            && self.links.within(entry).is_empty())
    }

    /// Marks the walks that read `entry` or something below it, or that looked there.
    pub(crate) fn mark_touching(&self, record: &Record, entry: &[u8], marks: &mut [bool]) {
        for (folder, name) in self.spellings(record, entry) {
            self.mark_trying(record, folder, name, marks);
        }
        let mut folders = self.folders.within(entry);
        folders.sort_unstable();
        let linked = self.links.within(entry);
        if folders.is_empty() && linked.is_empty() {
            return;
        }
        let is_below = |folder: &u32| folders.binary_search(folder).is_ok();
        let mut searches: Vec<_> =
            record.searches.iter().map(|it| it.folders.iter().any(is_below)).collect();
        linked.iter().for_each(|&search| searches[search as usize] = true);
        marks
            .iter_mut()
            .zip(&record.walks)
            .for_each(|(mark, walk)| *mark |= searches[walk.search as usize]);
        for (visit, id) in record.visits.iter().zip(0..) {
            if visit.lookups.iter().any(|lookup| is_below(&lookup.beside)) {
                self.walks_with(record, id).iter().for_each(|&walk| marks[walk as usize] = true);
            }
        }
    }

    /// Marks the walks that tried `name` in `folder`.
    pub(crate) fn mark_trying(&self, record: &Record, folder: u32, name: u32, marks: &mut [bool]) {
        for visits in self.visits_by_name.get(name).chunk_by(|a, b| a == b) {
            let lookups = record.visits[visits[0] as usize].lookups.iter();
            let may_try = |it: &Lookup| it.beside == folder || it.chain != Chain::Nothing;
            let lookups: Vec<_> = lookups.filter(|it| it.name == name && may_try(it)).collect();
            for &walk in if lookups.is_empty() { &[] } else { self.walks_with(record, visits[0]) } {
                let search = || &record.searches[record.walks[walk as usize].search as usize];
                let mark = &mut marks[walk as usize];
                *mark = *mark || lookups.iter().any(|lookup| tries(lookup, search(), folder));
            }
        }
    }
}

pub(crate) fn tries(lookup: &Lookup, search: &Search<u32>, folder: u32) -> bool {
    let chain = match lookup.chain {
        Chain::Nothing => &[],
        Chain::Angled => &search.folders[search.first_angled..],
        Chain::Whole => &search.folders[..],
    };
    let end =
        chain.iter().rposition(|&other| other == lookup.found_in).map_or(chain.len(), |at| at + 1);
    lookup.beside == folder || chain[..end].contains(&folder)
}
