//! Small questions to the manifest and to Ninja's logs.

use std::path::{Path, PathBuf};

use rocsift_inventory::absolute;
use rocsift_ninja::{Depfile, DepsLog, Edge, Manifest, NodeId};
use rustc_hash::FxHashSet;

pub(crate) fn inputs(edge: Edge<'_>) -> impl Iterator<Item = &NodeId> {
    edge.explicit_inputs().iter().chain(edge.implicit_inputs()).chain(edge.order_only_inputs())
}

/// The real files that nodes stand for: themselves, or what lies behind a phony target.
pub(crate) fn members(manifest: &Manifest, mut stack: Vec<NodeId>) -> Vec<NodeId> {
    let (mut members, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(node) = stack.pop() {
        match manifest.producer(node) {
            Some(edge) if edge.is_phony() && inputs(edge).next().is_some() => {
                stack.extend(inputs(edge).filter(|&&input| seen.insert(input)));
            }
            _ => members.push(node),
        }
    }
    members
}

/// By edge: whether Ninja needs it to make these nodes.
pub fn edges_behind(manifest: &Manifest, nodes: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
    let mut needed = vec![false; manifest.edge_count()];
    let mut stack: Vec<_> = nodes.into_iter().collect();
    while let Some(node) = stack.pop() {
        if let Some(edge) = manifest.producer(node)
            && !std::mem::replace(&mut needed[edge.id().index()], true)
        {
            stack.extend(inputs(edge).chain(edge.validations()));
        }
    }
    needed
}

/// Where Ninja keeps one of its logs.
pub(crate) fn log_path(manifest: &Manifest, build_dir: &Path, name: &str) -> PathBuf {
    build_dir.join(manifest.variable("builddir").unwrap_or_default()).join(name)
}

/// What the log or the depfile lists for an output, fresh or not.
pub(crate) fn recorded(
    log: Option<&DepsLog>,
    build_dir: &Path,
    output: &Path,
    depfile: Option<PathBuf>,
) -> Vec<PathBuf> {
    let logged = log.and_then(|log| log.get(output));
    let paths = logged.map(|deps| deps.paths().map(Path::to_owned).collect()).or_else(|| {
        let text = rocsift_sys::read(&build_dir.join(depfile?)).ok()?;
        Some(Depfile::parse(&text).ok()?.prerequisites)
    });
    paths.unwrap_or_default().iter().map(|path| absolute(build_dir, path)).collect()
}
