//! The headers, sources and data that a generator wrote without declaring them. They go before it runs
//! again, since it may not write them any more.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rocsift_depgraph::BuildGraph;
use rocsift_ninja::EdgeId;

use crate::ledger::files_in;
use crate::ledger::runs::{Runs, Spans};

/// Those of the `due` generators, and every generator that may have written one. Ninja's log tells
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
    let filled =
        graph.filled_folders().filter(|(edge, folder)| due.contains_key(edge) && folder.is_dir());
    let inside = inside.map(PathBuf::from).chain(filled.flat_map(|(_, folder)| files_in(folder)));
    let unlisted = inside.filter(|file| file.ancestors().all(|it| graph.writer(it).is_none()));
    let files = Vec::from_iter(BTreeSet::from_iter(unlisted.filter(|file| spans.wrote(file))));
    let writers = runs.iter().filter(|&(&edge, run)| {
        let span = Spans::of([run.span].into_iter());
        graph.is_generator(edge) && files.iter().any(|file| span.wrote(file))
    });
    let writers = writers.map(|(&edge, _)| edge).collect();
    (files, writers)
}
