//! Builds outputs, with each step that Ninja wrongly takes for fresh.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rocsift_depgraph::{BuildGraph, FileId};
use rocsift_ninja::{BuildLog, EdgeId};
use rocsift_runner::Log;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::keep::Kept;
use crate::keep::risk::AtRisk;
use crate::ledger::runs::{self, Runs};
use crate::ledger::{Ledger, Since};
use crate::ninja::{Built, Ninja};
use crate::{Error, Setting, keep, retire, unlisted};

/// How often one step is run again because the build itself changed what it reads.
const MOST_REPEATS: usize = 3;
/// Tracing a failure walks the whole graph, so further ones share the first one's message.
const MOST_TRACED_FAILURES: usize = 20;

/// For each of some files, the steps that may read it.
type Readers<'a> = &'a dyn Fn(&BuildGraph, &[&Path]) -> Vec<Vec<EdgeId>>;

/// What the caller knows of the project's files.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// The tracked files, and the new ones.
    pub files: &'a [PathBuf],
    /// Those of them that git could not bring back as they are.
    pub uncommitted: &'a [PathBuf],
    /// Files that the project once had. Their absence matters to a step that looks for them.
    pub gone: &'a [PathBuf],
    /// Changed files that nothing is known to read.
    pub unexplained: &'a [PathBuf],
    /// For each of some files, the steps that may read it.
    pub readers: Readers<'a>,
    /// How the graph was made. It is made again after a build, when generated files can be read.
    pub graph_options: &'a rocsift_depgraph::Options,
}

/// A step that failed, or a source that is missing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Failure {
    /// Its name in the manifest.
    pub target: PathBuf,
    /// What went wrong, in words that include that name.
    pub message: String,
}

/// Builds in any number of rounds, and remembers what could not be built.
pub struct Builder<'a> {
    setting: Setting<'a>,
    attempted: FxHashSet<FileId>,
    blocked: FxHashMap<FileId, String>,
    failures: BTreeSet<Failure>,
    log: Log,
    has_worked: bool,
}

impl<'a> Builder<'a> {
    /// A builder that has built nothing yet. The caller keeps other runs out of the tree.
    pub fn new(setting: Setting<'a>) -> Self {
        let (attempted, blocked, failures, log, has_worked) = Default::default();
        Self { setting, attempted, blocked, failures, log, has_worked }
    }

    /// Builds those of `needed` that no earlier round has, and tells whether there were any.
    /// `used` also holds what tests build by themselves, which Ninja must not take for fresh.
    pub fn build(
        &mut self,
        graph: &BuildGraph,
        sources: &Sources<'_>,
        needed: &[FileId],
        used: &[FileId],
    ) -> Result<bool, Error> {
        let is_new = |output: &FileId| !self.attempted.contains(output);
        let [needed, used] =
            [needed, used].map(|all| Vec::from_iter(all.iter().copied().filter(is_new)));
        if needed.is_empty() && used.is_empty() {
            return Ok(false);
        }
        self.attempted.extend(&needed);
        let targets = BTreeSet::from_iter(needed.iter().filter_map(|&output| graph.target(output)));
        let targets = Vec::from_iter(targets);
        let in_use = graph.edges_needed(&[needed, used].concat());
        let built = self.build_until_fresh(graph, sources, &targets, &in_use)?;
        self.note_failures(graph, built);
        Ok(!targets.is_empty())
    }

    /// Each output that cannot be made, with the failure that is to blame.
    pub fn blocked(&self) -> &FxHashMap<FileId, String> {
        &self.blocked
    }

    /// All that failed so far.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.failures.iter()
    }

    /// Whether any step has run.
    pub fn has_worked(&self) -> bool {
        self.has_worked
    }

    /// What Ninja printed.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// A step may read what another makes without Ninja's knowledge, and so run too early.
    fn build_until_fresh(
        &mut self,
        graph: &BuildGraph,
        sources: &Sources<'_>,
        targets: &[&Path],
        in_use: &[bool],
    ) -> Result<Built, Error> {
        let (ninja, mut ledger) = (Ninja::new(self.setting)?, Ledger::open(&self.setting)?);
        let log_path = graph.manifest().log_path(".ninja_log");
        let mut runs = runs::find(graph, &BuildLog::load(&log_path)?);
        ledger.look(graph, &runs, sources, Since::Anyone);

        let (mut repeats, mut last) = (BTreeMap::<_, usize>::new(), None);
        loop {
            let mut due: Runs<'_> = runs
                .iter()
                .filter(|(edge, run)| in_use[edge.index()] && ledger.is_stale(run))
                .map(|(&edge, run)| (edge, run.clone()))
                .collect();
            // One that changes what it reads, each time anew, is as fresh as it can be.
            due.retain(|&edge, run| {
                let count = *repeats.entry(edge).and_modify(|count| *count += 1).or_default();
                if count > MOST_REPEATS {
                    ledger.unmark(run);
                }
                count <= MOST_REPEATS
            });
            let (mut unlisted, writers) = unlisted::find(graph, &runs, &due);
            unlisted.retain(|file| last.is_none() && !sources.files.contains(file));
            for edge in writers.into_iter().filter(|_| !unlisted.is_empty()) {
                ledger.mark(&runs[&edge]);
                due.extend(in_use[edge.index()].then(|| (edge, runs[&edge].clone())));
            }
            ledger.save()?;
            if let Some(built) = last.take().filter(|_| due.is_empty()) {
                return Ok(built);
            }
            let at_risk = AtRisk::find(&self.setting, graph, sources, &runs, &due, in_use);
            let kept = Kept::copy(graph.build_dir(), at_risk.files())?;
            forget(&log_path, graph, due.keys().copied())?;
            retire::set_aside(&self.setting, &unlisted)?;
            let mut built = ninja.build(graph, targets);
            unlisted.retain(|file| !file.exists());
            if built.is_ok() && unlisted::configure_again(&self.setting, &mut unlisted)? {
                built = ninja.build(graph, targets).map(|it| Built { did_work: true, ..it });
            }
            retire::announce(&self.setting, &unlisted, "its generator has not written again");
            let log = BuildLog::load(&log_path)?;
            kept.release(
                keep::FORCED,
                |file| at_risk.is_pending(file, &log),
                self.setting.observer,
            );
            let built = built?;
            self.log.push(built.log.to_bytes());
            self.has_worked |= built.did_work;
            if !built.did_work && due.is_empty() {
                return Ok(built);
            }
            // A step that fails may have written its output, and its last success is still logged.
            let manifest = graph.manifest();
            let failed =
                built.failed_steps.iter().filter_map(|it| manifest.producer(manifest.node(it)?));
            forget(&log_path, graph, failed.map(|edge| edge.id()))?;

            let log = BuildLog::load(&log_path)?;
            let manifest = self.setting.tree.load(self.setting.configuration)?;
            let now = BuildGraph::new(manifest, sources.graph_options)?;
            ledger.look(&now, &runs::find(&now, &log), sources, Since::OwnBuild);
            (runs, last) = (runs::find(graph, &log), Some(built));
            for (module, users) in
                graph.modules_missing_in(&now).into_iter().filter(|it| it.0.exists())
            {
                retire::retire(&self.setting, &[module], "no source defines any more")?;
                users.iter().filter_map(|edge| runs.get(edge)).for_each(|run| ledger.mark(run));
            }
        }
    }

    fn note_failures(&mut self, graph: &BuildGraph, built: Built) {
        let Some(first) = built.failure else { return };
        let message = |target: &PathBuf| match built.failed_steps.contains(target) {
            true => format!("{} failed to build", target.display()),
            false => first.clone(),
        };
        let failures =
            built.failed.iter().map(|it| Failure { target: it.clone(), message: message(it) });
        let failures: Vec<_> = failures.collect();
        let mut block = |targets: &[&Path], message: &String| {
            for output in graph.blocked_by(targets) {
                self.blocked.entry(output).or_insert_with(|| message.clone());
            }
        };
        for failure in failures.iter().take(MOST_TRACED_FAILURES) {
            block(&[&failure.target], &failure.message);
        }
        if failures.len() > MOST_TRACED_FAILURES {
            block(&Vec::from_iter(built.failed.iter().map(PathBuf::as_path)), &first);
        }
        self.failures.extend(failures);
    }
}

/// Takes steps out of Ninja's log, which makes them dirty.
fn forget(
    log: &Path,
    graph: &BuildGraph,
    steps: impl Iterator<Item = EdgeId>,
) -> Result<(), Error> {
    let manifest = graph.manifest();
    let outputs = steps.flat_map(|edge| manifest.edge(edge).outputs());
    let outputs: FxHashSet<_> = outputs.map(|&node| manifest.path(node)).collect();
    if outputs.is_empty() || !log.exists() {
        return Ok(());
    }
    let text = rocsift_sys::read(log).map_err(Error::io(log))?;
    let text = BuildLog::without(&text, |output| outputs.contains(output));
    rocsift_sys::replace(log, |out| out.write_all(&text)).map_err(Error::io(log))
}
