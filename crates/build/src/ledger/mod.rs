//! The ledger: which steps read something that has changed since they ran.
//!
//! After each look, every step in Ninja's log is either up to date with the files as they were
//! then, or listed as stale. So the next look need only ask who reads the files that differ. A file
//! or step that the ledger has not seen is judged by its change time, which no tool can set back.

mod outside;
pub(crate) mod runs;
mod versions;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rayon::prelude::*;
use rocsift_cache::Store;
use rocsift_depgraph::{BuildGraph, Links};
use rocsift_ninja::EdgeId;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::outside::Outside;
pub(crate) use self::outside::locate;
use self::runs::{Run, RunId, Runs, Written};
use self::versions::{Change, Versions};
use crate::{Error, Setting, Sources};

const FORMAT: u32 = 1;

pub(crate) struct Ledger {
    store: Store,
    folder: PathBuf,
    root: PathBuf,
    state: State,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    /// When the last look began.
    looked: Option<SystemTime>,
    files: Versions,
    /// The hash of each compiler's built-in macros, by its key.
    compilers: FxHashMap<u128, u128>,
    /// The steps that had run, by their first outputs.
    steps: FxHashMap<OsString, RunId>,
    /// What those steps had written, declared or not.
    outputs: FxHashMap<OsString, Written>,
    /// The steps that must run again, unless they have since.
    stale: FxHashMap<OsString, RunId>,
    /// The files that nothing was known to read, so that any generator may.
    unexplained: FxHashSet<OsString>,
}

/// Who may have run steps since the last look.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Since {
    Anyone,
    /// Only the Ninja that we started straight after it.
    OwnBuild,
}

/// A file that is not known to be as it was, and when that came about.
struct Suspect {
    path: PathBuf,
    change: Change,
    time: SystemTime,
}

impl Ledger {
    /// A ledger that is missing or damaged has seen nothing.
    pub(crate) fn open(setting: &Setting<'_>) -> Result<Self, Error> {
        let name = format!("{}.ledger", setting.tree.manifest_file(setting.configuration)?);
        let store = Store::new(Some(setting.state), &name, FORMAT);
        let state = store.load().unwrap_or_default();
        Ok(Self { store, folder: setting.state.into(), root: setting.root.into(), state })
    }

    pub(crate) fn save(&self) -> Result<(), Error> {
        self.store.save(&self.state).map_err(Error::io(&self.folder))
    }

    pub(crate) fn is_stale(&self, run: &Run<'_>) -> bool {
        self.state.stale.get(run.name.as_os_str()) == Some(&run.id())
    }

    /// Puts a step on the list of stale ones.
    pub(crate) fn mark(&mut self, run: &Run<'_>) {
        self.state.stale.insert(run.name.into(), run.id());
    }

    /// Takes a step off the list of stale ones.
    pub(crate) fn unmark(&mut self, run: &Run<'_>) {
        self.state.stale.remove(run.name.as_os_str());
    }

    /// The files that steps had written at the last look, as they were then.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = (&Path, Written)> {
        self.state.outputs.iter().map(|(path, &written)| (Path::new(path), written))
    }

    /// Compares the tree with the last look, and lists the steps that have become stale.
    pub(crate) fn look(
        &mut self,
        graph: &BuildGraph,
        runs: &Runs<'_>,
        sources: &Sources<'_>,
        since: Since,
    ) {
        let now = SystemTime::now();
        let outside = Outside::find(graph, runs, &self.root);
        let suspects = self.suspects(graph, runs, sources, &outside);
        let mut stale = self.reading_old_files(graph, runs, sources, &outside, &suspects, since);
        stale.extend(self.of_other_compilers(graph, runs));
        if since == Since::Anyone {
            let disturbed = runs.iter().filter(|(_, run)| self.is_disturbed(run));
            stale.extend(disturbed.map(|(&edge, _)| edge));
        }
        let stale = runs.iter().filter(|(edge, run)| stale.contains(edge) || self.is_stale(run));
        self.state.stale = stale.map(|(_, run)| (run.name.into(), run.id())).collect();

        let declared = runs.values().flat_map(|run| &run.outputs).map(|(path, it)| (&**path, *it));
        let copied =
            graph.copies().filter(|(source, _)| source.is_dir()).flat_map(|(source, copy)| {
                files_in(source)
                    .filter_map(move |file| Some(copy.join(file.strip_prefix(source).ok()?)))
            });
        let undeclared = graph.side_effects().map(PathBuf::from).chain(copied);
        let undeclared =
            undeclared.filter_map(|it| Written::at(&it).map(|written| (it.into(), written)));
        let outputs = declared.map(|(path, written)| (path.into(), written)).chain(undeclared);
        self.state.outputs = outputs.collect();
        self.state.steps = runs.values().map(|run| (run.name.into(), run.id())).collect();
        self.state.looked = Some(now);
    }

    fn suspects(
        &mut self,
        graph: &BuildGraph,
        runs: &Runs<'_>,
        sources: &Sources<'_>,
        outside: &Outside,
    ) -> Vec<Suspect> {
        let inputs: Vec<_> = graph.inputs().collect();
        let folders = inputs.par_iter().filter(|path| path.is_dir());
        let members: Vec<_> = folders.flat_map_iter(|folder| files_in(folder)).collect();
        let own = sources.files.iter().chain(sources.gone).chain(&members).map(PathBuf::as_path);
        let mut changes =
            self.state.files.update(&own.chain(inputs).chain(outside.files()).collect());

        let is_new = |path: &&PathBuf| self.state.unexplained.insert(path.into());
        changes.extend(
            sources.unexplained.iter().filter(is_new).map(|it| (it.clone(), Change::Unknown)),
        );
        let Some(first_start) = runs.values().map(|run| run.span.start).min() else {
            return Vec::new();
        };
        let gone: FxHashSet<_> = sources.gone.iter().collect();
        let suspect = |links: &mut Links, (path, change): (PathBuf, Change)| {
            let times =
                links.names(&path).into_iter().filter_map(|it| rocsift_sys::last_change(&it));
            let time = times.max()?;
            let matters = match change {
                Change::Unknown => first_start < time && (path.exists() || gone.contains(&path)),
                Change::Touched => self.state.looked < Some(time),
                Change::Changed => true,
            };
            matters.then_some(Suspect { path, change, time })
        };
        changes.into_par_iter().map_init(Links::default, suspect).flatten().collect()
    }

    fn reading_old_files(
        &self,
        graph: &BuildGraph,
        runs: &Runs<'_>,
        sources: &Sources<'_>,
        outside: &Outside,
        suspects: &[Suspect],
        since: Since,
    ) -> FxHashSet<EdgeId> {
        // Between two looks a file may have held something else for a while, and been read then.
        let ran_since = |run: &Run<'_>| !self.has_seen(run);
        let may_be_misread = since == Since::Anyone && runs.values().any(ran_since);
        let suspects = suspects.iter().filter(|it| may_be_misread || it.change != Change::Touched);
        let suspects: Vec<_> = suspects.collect();
        if suspects.is_empty() {
            return FxHashSet::default();
        }
        let paths: Vec<_> = suspects.iter().map(|suspect| &*suspect.path).collect();
        let mut readers = (sources.readers)(graph, &paths);
        outside.add_readers(runs, &paths, &mut readers);

        let own: FxHashSet<_> = sources.files.iter().collect();
        let generators: Vec<_> =
            runs.keys().copied().filter(|&it| graph.is_generator(it)).collect();
        let mut stale = FxHashSet::default();
        for (Suspect { path, change, time }, mut readers) in suspects.into_iter().zip(readers) {
            if self.state.unexplained.contains(path.as_os_str()) {
                readers.extend(&generators);
            }
            let writer = graph.writer(path);
            let made =
                writer.and_then(|writer| runs.get(&writer)).filter(|it| !it.span.is_before(*time));
            let started_too_early = |edge: EdgeId, run: &Run<'_>| match made {
                // The start of a step is only an estimate, but the log orders those of one build.
                Some(made) => {
                    run.entry.time() < *time
                        || run.span.start < *time && run.entry.start_ms < made.entry.end_ms
                }
                // A command's arguments include files that it writes.
                None if graph.is_generator(edge) && !own.contains(path) => {
                    run.span.is_before(*time) || since == Since::Anyone && run.span.end < *time
                }
                None => run.span.start < *time,
            };
            let is_stale = |&edge: &EdgeId| {
                runs.get(&edge).filter(|_| writer != Some(edge)).is_some_and(|run| match change {
                    Change::Unknown => started_too_early(edge, run),
                    Change::Touched => ran_since(run) && started_too_early(edge, run),
                    Change::Changed => self.has_seen(run) || started_too_early(edge, run),
                })
            };
            stale.extend(readers.into_iter().filter(is_stale));
        }
        stale
    }

    /// The compile steps whose compiler now has other built-in macros, such as another version.
    fn of_other_compilers(&mut self, graph: &BuildGraph, runs: &Runs<'_>) -> Vec<EdgeId> {
        let (mut stale, mut now) = (Vec::new(), FxHashMap::default());
        for (edge, compiler) in graph.compilers() {
            let earlier = self.state.compilers.get(&compiler.key).copied();
            if earlier.zip(compiler.macros).is_some_and(|(earlier, macros)| earlier != macros) {
                stale.extend(runs.contains_key(&edge).then_some(edge));
            }
            now.extend(compiler.macros.or(earlier).map(|macros| (compiler.key, macros)));
        }
        self.state.compilers = now;
        stale
    }

    /// Whether something has written to a step's output since it last succeeded, as a failed or
    /// killed run of it does, or whether the step was out of the build while files changed.
    fn is_disturbed(&self, run: &Run<'_>) -> bool {
        let is_overwritten =
            |(path, now): &(PathBuf, Written)| match self.state.outputs.get(path.as_os_str()) {
                Some(&earlier) if now.is_still(earlier) => false,
                Some(_) if self.has_seen(run) => true,
                _ => run.span.is_before(now.time),
            };
        let was_away = self.state.looked.is_some_and(|looked| run.span.is_before(looked))
            && !self.state.steps.contains_key(run.name.as_os_str());
        was_away || run.outputs.iter().any(is_overwritten)
    }

    /// Whether this very run had happened by the last look.
    fn has_seen(&self, run: &Run<'_>) -> bool {
        self.state.steps.get(run.name.as_os_str()) == Some(&run.id())
    }
}

/// The files in a folder, without rocsift's and CMake's own.
pub(crate) fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_own = |name: &str| name.starts_with(".rocsift") || name.starts_with("rocsift-");
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(move |entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(entry.file_type().is_dir() && (is_own(&name) || name == "CMakeFiles"))
    });
    entries.flatten().filter(|entry| !entry.file_type().is_dir()).map(|entry| entry.into_path())
}
