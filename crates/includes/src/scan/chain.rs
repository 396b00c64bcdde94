//! The shortest chain of includes from a unit's source to a file.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::Scan;
use crate::index;
use crate::record::{Gap, Lookup, Walk};
use crate::table::NONE;

impl Scan {
    /// How the unit comes to depend on `path`: its source, each file on the way, then `path`.
    ///
    /// For a possible reader, the file before `path` is the one that could not be seen through.
    /// Empty if the unit is neither kind of reader.
    pub fn chain(&self, unit: usize, path: &Path) -> Vec<PathBuf> {
        let entry = self.entry(path);
        let (target, spellings) =
            (self.index.file(&entry), self.index.spellings(&self.record, &entry));
        let walks = || self.record.walks[self.walks_of(unit)].iter();
        let reading = |walk| self.route(walk, |lookup| Some(lookup.file) == target);
        let looking = |walk: &Walk| {
            let search = &self.record.searches[walk.search as usize];
            let tries = |lookup: &Lookup, &(folder, name): &_| {
                lookup.name == name && index::tries(lookup, search, folder)
            };
            self.route(walk, |lookup| spellings.iter().any(|spelling| tries(lookup, spelling)))
        };
        let is_among = |units: Vec<usize>| units.contains(&unit);
        let found = (walks().find_map(reading))
            .or_else(|| walks().find_map(looking))
            .or_else(|| is_among(self.readers(path, &|_| true)).then(Vec::new))
            .or_else(|| {
                let guess = || walks().find_map(|walk| self.route_to_gap(walk)).unwrap_or_default();
                is_among(self.possible_readers(path, &|_| true)).then(guess)
            });
        let Some(files) = found else { return Vec::new() };
        let source = &self.jobs[self.walks_of(unit).start].compile.source;
        let source = self.entry(source);
        let files = files.into_iter().map(|file| &self.record.files[file as usize].path);
        let mut chain: Vec<_> = [&source].into_iter().chain(files).chain([&entry]).collect();
        chain.dedup();
        chain.into_iter().map(|file| crate::bytes::path(file).to_owned()).collect()
    }

    fn route_to_gap(&self, walk: &Walk) -> Option<Vec<u32>> {
        let files = walk.gaps.iter().filter_map(|gap| match *gap {
            Gap::Unread { file } | Gap::Computed { file } => Some(file),
            _ => None,
        });
        let file = files.min_by_key(|&file| self.path_of(file))?;
        Some([self.route(walk, |lookup| lookup.file == file)?, vec![file]].concat())
    }

    /// The files from the command line to the nearest one that makes a wanted lookup.
    fn route(&self, walk: &Walk, wanted: impl Fn(&Lookup) -> bool) -> Option<Vec<u32>> {
        let mut lookups = FxHashMap::<u32, Vec<&Lookup>>::default();
        for visit in walk.visits.iter().map(|&visit| &self.record.visits[visit as usize]) {
            lookups.entry(visit.file).or_default().extend(&visit.lookups);
        }
        let mut includers = FxHashMap::from_iter([(NONE, NONE)]);
        let mut queue = VecDeque::from([NONE]);
        while let Some(file) = queue.pop_front() {
            for &lookup in lookups.get(&file).into_iter().flatten() {
                if wanted(lookup) {
                    let upward = std::iter::successors(Some(file), |file| Some(includers[file]));
                    let mut route: Vec<_> = upward.take_while(|&file| file != NONE).collect();
                    route.reverse();
                    return Some(route);
                }
                includers.entry(lookup.file).or_insert_with(|| {
                    queue.push_back(lookup.file);
                    file
                });
            }
        }
        None
    }
}
