//! Finds what an earlier build made and today's does not. A test that found such a plug-in or
//! helper would pass here, and fail on a fresh tree.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_baseline::Dropped;
use rocsift_depgraph::BuildGraph;
use rocsift_inventory::absolute;
use rocsift_ninja::{BuildLog, DepsLog, EdgeId, Entry, Manifest};
use rocsift_syntax::kinds::code_extensions;
use rustc_hash::FxHashSet;

use crate::keep::Kept;
use crate::ledger::runs::{self, Runs, Span, Spans, Written};
use crate::ledger::{Ledger, files_in};
use crate::nested::steps_naming;
use crate::retire::{is_behind_link, retire, set_aside};
use crate::{Error, Setting, unlisted};

/// A build tree, and the project's own files.
#[derive(Clone, Copy)]
struct Tree<'a> {
    setting: &'a Setting<'a>,
    graph: &'a BuildGraph,
    log: &'a BuildLog,
    files: &'a [PathBuf],
}

/// Outputs that must go.
#[derive(Default)]
struct Old {
    files: Vec<PathBuf>,
    /// Those that may hold the user's work.
    doubtful: BTreeSet<PathBuf>,
    /// The steps that must run again without them.
    steps: Vec<EdgeId>,
}

/// Retires the outputs that no step makes or needs any more, the copies of the files that are
/// `gone` and the `dropped` ones, unless they are among the project's `files`. Returns the paths
/// of those that the configure step may now be what writes.
pub fn retire_old_outputs(
    setting: &Setting<'_>,
    graph: &BuildGraph,
    files: &[PathBuf],
    gone: &[PathBuf],
    dropped: &Dropped,
) -> Result<Vec<PathBuf>, Error> {
    let log = &BuildLog::load(&graph.manifest().log_path(".ninja_log"))?;
    let (tree, mut ledger) = (Tree { setting, graph, log, files }, Ledger::open(setting)?);
    let uncopied = BTreeSet::from_iter(graph.no_longer_copied(&dropped.copies));
    let (unwanted, dead) = (unwanted(tree, &dropped.needs), dead(tree, &ledger, gone, &uncopied)?);
    let remade = remade(tree, &dropped.commands);
    let folders = unmade(graph, &dropped.folders);
    let is_compiled = |path: &&PathBuf| {
        path.is_symlink()
            || rocsift_sys::head(path, 4).is_ok_and(|start| start == b"\x7fELF" || start == b"!<ar")
    };
    let others = dead.files.iter().filter(|path| !is_compiled(path) || uncopied.contains(*path));
    let others = others.cloned().collect();

    // Through the ledger, so that the build first keeps the user's files which a step may destroy.
    let steps = [unwanted.steps, dead.steps, folders.steps].concat();
    if !steps.is_empty() {
        let runs = runs::find(graph, log);
        steps.iter().filter_map(|step| runs.get(step)).for_each(|run| ledger.mark(run));
        ledger.save()?;
    }
    outdate_includers(graph, &unwanted.files)?;
    let kept = Kept::copy(graph.build_dir(), &unwanted.doubtful | &dead.doubtful)?;
    retire(setting, &remade, "an earlier command made")?;
    set_aside(setting, &folders.files)?;
    retire(setting, &unwanted.files, "only a dependency that is gone had built")?;
    retire(setting, &dead.files, "today's build does not make")?;
    kept.release("old outputs had to go", |_| false, setting.observer);
    Ok(others)
}

/// What no step makes, unless someone has changed it.
fn dead(
    Tree { setting, graph, log, files }: Tree<'_>,
    ledger: &Ledger,
    gone: &[PathBuf],
    uncopied: &BTreeSet<PathBuf>,
) -> Result<Old, Error> {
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
    dead.extend(ledger.outputs().filter(is_unchanged).map(|(path, _)| path.into()));

    dead.retain(|path| has_content(path));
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
    let built = LazyCell::new(|| Spans::logged(log, build_dir));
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
    if dead.is_empty() {
        return Ok(Old::default());
    }
    // The step that made such a file may still write it, without saying so.
    let times = |entry: Entry| (entry.start_ms, entry.end_ms, entry.command_hash);
    let made = log.iter().filter(|(name, _)| dead.contains(&absolute(build_dir, name)));
    let made: FxHashSet<_> = made.map(|(_, entry)| times(entry)).collect();
    let makers = log.iter().filter(|(_, entry)| made.contains(&times(*entry)));
    let makers = makers.filter_map(|(name, _)| Some(manifest.producer(manifest.node(name)?)?.id()));
    let (runs, copies) = (runs::find(graph, log), Vec::from_iter(&dead & uncopied));
    let steps = makers.chain(unlisted::writers(graph, &runs, &copies)).collect();
    Ok(Old { doubtful: &dead & &doubtful, files: Vec::from_iter(dead), steps })
}

/// What was built only for these needs, which steps have dropped.
fn unwanted(Tree { graph, log, files, .. }: Tree<'_>, needs: &[PathBuf]) -> Old {
    let outputs = graph.no_longer_wanted(needs);
    let mut unwanted: Vec<PathBuf> = outputs.iter().map(|&it| graph.path(it).into()).collect();
    let own = LazyCell::new(|| FxHashSet::from_iter(files));
    unwanted.retain(|path| has_content(path) && !own.contains(path));
    if unwanted.is_empty() {
        return Old::default();
    }
    let runs = runs::find(graph, log);
    let edited =
        unwanted.iter().filter(|path| !path.is_symlink() && !is_as_built(graph, &runs, path));
    // A program that found such a library must be linked again.
    let readers = outputs.iter().flat_map(|&output| graph.undeclared_readers(output));
    Old { doubtful: edited.cloned().collect(), steps: readers.collect(), files: unwanted }
}

/// Those of these outputs that a generator wrote into the build tree, and nobody has edited. Its
/// new command may only add to them, as `ar` does, or leave their permissions as they are.
fn remade(Tree { graph, log, files, .. }: Tree<'_>, outputs: &[PathBuf]) -> Vec<PathBuf> {
    let (runs, own) =
        (LazyCell::new(|| runs::find(graph, log)), LazyCell::new(|| FxHashSet::from_iter(files)));
    let is_remade = |path: &&PathBuf| {
        graph.writer(path).is_some_and(|step| graph.is_generator(step))
            && path.starts_with(graph.build_dir())
            && has_content(path)
            && is_as_built(graph, &runs, path)
            && !own.contains(path)
            && !is_behind_link(path)
    };
    BTreeSet::from_iter(outputs.iter().filter(is_remade).cloned()).into_iter().collect()
}

/// Those of these folders of the build tree that are still empty.
fn unmade(graph: &BuildGraph, folders: &[PathBuf]) -> Old {
    let is_empty = |folder: &&PathBuf| {
        folder.starts_with(graph.build_dir())
            && !is_behind_link(folder)
            && folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
    };
    let files = Vec::from_iter(BTreeSet::from_iter(folders.iter().filter(is_empty).cloned()));
    let steps = files.iter().flat_map(|folder| steps_naming(graph, folder)).collect();
    Old { files, steps, ..Old::default() }
}

/// An empty file is a stamp, without which a download would run again and empty its folder. An
/// empty module or header is none.
fn has_content(path: &Path) -> bool {
    let is_code = code_extensions().any(|ending| path.extension().is_some_and(|it| it == ending));
    path.symlink_metadata().is_ok_and(|found| !found.is_dir() && (found.len() > 0 || is_code))
}

fn is_as_built(graph: &BuildGraph, runs: &Runs<'_>, path: &Path) -> bool {
    let run = graph.writer(path).and_then(|step| runs.get(&step));
    run.zip(Written::at(path)).is_some_and(|(run, now)| !run.span.is_before(now.time))
}

/// Ninja would make these headers again for each object that it has seen to include them. It
/// distrusts what it has seen once the object is newer.
fn outdate_includers(graph: &BuildGraph, headers: &[PathBuf]) -> Result<(), Error> {
    if headers.is_empty() {
        return Ok(());
    }
    let log = DepsLog::load(&graph.manifest().log_path(".ninja_deps")).unwrap_or_default();
    let is_header = |&id: &u32| headers.contains(&absolute(graph.build_dir(), log.path(id)));
    let ids: FxHashSet<_> = (0..log.path_count() as u32).filter(is_header).collect();
    let includers = log.iter().filter(|(_, deps)| deps.ids().iter().any(|id| ids.contains(id)));
    let objects = includers.map(|(object, _)| absolute(graph.build_dir(), object));
    objects.filter(|object| object.is_file()).try_for_each(|object| {
        let touched = File::open(&object).and_then(|file| file.set_modified(SystemTime::now()));
        touched.map_err(Error::io(&object))
    })
}
