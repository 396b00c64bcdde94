//! The headers, sources and data that a generator wrote without declaring them. They go before it runs
//! again, since it may not write them any more.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocsift_change::Repository;
use rocsift_depgraph::BuildGraph;
use rocsift_ninja::EdgeId;

use crate::ledger::files_in;
use crate::ledger::runs::{Runs, Spans};
use crate::retire::is_behind_link;
use crate::{Error, ForcedConfigure, Setting};

/// Those of the `due` generators, and every step that may have written one. Ninja's log tells
/// only when each ran.
pub(crate) fn find(
    graph: &BuildGraph,
    runs: &Runs<'_>,
    due: &Runs<'_>,
) -> (Vec<PathBuf>, Vec<EdgeId>) {
    let generators = due.iter().filter(|&(&edge, _)| graph.is_generator(edge));
    let spans = Spans::of(generators.map(|(_, run)| run.span));
    if spans.is_empty() {
        return Default::default();
    }
    let inside = graph.included_files().filter(|file| file.starts_with(graph.build_dir()));
    let filled = graph.filled_folders().filter(|(edge, _)| due.contains_key(edge));
    let filled = filled.flat_map(|(_, folder)| own_part(folder, &spans));
    let unlisted = inside.map(PathBuf::from).filter(|file| spans.wrote(file)).chain(filled);
    let unlisted = unlisted.filter(|file| file.ancestors().all(|it| graph.writer(it).is_none()));
    let mut files = Vec::from_iter(BTreeSet::from_iter(unlisted.filter(|it| !is_behind_link(it))));
    files.dedup_by(|file, folder| file.starts_with(folder));
    let members: Vec<_> = files.iter().flat_map(|it| files_in(it)).collect();
    let writers = writers(graph, runs, &members).collect();
    (files, writers)
}

/// A step's start is an estimate, so the configure step may be what wrote the files that are still
/// `missing` after the build. Runs it, and tells whether that has taken any off the list.
pub(crate) fn configure_again(
    setting: &Setting<'_>,
    missing: &mut Vec<PathBuf>,
) -> Result<bool, Error> {
    let count = missing.len();
    if count > 0 && setting.tree.source_dir().is_some() {
        let repository = Repository::discover(setting.root).ok();
        let forced = ForcedConfigure {
            build_dir: setting.tree.dir(),
            repository: repository.as_ref(),
            since: None,
            observer: setting.observer,
        };
        forced.run(|| setting.tree.reconfigure(setting.configuration))??;
        missing.retain(|file| !file.exists());
    }
    Ok(missing.len() < count)
}

/// The steps that ran while one of these files was written, but for those that only compile.
pub(crate) fn writers<'a>(
    graph: &'a BuildGraph,
    runs: &'a Runs<'_>,
    files: &'a [PathBuf],
) -> impl Iterator<Item = EdgeId> {
    let writers = runs.iter().filter(|&(&edge, run)| {
        let span = Spans::of([run.span].into_iter());
        !graph.is_compile(edge) && files.iter().any(|file| span.wrote(file))
    });
    writers.map(|(&edge, _)| edge)
}

/// What the steps of these `spans` put in a folder. One that they made goes whole or not at all,
/// since a script may take its being there to mean that it is filled.
fn own_part(folder: &Path, spans: &Spans) -> Vec<PathBuf> {
    let found = folder.symlink_metadata().ok().filter(|it| it.is_dir());
    let Some(made) = found.and_then(|it| it.created().ok()) else { return Vec::new() };
    let (own, others): (Vec<_>, Vec<_>) = files_in(folder).partition(|file| spans.wrote(file));
    match spans.hold(made) {
        true => Vec::from_iter(others.is_empty().then(|| folder.to_owned())),
        false => own,
    }
}
