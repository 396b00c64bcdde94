//! The machine and the build, as far as a record belongs to them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocsift_baseline::BuildTree;
use rocsift_depgraph::BuildGraph;
use rocsift_gpu_detect::Gpu;
use rocsift_inventory::absolute;
use rocsift_ninja::{DepsLog, Manifest};
use rocsift_records::{Digest, Environment, Root, Roots, Setting};
use rocsift_selector::Hardware;
use rustc_hash::FxHashSet;

use crate::lanes::NamedLane;
use crate::project::Project;

/// This job's setting. Its toolchain is known only after the build.
pub(super) fn here(
    project: &Project<'_>,
    graph: Option<&BuildGraph>,
    lane: &NamedLane,
    roots: &Roots,
) -> Setting {
    let hardware: BTreeSet<_> = match &lane.lane.hardware {
        Hardware::Probed(gpus) => gpus.iter().map(describe).collect(),
        _ => lane.targets().iter().map(|target| format!("{target} (not probed)")).collect(),
    };
    let ignored = &project.config.keys.records_ignore_env;
    let options = options(project).into_iter().flat_map(|(name, value)| [name, value]);
    let words = options.chain(project.configuration().ok().flatten());
    Setting {
        hardware: Vec::from_iter(hardware).join(" and "),
        gpus: if let Hardware::Probed(gpus) = &lane.lane.hardware { gpus.len() } else { 0 },
        environment: Environment::new(std::env::vars_os(), ignored, roots),
        configuration: Digest::of(words.map(|word| roots.relocate(word.as_bytes()).into_owned())),
        commands: graph.map(|graph| commands(graph.manifest(), roots)),
        ..Setting::default()
    }
}

/// The graph for a run that has no other use for one, if its tree is where it was configured.
pub(super) fn graph(project: &Project<'_>) -> Option<BuildGraph> {
    let tree = BuildTree::open(project.build_dir.as_deref()?).ok()?;
    tree.check_in_place().ok()?;
    let file = tree.manifest_file(project.configuration().ok()?.as_deref()).ok()?;
    BuildGraph::new(Manifest::load(tree.dir(), &file).ok()?, &project.graph_options()).ok()
}

/// The configure step puts into them what it has found in the environment and on the machine.
fn commands(manifest: &Manifest, roots: &Roots) -> Digest {
    let steps = manifest.edges().filter(|step| !step.is_phony());
    let commands = steps.filter_map(|step| step.command().ok());
    Digest::of(commands.map(|it| roots.relocate(it.as_encoded_bytes()).into_owned()))
}

fn describe(gpu: &Gpu) -> String {
    let driver = gpu.driver_version.as_ref().map(|version| format!(", driver {version}"));
    let (target, driver) = (gpu.target(), driver.unwrap_or_default());
    format!("{target} ({}, {} compute units{driver})", gpu.name, gpu.compute_units)
}

fn options(project: &Project<'_>) -> Vec<(String, String)> {
    project.build_dir.as_deref().map(rocsift_baseline::cached_options).unwrap_or_default()
}

/// The compilers, and the libraries, tools and headers that the build takes from outside the project
/// or that are fetched into it.
pub(super) fn toolchain(
    project: &Project<'_>,
    graph: Option<&BuildGraph>,
    roots: &Roots,
    supplied: &FxHashSet<PathBuf>,
) -> Vec<PathBuf> {
    let compilers = options(project).into_iter().filter(|(name, _)| name.ends_with("_COMPILER"));
    let mut paths: Vec<PathBuf> = compilers.map(|(_, path)| path.into()).collect();
    let Some(graph) = graph else { return outside(paths, roots) };
    let manifest = graph.manifest();
    let sources = manifest.nodes().filter(|&node| manifest.producer(node).is_none());
    let sources = sources.map(|node| manifest.path(node)).filter(|path| path.is_absolute());
    paths.extend(sources.map(Into::into));
    let named = graph.outside_paths().map(|(_, path)| path).chain(graph.included_files());
    let started = graph.compilers().flat_map(|(_, it)| &it.files).map(PathBuf::as_path);
    let named = BTreeSet::from_iter(named.chain(started).chain(graph.outside_headers()));
    let is_fetched = |path: &&&Path| {
        let is_apart = match roots.place(path).root {
            Root::Machine => false,
            Root::Build => path.iter().any(|part| part.as_encoded_bytes().ends_with(b"-src")),
            _ => project.repository.is_some() && !supplied.contains(**path),
        };
        is_apart && graph.writer(path).is_none() && path.is_file()
    };
    let fetched = Vec::from_iter(named.iter().filter(is_fetched).map(PathBuf::from));
    paths.extend(named.into_iter().filter(|it| it.is_file()).map(Into::into));
    [outside(paths, roots), fetched].concat()
}

/// The headers from outside the project that the build has read.
pub(super) fn headers(project: &Project<'_>, roots: &Roots) -> Vec<PathBuf> {
    let Some(tree) = &project.build_dir else { return Vec::new() };
    let Ok(log) = DepsLog::load(&tree.join(".ninja_deps")) else { return Vec::new() };
    outside((0..log.path_count() as u32).map(|id| absolute(tree, log.path(id))).collect(), roots)
}

/// A link may be turned elsewhere, and so may its target be replaced, so both count.
fn outside(mut paths: Vec<PathBuf>, roots: &Roots) -> Vec<PathBuf> {
    let is_outside = |path: &PathBuf| path.is_absolute() && roots.place(path).root == Root::Machine;
    paths.retain(is_outside);
    let both = |path: PathBuf| {
        let real = path.canonicalize().ok().filter(is_outside)?;
        Some([path, real])
    };
    paths.into_iter().filter_map(both).flatten().collect()
}
