//! Builds in a CMake tree for Make, through `cmake --build`, by the graph of its twin for Ninja.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rocsift_baseline::MakeTree;
use rocsift_depgraph::{BuildGraph, FileId};
use rocsift_ninja::EdgeId;
use rocsift_runner::{Cancel, End, Launch, Log};
use rocsift_sys::{last_change, modified};

use crate::keep::{Kept, risk};
use crate::{Error, Event, Observer, Sources};

/// Make builds the targets that it is given one after the other, so many are slower than `all`.
const MOST_NAMED: usize = 8;
const ALL: &str = "all";

/// The builds of one run in a tree for Make.
pub struct Make<'a> {
    tree: &'a MakeTree,
    launch: Launch,
    cancel: &'a Cancel,
    observer: &'a dyn Observer,
    kept: Kept,
    /// What they printed.
    pub log: Log,
}

/// A target that did not build.
pub struct FailedTarget {
    /// Its name.
    pub name: String,
    /// Those of the wanted outputs that it was to make.
    pub outputs: Vec<FileId>,
}

impl<'a> Make<'a> {
    /// Runs as many steps at once as there are cores, unless `jobs` says otherwise.
    pub fn new(
        tree: &'a MakeTree,
        jobs: Option<usize>,
        cancel: &'a Cancel,
        observer: &'a dyn Observer,
    ) -> Self {
        let jobs =
            jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, Into::into));
        let launch = Launch::new(tree.cmake()).dir(tree.dir()).args(["--build", ".", "--parallel"]);
        let launch = launch.arg(jobs.to_string()).env_remove("VERBOSE").env_remove("MAKEFLAGS");
        Self { tree, launch, cancel, observer, kept: Kept::default(), log: Log::default() }
    }

    /// Makes Make run each step again that is older than one of the `files` that it reads. Make does
    /// not know the headers that only device code includes, nor what a generator fails to declare.
    pub fn mark_stale(&mut self, graph: &BuildGraph, sources: &Sources<'_>) -> Result<(), Error> {
        let files = sources.files;
        let (manifest, own) = (graph.manifest(), BTreeSet::from_iter(files));
        // An output outside the tree has the same path in both.
        let built = |edge: EdgeId| {
            let outputs = manifest.edge(edge).outputs().iter().map(|&node| manifest.path(node));
            let paths = outputs.map(|path| {
                self.tree.dir().join(path.strip_prefix(graph.build_dir()).unwrap_or(path))
            });
            let paths = paths.filter(|path| path.is_file() && !path.is_symlink());
            paths.filter_map(|path| Some((modified(&path)?, path)))
        };
        let Some((oldest, _)) = graph.steps().flat_map(|edge| built(edge.id())).min() else {
            return Ok(());
        };
        let newer =
            files.iter().map(PathBuf::as_path).filter(|file| last_change(file) > Some(oldest));
        let newer: Vec<_> = newer.collect();
        let (mut stale, mut forced) = (Vec::new(), Vec::new());
        for (file, edges) in newer.iter().zip((sources.readers)(graph, &newer)) {
            for edge in edges {
                let step = manifest.edge(edge);
                let mut inputs = step.explicit_inputs().iter().chain(step.implicit_inputs());
                let make_knows =
                    !graph.is_generator(edge) || inputs.any(|&node| manifest.path(node) == *file);
                let older = built(edge)
                    .filter(|(time, path)| last_change(file) > Some(*time) && path != file);
                for (time, path) in older {
                    forced.extend((!make_knows || modified(file) <= Some(time)).then_some(step));
                    stale.push((path, !step.explicit_inputs().is_empty()));
                }
            }
        }
        let may_run = graph.edges_after(forced.into_iter());
        if graph.steps().any(|step| may_run[step.id().index()] && graph.is_generator(step.id())) {
            let is_made = |file: &Path| {
                let name = file.strip_prefix(self.tree.dir()).unwrap_or(file);
                graph.writer(&graph.build_dir().join(name)).is_some()
            };
            let at_risk = risk::far_files(self.tree.dir(), sources, is_made);
            self.kept = Kept::copy(self.tree.dir(), at_risk.into_iter().collect())?;
        }
        for (path, has_inputs) in BTreeSet::from_iter(stale) {
            let marked = match has_inputs || own.contains(&path) {
                true => backdate(&path),
                false => set_aside(graph, &path),
            };
            marked.map_err(Error::io(&path))?;
        }
        Ok(())
    }

    /// Builds the targets behind some outputs of the twin, as far as they can be built.
    pub fn build(
        &mut self,
        graph: &BuildGraph,
        wanted: &[FileId],
    ) -> Result<Vec<FailedTarget>, Error> {
        let failed = self.build_targets(graph, wanted);
        std::mem::take(&mut self.kept).release(crate::keep::FORCED, |_| false, self.observer);
        failed
    }

    fn build_targets(
        &mut self,
        graph: &BuildGraph,
        wanted: &[FileId],
    ) -> Result<Vec<FailedTarget>, Error> {
        let targets = self.targets_for(graph, wanted);
        let is_default =
            |outputs: &[FileId]| outputs.iter().all(|&it| graph.is_built_by_default(it));
        let takes_all = targets.len() > MOST_NAMED;
        let named = targets.iter().filter(|(_, outputs)| !(takes_all && is_default(outputs)));
        let names: Vec<_> =
            takes_all.then_some(ALL).into_iter().chain(named.map(|it| &*it.0)).collect();
        if names.is_empty() || self.call(&names)? {
            return Ok(Vec::new());
        }
        // What has built is not built again, so this costs little more than the failures.
        let mut failed = Vec::new();
        for (name, outputs) in targets {
            if !self.call(&[&name])? {
                failed.push(FailedTarget { name, outputs });
            }
        }
        Ok(failed)
    }

    /// Builds the default target, and tells whether it built.
    pub fn build_all(&mut self) -> Result<bool, Error> {
        self.call(&[ALL])
    }

    /// The CMake targets that make the wanted outputs and nothing else, and `all` for the rest.
    fn targets_for(&self, graph: &BuildGraph, wanted: &[FileId]) -> Vec<(String, Vec<FileId>)> {
        let (is_needed, mut rest) =
            (graph.edges_needed(wanted), BTreeSet::from_iter(wanted.iter().copied()));
        let is_needed = |output: &FileId| {
            graph.writer(graph.path(*output)).is_some_and(|it| is_needed[it.index()])
        };
        let mut targets = Vec::new();
        for name in self.tree.targets() {
            let mut outputs = graph.outputs_of_target(name.as_ref()).unwrap_or_default();
            if outputs.iter().all(is_needed) {
                outputs.retain(|output| wanted.contains(output));
                rest.retain(|output| !outputs.contains(output));
                targets.extend((!outputs.is_empty()).then_some((name, outputs)));
            }
        }
        // An output that a named target needs is built with it.
        let named: Vec<_> = targets.iter().flat_map(|(_, outputs)| outputs.clone()).collect();
        let is_covered = graph.edges_needed(&named);
        let is_left = |output: &FileId| {
            graph.writer(graph.path(*output)).is_some_and(|it| !is_covered[it.index()])
        };
        if rest.iter().any(is_left) {
            targets.push((ALL.into(), rest.into_iter().collect()));
        }
        targets
    }

    fn call(&mut self, targets: &[&str]) -> Result<bool, Error> {
        let launch = self.launch.clone().arg("--target").args(targets).args(["--", "-k"]);
        let mut log = Log::default();
        let end = launch.start(self.cancel)?.wait(None, &mut log)?;
        self.log.push(log.to_bytes());
        match end {
            End::Cancelled => Err(rocsift_runner::Error::Cancelled.into()),
            End::Exited(0) => Ok(true),
            _ => {
                log.ending().lines().for_each(|line| self.observer.take(Event::Output(line)));
                Ok(false)
            }
        }
    }
}

/// Make takes the file for older than all that it is made from.
fn backdate(path: &Path) -> std::io::Result<()> {
    File::open(path)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))
}

/// Make runs a rule with no prerequisite only if its output is missing.
fn set_aside(graph: &BuildGraph, path: &Path) -> std::io::Result<()> {
    let place =
        graph.build_dir().with_file_name("retired").join(path.strip_prefix("/").unwrap_or(path));
    rocsift_sys::set_aside(path, &place)
}
