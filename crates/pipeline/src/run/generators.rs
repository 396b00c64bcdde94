//! Makes the generated sources that a plan would make anyway, so that it can be made narrower.

use std::path::Path;

use rocsift_depgraph::FileId;

use super::building::Building;
use super::bytecode;
use super::refresh::Refreshed;
use crate::analysis::Analysis;
use crate::project::Project;
use crate::{Error, Plan, RunOptions};

/// The missing sources that the plan builds, that need no compiler, and for want of which more may
/// be selected than the change affects.
pub(super) fn due(analysis: &Analysis<'_>, plan: &Plan) -> Vec<FileId> {
    let waits =
        plan.widened.is_empty() && analysis.trace.iter().any(|it| it.waits_for_generators());
    let Some(graph) = analysis.graph.filter(|_| waits) else { return Vec::new() };
    let outputs = |target: &Path| graph.outputs_of_target(target).unwrap_or_default();
    let planned =
        plan.targets.iter().chain(&plan.other_targets).flat_map(|it| outputs(it.as_ref()));
    let made = graph.made_for(&planned.collect::<Vec<_>>());
    let cheap = graph.cheap_generators().into_iter().flat_map(outputs);
    cheap.filter(|source| made.contains(source)).collect()
}

/// Makes them, and reads the tree again. One that fails stays missing, so the build reports it.
pub(super) fn run(
    project: &Project<'_>,
    (options, out): (&RunOptions, &Path),
    tree: Refreshed,
    plan: &Plan,
    sources: &[FileId],
) -> Result<Refreshed, Error> {
    project.stage("Running the generators that need no compiler");
    let mut building = Building::new(project, options, Some(&tree), plan);
    match building.outputs(sources, &[]) {
        // The build proper notes the signal, and accounts for the tests.
        Err(_) if project.request.cancel.signal().is_some() => return Ok(tree),
        other => _ = other?,
    }
    building.finish(out)?;
    bytecode::retire(project)?;
    tree.reload(project)
}
