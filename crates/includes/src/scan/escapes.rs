//! The ways out of a search path: symlinks, and includes with `..`.
//!
//! A pending file may include any header on its search path, even one that no unit is known to
//! read, and that header may lead elsewhere.

use rayon::prelude::*;
use rocsift_syntax::kinds;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Scan;
use crate::bytes::{self, path};
use crate::cache;
use crate::disk::{self, EntryKind, Listing, Stamp};
use crate::lex::{Dialect, Directive, Outline};
use crate::symbols::Symbols;

const FILE: &str = "escapes.bin";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Escapes {
    /// For a file or folder, the files and symlinks that lead to it.
    leading: FxHashMap<Vec<u8>, Vec<Vec<u8>>>,
    /// Stands for all that the sweep took from the scan.
    question: u128,
    /// The folders that it listed and the files that it read.
    stamps: Vec<(Vec<u8>, Option<Stamp>)>,
    /// The paths that it followed, and where they led.
    followed: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Escapes {
    /// The ways out of these folders, as far as they are under a root.
    pub(super) fn find<'a>(scan: &Scan, folders: impl Iterator<Item = &'a Vec<u8>>) -> Self {
        let mut folders: Vec<_> = folders.cloned().collect();
        folders.sort_unstable();
        let record = &scan.record;
        let files: Vec<_> = record.files.iter().map(|file| &file.path).collect();
        let detours = record.detours.iter().map(|detour| {
            let (folder, name) = (detour.folder as usize, detour.name as usize);
            (&record.folders[folder].0, &record.names[name], &detour.real, &detour.beside)
        });
        let (detours, roots) = (Vec::from_iter(detours), &scan.layout.roots);
        let question = bytes::digest(&(&folders, files, detours, roots, kinds::HEADERS));
        let store = cache::store(scan.cache_dir.as_deref(), FILE);
        let stored = store.load::<Self>();
        stored.filter(|stored| stored.question == question && stored.holds(scan)).unwrap_or_else(
            || {
                let escapes = Self { question, ..Self::sweep(scan, folders) };
                // The scan has already warned if the folder cannot be written.
                _ = store.save(&escapes);
                escapes
            },
        )
    }

    fn holds(&self, scan: &Scan) -> bool {
        self.stamps.par_iter().all(|(entry, stamp)| Stamp::holds(*stamp, path(entry)))
            && self.followed.iter().all(|(from, to)| scan.layout.links.follow(from).path == *to)
    }

    fn sweep(scan: &Scan, folders: Vec<Vec<u8>>) -> Self {
        let mut sweep = Sweep { scan, escapes: Self::default(), folders, escaped: Vec::new() };
        for detour in &scan.record.detours {
            let name = &scan.record.names[detour.name as usize];
            if !name.starts_with(b"/") && detour.beside.is_some() {
                sweep
                    .lead(&scan.record.folders[detour.folder as usize].0, detour.real.path.clone());
            }
        }
        let (mut listed, mut read) = (FxHashSet::default(), FxHashSet::default());
        while let Some(folder) = sweep.folders.pop() {
            if scan.layout.is_in_project(&folder) && listed.insert(folder.clone()) {
                sweep.list(&folder);
            }
        }
        while let Some(file) = sweep.escaped.pop() {
            if scan.layout.is_in_project(&file) && read.insert(file.clone()) {
                sweep.read(&file, b"");
            }
        }
        sweep.escapes
    }

    /// The files and folders from which `entry` can be reached.
    pub(super) fn origins<'a>(&'a self, entry: &'a [u8]) -> FxHashSet<&'a [u8]> {
        let (mut origins, mut queue) = (FxHashSet::default(), vec![entry]);
        while let Some(target) = queue.pop() {
            let leading = path(target).ancestors().filter_map(|it| self.leading.get(bytes::of(it)));
            queue.extend(leading.flatten().map(Vec::as_slice).filter(|&it| origins.insert(it)));
        }
        origins
    }
}

/// Whether the name is one that people include.
pub(super) fn is_header(file: &[u8]) -> bool {
    path(file).extension().is_none() || kinds::is_header(path(file))
}

struct Sweep<'a> {
    scan: &'a Scan,
    escapes: Escapes,
    /// Still to be listed.
    folders: Vec<Vec<u8>>,
    /// Files that were led to, and whose neighbours may be included in turn.
    escaped: Vec<Vec<u8>>,
}

impl Sweep<'_> {
    fn lead(&mut self, origin: &[u8], target: Vec<u8>) {
        self.escapes.leading.entry(target.clone()).or_default().push(origin.to_vec());
        self.escaped.push(target);
    }

    fn follow(&mut self, spelled: &[u8]) -> Vec<u8> {
        let real = self.scan.layout.links.follow(spelled).path;
        self.escapes.followed.push((spelled.to_vec(), real.clone()));
        real
    }

    fn list(&mut self, folder: &[u8]) {
        let listing = Listing::of(path(folder));
        self.escapes.stamps.push((folder.to_vec(), listing.stamp));
        for (name, kind) in listing.entries {
            let entry = bytes::join(folder, &name);
            match kind {
                _ if name.starts_with(b".") || name == b"CMakeFiles" => {}
                EntryKind::Folder => self.folders.push(entry),
                EntryKind::Link => {
                    let target = self.follow(&entry);
                    self.folders.push(target.clone());
                    self.lead(&entry, target);
                }
                // Where the scan read a file, its detours tell. A file without a dot may be a program.
                EntryKind::File => {
                    if name.contains(&b'.')
                        && is_header(&name)
                        && self.scan.index.file(&entry).is_none()
                    {
                        self.read(&entry, b"../");
                    }
                }
            }
        }
    }

    /// Follows the includes whose names hold `part`, whatever the conditions.
    fn read(&mut self, file: &[u8], part: &[u8]) {
        let holds = |text: &[u8]| memchr::memmem::find(text, part).is_some();
        let content = disk::read(path(file));
        let stamp = content.as_ref().map(|(stamp, _)| *stamp).or_else(|| Stamp::at(path(file)));
        self.escapes.stamps.push((file.to_vec(), stamp));
        let Some((_, text)) = content.filter(|(_, text)| holds(text)) else {
            return;
        };
        let symbols = Symbols::default();
        for directive in Outline::new(&text, Dialect::USUAL, &symbols).directives {
            if let Directive::Read(_, header) = directive
                && let name = symbols.headers.key(header.name)
                && holds(name)
            {
                let target = self.follow(&bytes::join(bytes::parent(file), name));
                self.lead(file, target);
            }
        }
    }
}
