//! Keeps a scan for the next one, and finds out how much of it still holds.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;
use rocsift_cache::Store;

use crate::bytes::{self, path};
use crate::disk::{self, Listing, Stamp};
use crate::index::Index;
use crate::layout::Layout;
use crate::lex::{Dialect, Outline};
use crate::record::{FileRecord, Record};
use crate::symbols::Symbols;

/// Raise it whenever the stored types, or the rules of a walk, change.
const FORMAT: u32 = 6;

pub(crate) fn store(folder: Option<&Path>, name: &str) -> Store {
    Store::new(folder, name, FORMAT)
}

/// What changed since a record was made.
pub(crate) struct Changes {
    /// For each walk, whether it must be made again.
    pub stale: Vec<bool>,
    /// Whether the record differs from the stored one.
    pub any: bool,
}

/// Brings the record's view of the disk up to date.
pub(crate) fn refresh(record: &mut Record, index: &Index, layout: &Layout) -> Changes {
    let files: Vec<(bool, u32)> = (record.files.par_iter_mut().enumerate())
        .filter(|(_, file)| !layout.is_pending(&file.path))
        .filter_map(|(id, file)| Some((refresh_file(file)?, id as u32)))
        .collect();
    let folders: Vec<Vec<Vec<u8>>> = (record.folders.par_iter_mut())
        .filter_map(|(folder, listing)| refresh_folder(folder, listing.as_mut()?))
        .collect();
    let mut stale = vec![false; record.walks.len()];
    for &(_, file) in files.iter().filter(|(edited, _)| *edited) {
        let walks = index.visits_to(file).iter().flat_map(|&visit| index.walks_with(record, visit));
        walks.for_each(|&walk| stale[walk as usize] = true);
    }
    let pending = differences(&record.pending, &layout.pending);
    for entry in folders.iter().flatten().chain(pending.iter().copied()) {
        index.mark_touching(record, entry, &mut stale);
    }
    let detours: Vec<bool> = (record.detours.par_iter())
        .map(|detour| {
            let spelled = bytes::join(
                &record.folders[detour.folder as usize].0,
                &record.names[detour.name as usize],
            );
            let (real, beside) = layout.locate(&spelled);
            real == detour.real && beside == detour.beside
        })
        .collect();
    for (detour, _) in record.detours.iter().zip(&detours).filter(|(_, holds)| !**holds) {
        index.mark_trying(record, detour.folder, detour.name, &mut stale);
    }
    let any =
        !(files.is_empty() && folders.is_empty() && pending.is_empty()) || detours.contains(&false);
    let mut holds = detours.into_iter();
    record.detours.retain(|_| holds.next() == Some(true));
    Changes { stale, any }
}

/// `None` if the stamp holds, else whether the directives changed.
fn refresh_file(file: &mut FileRecord) -> Option<bool> {
    let location = path(&file.path);
    if Stamp::holds(file.stamp, location)
        && (file.stamp.is_some() || file.outline.is_none_or(|it| it == 0))
    {
        return None;
    }
    let Some(known) = &mut file.outline else {
        file.stamp = Stamp::at(location);
        return Some(false);
    };
    let content = disk::read(location);
    file.stamp = content.as_ref().map(|(stamp, _)| *stamp);
    let outline = content
        .map_or(0, |(_, text)| Outline::new(&text, Dialect::USUAL, &Symbols::default()).digest);
    Some(std::mem::replace(known, outline) != outline)
}

/// `None` if the stamp holds, else the entries that came, went or changed their kind.
fn refresh_folder(folder: &[u8], listing: &mut Listing) -> Option<Vec<Vec<u8>>> {
    if Stamp::holds(listing.stamp, path(folder)) {
        return None;
    }
    let old = std::mem::replace(listing, Listing::of(path(folder)));
    if old.hidden != listing.hidden {
        return Some(vec![folder.to_vec()]);
    }
    Some(
        differences(&old.entries, &listing.entries)
            .into_iter()
            .map(|(name, _)| bytes::join(folder, name))
            .collect(),
    )
}

fn differences<'a, T: Ord>(old: &'a [T], new: &'a [T]) -> Vec<&'a T> {
    if old == new {
        return Vec::new();
    }
    let (old, new) = (BTreeSet::from_iter(old), BTreeSet::from_iter(new));
    old.symmetric_difference(&new).copied().collect()
}

/// Whether most of the record describes walks that are gone. It never shrinks otherwise.
pub(crate) fn is_mostly_garbage(record: &Record) -> bool {
    let mut used = vec![false; record.visits.len()];
    record
        .walks
        .iter()
        .flat_map(|walk| &walk.visits)
        .for_each(|&visit| used[visit as usize] = true);
    record.visits.len() > 1000 + 3 * used.iter().filter(|&&used| used).count()
}
