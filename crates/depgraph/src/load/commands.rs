//! Keeps what the steps' commands name beyond the files of the graph.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocsift_inventory::is_within;
use rocsift_ninja::EdgeId;

use super::step::Step;
use crate::model::commands::Commands;
use crate::model::graph::{StepKind, Wiring};

/// `in_default` is by edge.
pub(super) fn gather(
    steps: &[Step],
    wiring: &Wiring,
    in_default: &[bool],
    root: &Path,
    build_dir: &Path,
) -> Commands {
    let own = [root, build_dir];
    let outside =
        steps.par_iter().filter(|it| it.kind != StepKind::Compile).flat_map_iter(|step| {
            let named = &step.named;
            let sought =
                named.library_path.iter().filter(|it| !own.iter().any(|own| is_within(it, own)));
            let sought =
                sought.flat_map(|folder| named.libraries.iter().map(|name| folder.join(name)));
            let read = named.read.iter().filter(|path| !own.iter().any(|own| is_within(path, own)));
            read.cloned().chain(sought).map(|path| (step.edge, path))
        });
    let copies = steps.iter().flat_map(|step| step.named.copied.iter().cloned()).collect();
    let mut commands = Commands { copies, outside: outside.collect(), ..Commands::default() };
    let defaults = steps.iter().filter(|step| in_default[step.edge.index()]);
    for (edge, path) in defaults.flat_map(|step| filled_folders(step, wiring, build_dir)) {
        let name = path.file_name().unwrap_or_default().to_owned();
        commands.filled.entry(name).or_default().push((edge, path));
    }
    commands
}

/// What may be a folder in the build tree that a generator with only a stamp is given. Those of
/// CMake, in which commands run, and of inner builds are left out.
fn filled_folders(step: &Step, wiring: &Wiring, build_dir: &Path) -> Vec<(EdgeId, PathBuf)> {
    let vertex = wiring.by_edge[step.edge.index()].filter(|_| step.kind == StepKind::Generate);
    if vertex.is_none_or(|vertex| wiring.products(vertex).next().is_some()) {
        return Vec::new();
    }
    let may_be_filled = |path: &&PathBuf| {
        is_within(path, build_dir)
            && wiring.find(path).is_none_or(|file| wiring.role(file).is_none())
            && !path.join("CMakeFiles").exists()
    };
    step.named.read.iter().filter(may_be_filled).map(|path| (step.edge, path.clone())).collect()
}
