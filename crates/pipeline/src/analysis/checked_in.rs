//! The checked-in files that a target outside the default build writes, such as a test's expected
//! output. Building that for the test would make it pass whatever it finds.

use std::path::PathBuf;

use rocsift_depgraph::BuildGraph;
use rustc_hash::FxHashSet;

use crate::Error;
use crate::project::Project;

pub(super) fn targets(
    project: &Project<'_>,
    graph: Option<&BuildGraph>,
) -> Result<Vec<String>, Error> {
    let Some((graph, repository)) = graph.zip(project.repository.as_ref()) else {
        return Ok(Vec::new());
    };
    let is_apart = !project.root.starts_with(graph.build_dir());
    let mut outputs = graph.outputs_in(project.top()).to_vec();
    outputs.retain(|&it| {
        !(graph.is_built_by_default(it)
            || is_apart && graph.path(it).starts_with(graph.build_dir()))
            && graph.path(it).exists()
    });
    let tracked = if outputs.is_empty() { Vec::new() } else { repository.files()? };
    let tracked: FxHashSet<_> = tracked.iter().map(PathBuf::as_path).collect();
    let targets = outputs.into_iter().filter(|&it| tracked.contains(graph.path(it)));
    Ok(targets.filter_map(|it| Some(graph.target(it)?.to_string_lossy().into_owned())).collect())
}
