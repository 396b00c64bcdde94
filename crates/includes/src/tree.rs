//! The source tree as the preprocessor sees it. Each folder is listed, and each file lexed, once.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::bytes::{self, path, split_once};
use crate::disk::{self, EntryKind, Listing, Stamp};
use crate::layout::Layout;
use crate::lex::{Dialect, Outline};
use crate::record::{Detour, FileRecord, Record, Search, Visit};
use crate::sieve::Sieve;
use crate::symbols::Symbols;
use crate::table::{NONE, Table};

pub(crate) struct Tree {
    pub layout: Arc<Layout>,
    pub symbols: Symbols,
    pub searches: Table<Search<u32>>,
    pub visits: Table<Visit>,
    files: Table<[u8], File>,
    folders: Table<[u8], Folder>,
    detours: RwLock<Detours>,
    /// The outlines of files that a second dialect reads differently.
    variants: Table<(u32, Dialect), OnceLock<Option<Outline>>>,
}

/// By folder and name.
type Detours = FxHashMap<(u32, u32), (Detour, Option<Found>)>;

/// A file, as an include reached it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Found {
    pub file: u32,
    /// Where its own quoted includes are looked for: beside the symlink, if it was reached by one.
    pub folder: u32,
    /// Under a root.
    pub in_project: bool,
}

#[derive(Default)]
struct File(OnceLock<Lexed>);

struct Lexed {
    stamp: Option<Stamp>,
    dialect: Dialect,
    outline: Option<Outline>,
}

#[derive(Default)]
struct Folder(OnceLock<Box<Contents>>);

struct Contents {
    listing: Listing,
    /// The listing and the pending files, each with its id once it has one.
    entries: FxHashMap<Box<[u8]>, (EntryKind, AtomicU32)>,
    sieve: Sieve,
    in_project: bool,
}

impl Tree {
    /// A tree in which everything has the id that it has in `record`.
    pub(crate) fn new(layout: Arc<Layout>, record: &Record) -> Self {
        let tree = Self {
            layout,
            symbols: Symbols::default(),
            searches: Table::of(&record.searches),
            visits: Table::of(&record.visits),
            files: Table::of(record.files.iter().map(|file| &file.path[..])),
            folders: Table::of(record.folders.iter().map(|(folder, _)| &folder[..])),
            detours: RwLock::default(),
            variants: Table::default(),
        };
        for name in &record.names {
            tree.symbols.headers.intern(name);
        }
        tree
    }

    pub(crate) fn folder(&self, real_path: &[u8]) -> u32 {
        self.folders.intern(real_path)
    }

    pub(crate) fn search(&self, search: &Search<Vec<u8>>) -> u32 {
        let ids = |folders: &[Vec<u8>]| folders.iter().map(|folder| self.folder(folder)).collect();
        self.searches.intern(&Search {
            folders: ids(&search.folders),
            first_angled: search.first_angled,
            data: ids(&search.data),
            directory: self.folder(&search.directory),
            source_folder: self.folder(&search.source_folder),
            links: search.links.clone(),
        })
    }

    /// The file that the header name with id `name` and text `rest` stands for in `start`.
    pub(crate) fn probe(&self, start: u32, name: u32, mut rest: &[u8]) -> Option<Found> {
        let mut folder = start;
        loop {
            let (component, below) =
                split_once(rest, b'/').map_or((rest, None), |it| (it.0, Some(it.1)));
            let contents = self.contents(folder);
            if contents.listing.hidden || matches!((component, below), (b"" | b"..", Some(_))) {
                return self.detour(start, name);
            }
            let (kind, id) = contents.entries.get(component)?;
            let child = |intern: &dyn Fn(&[u8]) -> u32| {
                if id.load(Ordering::Relaxed) == NONE {
                    id.store(
                        intern(&bytes::join(self.folders.key(folder), component)),
                        Ordering::Release,
                    );
                }
                id.load(Ordering::Acquire)
            };
            match (kind, below) {
                (EntryKind::Link, _) => return self.detour(start, name),
                (EntryKind::Folder, Some(below)) => {
                    (folder, rest) = (child(&|it| self.folder(it)), below)
                }
                (EntryKind::File, None) => {
                    let file = child(&|it| self.files.intern(it));
                    return Some(Found { file, folder, in_project: contents.in_project });
                }
                _ => return None,
            }
        }
    }

    #[inline]
    pub(crate) fn sieve(&self, folder: u32) -> &Sieve {
        &self.contents(folder).sieve
    }

    fn contents(&self, folder: u32) -> &Contents {
        self.folders.value(folder).0.get_or_init(|| {
            let folder = self.folders.key(folder);
            let listing = Listing::of(path(folder));
            let mut entries = FxHashMap::<Box<[u8]>, _>::default();
            let entry = |(name, kind): &(Vec<u8>, EntryKind)| {
                (name[..].into(), (*kind, AtomicU32::new(NONE)))
            };
            entries.extend(listing.entries.iter().map(entry));
            for (name, pending) in self.layout.pending_in(folder).iter().map(entry) {
                entries.entry(name).or_insert(pending);
            }
            let names = entries.keys().map(|name| &**name);
            let sieve = if listing.hidden { Sieve::OPEN } else { Sieve::of(names) };
            Box::new(Contents {
                listing,
                entries,
                sieve,
                in_project: self.layout.is_in_project(folder),
            })
        })
    }

    fn detour(&self, folder: u32, name: u32) -> Option<Found> {
        if let Some(known) =
            self.detours.read().unwrap_or_else(PoisonError::into_inner).get(&(folder, name))
        {
            return known.1;
        }
        let spelled = bytes::join(self.folders.key(folder), self.symbols.headers.key(name));
        let (real, beside) = self.layout.locate(&spelled);
        let found = beside.as_ref().map(|beside| Found {
            file: self.files.intern(&real.path),
            folder: self.folder(beside),
            in_project: self.layout.is_in_project(&real.path) || self.layout.is_in_project(beside),
        });
        let mut detours = self.detours.write().unwrap_or_else(PoisonError::into_inner);
        detours.entry((folder, name)).or_insert((Detour { folder, name, real, beside }, found)).1
    }

    /// `None` if the file is pending or cannot be read.
    pub(crate) fn outline(&self, file: u32, dialect: Dialect) -> Option<&Outline> {
        let first = self.files.value(file).0.get_or_init(|| self.lex(file, dialect));
        let outline = first.outline.as_ref()?;
        if !dialect.differs(first.dialect, outline.consulted) {
            return Some(outline);
        }
        let variant = self.variants.value(self.variants.intern(&(file, dialect)));
        variant.get_or_init(|| self.lex(file, dialect).outline).as_ref()
    }

    fn lex(&self, file: u32, dialect: Dialect) -> Lexed {
        let file = self.files.key(file);
        let content = if self.layout.is_pending(file) { None } else { disk::read(path(file)) };
        Lexed {
            stamp: content.as_ref().map(|(stamp, _)| *stamp),
            dialect,
            outline: content.map(|(_, text)| Outline::new(&text, dialect, &self.symbols)),
        }
    }

    /// Adds what was learned to the record that the tree was made from.
    ///
    /// Where the two disagree, the disk changed during the scan, and the next must look again.
    pub(crate) fn update(&self, record: &mut Record) {
        for (id, (file, File(lexed))) in self.files.iter().enumerate() {
            let lexed = lexed.get().filter(|_| !self.layout.is_pending(file));
            let outline = lexed.map(|lexed| lexed.outline.as_ref().map_or(0, |it| it.digest));
            let stamp = || lexed.map_or_else(|| Stamp::at(path(file)), |lexed| lexed.stamp);
            match record.files.get_mut(id) {
                None => {
                    record.files.push(FileRecord { path: file.to_vec(), stamp: stamp(), outline })
                }
                Some(known) if outline.is_none() || known.outline == outline => {}
                Some(known) if known.outline.is_none() => {
                    (known.stamp, known.outline) = (stamp(), outline)
                }
                Some(known) => (known.stamp, known.outline) = (None, Some(1)),
            }
        }
        for (id, (folder, Folder(contents))) in self.folders.iter().enumerate() {
            let listing = || contents.get().map(|contents| contents.listing.clone());
            match record.folders.get_mut(id) {
                None => record.folders.push((folder.to_vec(), listing())),
                Some((_, known @ None)) => *known = listing(),
                Some(_) => {}
            }
        }
        let detours = self.detours.read().unwrap_or_else(PoisonError::into_inner);
        record.detours.extend(detours.values().map(|(detour, _)| detour.clone()));
        record.detours.sort_by_key(|detour| (detour.folder, detour.name));
        record.detours.dedup();
        self.symbols.headers.append_new(&mut record.names);
        self.searches.append_new(&mut record.searches);
        self.visits.append_new(&mut record.visits);
    }
}
