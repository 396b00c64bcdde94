//! Where each file that a test touched came from.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use rocsift_observe::{File, FileId, Touch, Trace, Version};
use rocsift_records::{Aspect, Digest, Disk, Place, Root, Set, TestName};
use rocsift_runner::Observed;
use rocsift_sys::SharedFolder;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::project::Project;

#[derive(Clone, Debug)]
pub(super) enum Origin {
    /// It is never an input.
    Ignored,
    /// A file or link that has stayed as it was, or a path at which nothing lies.
    File,
    Folder,
    /// A pipe, socket or device that no test made.
    Special,
    /// A test of this run made it, and it is still there.
    Made,
    /// A test made it or its folder, and it is not there now.
    Passing,
    /// The record at this position knows the test of an earlier run that made it.
    MadeEarlier(usize),
    /// The same, but a fresh tree may not get it: something that we did not watch has written it
    /// since, or its maker has run again and left it alone.
    Rewritten(usize),
    /// What a test saw of it cannot be known, for this reason.
    Unstable(String),
}

pub(in super::super) struct Origins<'a> {
    files: &'a [File],
    now: Vec<Option<Version>>,
    origins: Vec<Origin>,
    /// The tests of this run that wrote each file.
    writers: Vec<Vec<usize>>,
    /// The tests of this run that left something in each folder.
    fillers: FxHashMap<&'a Path, FxHashSet<usize>>,
}

/// For each file that a test of an earlier run made, its digest and a record that knows of it.
type Earlier<'a> = FxHashMap<&'a Place, (Option<Digest>, usize)>;

impl<'a> Origins<'a> {
    /// `supplied` holds the files that are checked in.
    pub(in super::super) fn new(
        project: &Project<'_>,
        disk: &Disk,
        set: &Set,
        supplied: &FxHashSet<PathBuf>,
        files: &'a [File],
        tests: &[Observed],
        name: impl Fn(&Observed) -> TestName,
    ) -> Self {
        let now: Vec<_> = files.par_iter().map(|file| Version::at(&file.path)).collect();
        let mut writers = vec![Vec::new(); files.len()];
        for (test, observed) in tests.iter().enumerate() {
            let touched = observed.traces.iter().flat_map(|trace| &trace.files);
            for (file, touch) in touched.filter(|(_, touch)| touch.written) {
                let (first, now) = (files[file.index()].first, now[file.index()]);
                if first != now || first.is_none_or(|it| it.kind().is_dir() && touch.replaced) {
                    writers[file.index()].push(test);
                }
            }
        }
        // What lies in a new folder was made by a test too, perhaps under another name.
        let is_new = |&at: &usize| files[at].first.is_none() && !writers[at].is_empty();
        let new: FxHashMap<_, _> =
            (0..files.len()).filter(is_new).map(|at| (&*files[at].path, at)).collect();
        let new_folder =
            |file: &File| file.path.ancestors().skip(1).find_map(|it| new.get(it).copied());
        let new_folders: Vec<_> = files.iter().map(new_folder).collect();
        for (at, folder) in new_folders.iter().enumerate() {
            if let Some(folder) =
                folder.filter(|_| writers[at].is_empty() && files[at].first.is_some())
            {
                writers[at] = writers[folder].clone();
            }
        }

        let (earlier, is_in_bundle) = (made_earlier(set), bundles(files));
        let reports = reports(tests);
        let by_name: FxHashMap<_, _> = tests.iter().map(|it| (name(it), it)).collect();
        // Outside the checkout lie caches, which whoever needs them fills again.
        let is_abandoned = |file: usize, maker: usize| {
            let touches = |trace: &Arc<Trace>| trace.files.contains_key(&FileId::at(file));
            let ran = by_name.get(&set.records[maker].test);
            disk.roots().place(&files[file].path).root != Root::Machine
                && ran.is_some_and(|test| !test.traces.iter().any(touches))
        };
        let origin = |(at, file): (usize, &File)| {
            let (path, now) = (&file.path, now[at]);
            let earlier =
                earlier.get(&disk.roots().place(path)).filter(|_| !supplied.contains(path));
            let unstable = |what: &str| Origin::Unstable(format!("{what} {}", project.show(path)));
            if disk.is_ignored(path) || is_in_bundle(path) || reports.contains(&**path) {
                Origin::Ignored
            } else if !writers[at].is_empty() || new_folders[at].is_some() {
                let was_input = file.first_was_read
                    && new_folders[at].is_none()
                    && earlier.is_none()
                    && !is_counters(path);
                match now {
                    _ if was_input || supplied.contains(path) => unstable("a test changes"),
                    Some(_) => Origin::Made,
                    None => Origin::Passing,
                }
            } else if now != file.first {
                unstable("something else than a test has changed")
            } else if let Some((&(digest, record), _)) = earlier.zip(now) {
                match disk.digest(path, &Aspect::Made) {
                    Ok(found) if found == digest && !is_abandoned(at, record) => {
                        Origin::MadeEarlier(record)
                    }
                    _ => Origin::Rewritten(record),
                }
            } else {
                match now.map(Version::kind) {
                    Some(kind) if kind.is_dir() => Origin::Folder,
                    Some(kind) if !(kind.is_file() || kind.is_symlink()) => Origin::Special,
                    _ => Origin::File,
                }
            }
        };
        let origins: Vec<_> = files.iter().enumerate().map(origin).collect();
        let mut fillers = FxHashMap::<_, FxHashSet<_>>::default();
        for (at, file) in
            files.iter().enumerate().filter(|&(at, _)| matches!(origins[at], Origin::Made))
        {
            fillers
                .entry(file.path.parent().unwrap_or(&file.path))
                .or_default()
                .extend(&writers[at]);
        }
        Self { files, now, origins, writers, fillers }
    }

    /// The files that the tests of this run have left behind.
    pub(in super::super) fn leftovers(&self) -> Vec<PathBuf> {
        let files = self.files.iter().zip(&self.origins);
        files.filter(|(_, it)| matches!(it, Origin::Made)).map(|(it, _)| it.path.clone()).collect()
    }

    pub(super) fn files(&self) -> &'a [File] {
        self.files
    }

    pub(super) fn path(&self, file: FileId) -> &'a Path {
        &self.files[file.index()].path
    }

    pub(super) fn of(&self, file: FileId) -> &Origin {
        &self.origins[file.index()]
    }

    /// The tests of this run whose work a test used by touching a file so.
    pub(super) fn writers(&self, file: FileId, touch: Touch) -> impl Iterator<Item = &usize> {
        let is_made = matches!(self.of(file), Origin::Made | Origin::Passing);
        let writers =
            (is_made && self.takes_from(file, touch)).then(|| &self.writers[file.index()]);
        let fillers = touch.listed.then(|| self.fillers.get(self.path(file))).flatten();
        writers.into_iter().flatten().chain(fillers.into_iter().flatten())
    }

    /// The position of the earlier record whose work a test used by touching a file so.
    pub(super) fn earlier(&self, file: FileId, touch: Touch) -> Option<usize> {
        match *self.of(file) {
            Origin::MadeEarlier(record) | Origin::Rewritten(record) => Some(record),
            _ => None,
        }
        .filter(|_| self.takes_from(file, touch))
    }

    /// Whether a test learned something from a file. A folder that it only passed through, a log
    /// that it added to, a lock, and what it cleared away tell it nothing.
    fn takes_from(&self, file: FileId, touch: Touch) -> bool {
        let is_folder = self.now[file.index()].is_some_and(|it| it.kind().is_dir());
        let is_empty = || self.path(file).metadata().is_ok_and(|found| found.len() == 0);
        !is_folder
            && (!touch.written || touch.reads > 0 && !is_counters(self.path(file)) && !is_empty())
    }
}

/// Whoever used such a file took over its maker's inputs, so the smallest record is the nearest to
/// the maker's own.
fn made_earlier(set: &Set) -> Earlier<'_> {
    let mut records: Vec<_> =
        set.records.iter().enumerate().filter_map(|(at, it)| Some((at, it.inputs()?))).collect();
    records.sort_by_cached_key(|(_, inputs)| inputs.count());
    let mut earlier = Earlier::default();
    for (at, inputs) in records {
        for input in inputs.iter().map(|id| &set.inputs[id]) {
            if input.aspect == Aspect::Made && input.digest.is_some() {
                earlier.entry(&input.place).or_insert((input.digest, at));
            }
        }
    }
    earlier
}

/// Whether a program that is built for coverage adds its counts to this file when it ends.
fn is_counters(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "gcda")
}

/// The reports on a whole suite, which its runner writes after the last test.
fn reports(tests: &[Observed]) -> FxHashSet<&Path> {
    let remarks = tests.iter().flat_map(|it| &it.traces).flat_map(|trace| &trace.remarks);
    let paths = remarks.filter_map(|remark| remark.strip_prefix(b"report"));
    paths.map(|path| OsStr::from_bytes(path).as_ref()).collect()
}

/// Tells the files of our bundles, which a test that walks the project comes across.
fn bundles(files: &[File]) -> impl Fn(&Path) -> bool {
    let folders: FxHashSet<_> =
        files.iter().flat_map(|file| file.path.ancestors().skip(1)).collect();
    let bundles = folders.into_iter().filter(|folder| Disk::is_bundle(folder));
    let bundles: Vec<_> = bundles.map(|it| (it, SharedFolder::new(it).own_files())).collect();
    move |path| bundles.iter().any(|(folder, is_ours)| *folder == path || is_ours(path))
}
