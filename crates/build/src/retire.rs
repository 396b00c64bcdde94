//! Moves aside what an earlier build made and today's does not. A test that found such a plug-in
//! or helper would pass here, and fail on a fresh tree.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocsift_baseline::Dropped;
use rocsift_depgraph::BuildGraph;
use rocsift_inventory::absolute;
use rocsift_ninja::{BuildLog, EdgeId, Entry, Manifest};
use rustc_hash::FxHashSet;

use crate::keep::Kept;
use crate::ledger::runs::{self, Runs, Span, Spans, Written};
use crate::ledger::{Ledger, files_in};
use crate::{Error, Event, Setting, keep, unlisted};

const FOLDER: &str = "retired";

/// Retires the outputs that no step makes any more, the copies of the files that are `gone` and
/// the `dropped` ones, unless someone has changed them or they are among the project's `files`.
/// Returns the paths of those that the configure step may now be what writes.
pub fn retire_dead_outputs(
    setting: &Setting<'_>,
    graph: &BuildGraph,
    files: &[PathBuf],
    gone: &[PathBuf],
    dropped: &Dropped,
) -> Result<Vec<PathBuf>, Error> {
    let (manifest, build_dir) = (graph.manifest(), graph.build_dir());
    let is_dead = |manifest: &Manifest, path: &Path| {
        let names = [path, path.strip_prefix(build_dir).unwrap_or(path)];
        let mut steps = names.into_iter().filter_map(|it| manifest.producer(manifest.node(it)?));
        // A program that has moved to another folder leaves its name behind as a phony target.
        steps.all(|step| step.is_phony())
    };
    let is_candidate = |path: &Path| {
        (path.starts_with(build_dir) || path.starts_with(setting.root))
            && !path.iter().any(|part| part == "CMakeFiles")
            && is_dead(manifest, path)
            && path.ancestors().all(|name| graph.writer(name).is_none())
    };
    let log = BuildLog::load(&manifest.log_path(".ninja_log"))?;
    let (mut dead, mut doubtful) = (BTreeSet::new(), BTreeSet::new());
    for (name, entry) in log.iter() {
        let path = absolute(build_dir, name);
        if manifest.node(name).and_then(|it| manifest.producer(it)).is_none_or(|it| it.is_phony())
            && is_candidate(&path)
        {
            let modified = |path: &Path| path.symlink_metadata().and_then(|it| it.modified()).ok();
            let span = Span::of(entry, modified(&path).into_iter());
            // A folder may hold older files of the user's beside those that the step wrote.
            let is_product = |file: &PathBuf| {
                modified(file).is_some_and(|time| {
                    !span.is_before(time) && (*file == path || span.start <= time)
                })
            };
            let members =
                if path.is_symlink() { vec![path.clone()] } else { files_in(&path).collect() };
            dead.extend(members.into_iter().filter(is_product));
            // Either the step or the user has put an old file there.
            doubtful.extend((!Spans::of([span].into_iter()).wrote(&path)).then_some(path));
        }
    }
    let is_unchanged = |&(path, earlier): &(&Path, Written)| {
        is_candidate(path) && Written::at(path).is_some_and(|now| now.is_still(earlier))
    };
    dead.extend(Ledger::open(setting)?.outputs().filter(is_unchanged).map(|(path, _)| path.into()));

    // An empty file is a stamp, without which its step would run again when it comes back.
    dead.retain(|path| path.symlink_metadata().is_ok_and(|found| found.len() > 0));
    // Copying a folder again takes nothing out of the copy.
    let copy_of = |file: &PathBuf, (source, copy): (&Path, &Path)| {
        Some(copy.join(file.strip_prefix(source).ok()?))
    };
    let is_supplied = |file: &PathBuf| {
        graph
            .copies()
            .any(|(source, copy)| copy_of(file, (copy, source)).is_some_and(|it| it.exists()))
    };
    let copies =
        gone.iter().flat_map(|file| graph.copies().filter_map(move |it| copy_of(file, it)));
    let built = LazyCell::new(|| Spans::logged(&log, build_dir));
    let uncopied = BTreeSet::from_iter(graph.no_longer_copied(&dropped.copies));
    let copies = copies.chain(uncopied.iter().cloned());
    for copy in copies.filter(|it| (it.is_file() || it.is_symlink()) && !is_supplied(it)) {
        doubtful.extend((!built.wrote(&copy)).then(|| copy.clone()));
        dead.insert(copy);
    }
    if !dead.is_empty() {
        let own: FxHashSet<_> = files.iter().collect();
        dead.retain(|path| {
            !own.contains(path) && graph.writer(path).is_none() && !is_behind_link(path)
        });
    }
    // The configurations of a multi-config tree share one log.
    for configuration in setting.tree.configurations() {
        if !dead.is_empty() {
            let other =
                Manifest::load(build_dir, &setting.tree.manifest_file(Some(configuration))?)?;
            dead.retain(|path| is_dead(&other, path));
        }
    }
    // The step that made such a file may still write it, without saying so.
    let times = |entry: Entry| (entry.start_ms, entry.end_ms, entry.command_hash);
    let made = log.iter().filter(|(name, _)| dead.contains(&absolute(build_dir, name)));
    let made: FxHashSet<_> = made.map(|(_, entry)| times(entry)).collect();
    let makers = log.iter().filter(|(_, entry)| made.contains(&times(*entry)));
    let makers = makers.filter_map(|(name, _)| Some(manifest.producer(manifest.node(name)?)?.id()));
    if !dead.is_empty() {
        let runs = runs::find(graph, &log);
        let copies = Vec::from_iter(&dead & &uncopied);
        run_again(setting, &runs, makers.chain(unlisted::writers(&runs, &copies)))?;
    }

    let kept = Kept::copy(build_dir, &dead & &doubtful)?;
    let dead = Vec::from_iter(dead);
    let is_compiled = |path: &&PathBuf| {
        path.is_symlink()
            || rocsift_sys::head(path, 4).is_ok_and(|start| start == b"\x7fELF" || start == b"!<ar")
    };
    let others = dead
        .iter()
        .filter(|path| !is_compiled(path) || uncopied.contains(*path))
        .cloned()
        .collect();
    retire(setting, &dead, "today's build does not make")?;
    kept.release("old outputs had to go", |_| false, setting.observer);
    Ok(others)
}

/// Retires what was built only for the needs that steps have `dropped`.
pub fn retire_unwanted(
    setting: &Setting<'_>,
    graph: &BuildGraph,
    files: &[PathBuf],
    dropped: &Dropped,
) -> Result<(), Error> {
    let outputs = graph.no_longer_wanted(&dropped.needs);
    let mut unwanted: Vec<PathBuf> = outputs.iter().map(|&it| graph.path(it).into()).collect();
    // Without its empty stamp, a download would run again and empty its folder.
    let has_content =
        |path: &Path| path.symlink_metadata().is_ok_and(|it| !it.is_dir() && it.len() > 0);
    let own = LazyCell::new(|| FxHashSet::from_iter(files));
    unwanted.retain(|path| has_content(path) && !own.contains(path));
    if unwanted.is_empty() {
        return Ok(());
    }
    let log = BuildLog::load(&graph.manifest().log_path(".ninja_log"))?;
    let runs = runs::find(graph, &log);
    let is_as_built = |path: &&PathBuf| {
        let run = graph.writer(path).and_then(|step| runs.get(&step));
        run.zip(Written::at(path)).is_some_and(|(run, now)| !run.span.is_before(now.time))
    };
    let edited = unwanted.iter().filter(|path| !path.is_symlink() && !is_as_built(path));
    let kept = Kept::copy(graph.build_dir(), edited.cloned().collect())?;
    // A program that found such a library must be linked again.
    let readers = outputs.iter().flat_map(|&output| graph.undeclared_readers(output));
    run_again(setting, &runs, readers)?;
    retire(setting, &unwanted, "only a dependency that is gone had built")?;
    kept.release("old outputs had to go", |_| false, setting.observer);
    Ok(())
}

/// Through the ledger, so that the build first keeps the user's files which a step may destroy.
fn run_again(
    setting: &Setting<'_>,
    runs: &Runs<'_>,
    steps: impl Iterator<Item = EdgeId>,
) -> Result<(), Error> {
    let mut ledger = Ledger::open(setting)?;
    steps.filter_map(|step| runs.get(&step)).for_each(|run| ledger.mark(run));
    ledger.save()
}

/// Whether a path leads through a link to a folder, which may be one of the sources.
pub(crate) fn is_behind_link(path: &Path) -> bool {
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.is_some_and(|real| path.parent() != Some(&real))
}

/// Moves files that the project's own build wrote to the private folder `retired`, and says so.
/// `why` completes the words "which ...".
pub fn retire(setting: &Setting<'_>, files: &[PathBuf], why: &str) -> Result<(), Error> {
    set_aside(setting, files).map(|()| announce(setting, files, why))
}

pub(crate) fn set_aside(setting: &Setting<'_>, files: &[PathBuf]) -> Result<(), Error> {
    files.iter().try_for_each(|file| {
        let place = keep::place_in(&setting.state.join(FOLDER), setting.tree.dir(), file);
        rocsift_sys::set_aside(file, &place).map_err(Error::io(file))
    })
}

pub(crate) fn announce(setting: &Setting<'_>, files: &[PathBuf], why: &str) {
    if let Some(files) = keep::in_words(files) {
        let folder = setting.state.join(FOLDER);
        let warning = format!("moved {files}, which {why}, to {}", folder.display());
        setting.observer.take(Event::Warning(&warning));
    }
}
