//! Ties that a project never declares, and that hold only because `ninja` builds everything.

use std::path::Path;
use std::time::{Duration, SystemTime};

use petgraph::graph::NodeIndex;
use rocsift_ninja::BuildLog;
use rocsift_sys::modified;
use rustc_hash::FxHashSet;

use crate::model::graph::{BuildGraph, Feed, StepKind};
use crate::model::manifest::log_path;
use crate::model::manifest::members;

/// File times come from a coarser clock than Ninja's log.
const CLOCK_SLACK: Duration = Duration::from_millis(10);

impl BuildGraph {
    pub(crate) fn add_implied_ties(&mut self) {
        let mut ties = self.written_in_passing();
        ties.sort_unstable();
        ties.dedup();
        for (file, step) in ties {
            if !self.wiring.fed(step).any(|output| output == file) {
                self.wiring.graph.add_edge(file, step, Feed::Implied);
            }
        }
    }

    /// For each unit that includes a header of unknown origin, the generators that it waits for:
    /// one of them may write that header without declaring it.
    fn written_in_passing(&self) -> Vec<(NodeIndex, NodeIndex)> {
        let mut units = self.scan.units_missing_a_header();
        let is_stray =
            |path: &&Path| path.starts_with(&self.build_dir) && self.output(path).is_none();
        let strays = self.scan.all_files().filter(is_stray);
        let runs = self.generator_runs();
        for path in strays.filter(|_| !runs.is_empty()) {
            let time = modified(path).unwrap_or(SystemTime::UNIX_EPOCH);
            if runs.iter().any(|run| run.contains(&time)) {
                units.extend(self.scan.readers(path, &|_| true));
            }
        }
        let steps: FxHashSet<_> = units.into_iter().map(|unit| self.unit_steps[unit]).collect();
        let awaited = |step| {
            let edge = self.wiring.step(step).map(|(edge, _)| self.manifest.edge(edge));
            let nodes = edge.into_iter().flat_map(|edge| edge.order_only_inputs());
            let files = nodes
                .flat_map(|&node| members(&self.manifest, vec![node]))
                .filter_map(|node| self.file_of(node));
            files.filter(|file| self.is_generated(file.0)).map(move |file| (file.0, step))
        };
        steps.into_iter().flat_map(awaited).collect()
    }

    /// When generators last ran. The log has each run's start or its end, by Ninja's version.
    fn generator_runs(&self) -> Vec<std::ops::Range<SystemTime>> {
        let log = BuildLog::load(&log_path(&self.manifest, &self.build_dir, ".ninja_log"))
            .unwrap_or_default();
        let generators = self.wiring.steps().filter_map(|step| self.wiring.step(step));
        let generators = generators.filter(|(_, kind)| *kind == StepKind::Generate);
        let runs = generators.filter_map(|(edge, _)| {
            let entry = log.get(self.manifest.path(self.manifest.edge(edge).outputs()[0]))?;
            let length =
                Duration::from_millis(entry.end_ms.saturating_sub(entry.start_ms)) + CLOCK_SLACK;
            let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(entry.mtime.try_into().ok()?);
            Some(time.checked_sub(length)?..time.checked_add(length)?)
        });
        runs.collect()
    }
}
