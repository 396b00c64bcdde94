//! When each step last ran, from Ninja's log and the times of its outputs.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use rocsift_depgraph::BuildGraph;
use rocsift_inventory::absolute;
use rocsift_ninja::{BuildLog, Edge, EdgeId, Entry};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// File times come from a coarser clock than Ninja's durations.
const CLOCK_SLACK: Duration = Duration::from_millis(20);
/// Archives and some file systems round times down, by less than this.
const ROUNDING: Duration = Duration::from_secs(2);

/// The last successful run of each step that has one. Ninja runs the others in any case.
pub(crate) type Runs<'g> = FxHashMap<EdgeId, Run<'g>>;

#[derive(Clone)]
pub(crate) struct Run<'g> {
    /// The step's first output, as the manifest spells it.
    pub(crate) name: &'g Path,
    pub(crate) entry: Entry,
    pub(crate) span: Span,
    /// Those of its declared outputs that are regular files.
    pub(crate) outputs: Vec<(PathBuf, Written)>,
}

/// Tells one run of a step from another.
pub(crate) type RunId = (i64, u64, u64);

/// The time in which a step ran.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) start: SystemTime,
    pub(crate) end: SystemTime,
}

/// What a copy of a build tree keeps of an output, unlike its inode and its change time.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Written {
    pub(crate) time: SystemTime,
    size: u64,
}

pub(crate) fn find<'g>(graph: &'g BuildGraph, log: &BuildLog) -> Runs<'g> {
    let manifest = graph.manifest();
    let run = |edge: &Edge<'g>| {
        let name = manifest.path(edge.outputs()[0]);
        let entry = log.get(name)?;
        let paths = edge.outputs().iter().map(|&it| absolute(graph.build_dir(), manifest.path(it)));
        let outputs = paths.filter_map(|path| Written::at(&path).map(|written| (path, written)));
        let outputs: Vec<_> = outputs.collect();
        let span = Span::of(entry, outputs.iter().map(|(_, written)| written.time));
        Some((edge.id(), Run { name, entry, span, outputs }))
    };
    graph.steps().collect::<Vec<_>>().par_iter().filter_map(run).collect()
}

impl Run<'_> {
    pub(crate) fn id(&self) -> RunId {
        (self.entry.mtime, self.entry.start_ms, self.entry.end_ms)
    }

    pub(crate) fn certain_span(&self) -> Span {
        self.span.until(self.outputs.iter().map(|(_, written)| written.time).max())
    }
}

impl Span {
    /// The log has either the step's start or the time of one of its `outputs`.
    pub(crate) fn of(entry: Entry, mut outputs: impl Iterator<Item = SystemTime>) -> Self {
        let (time, duration) = (entry.time(), entry.duration());
        if outputs.any(|written| written == time) {
            Self { start: time.checked_sub(duration).unwrap_or(time), end: time }
        } else {
            Self { start: time, end: time + duration }
        }
    }

    /// The part that surely lies within the step. Its end is an estimate, so someone else may have
    /// written a file just before that, but not before the step wrote its last output.
    pub(crate) fn until(self, last_output: Option<SystemTime>) -> Self {
        let end = last_output.filter(|&time| self.holds(time)).unwrap_or(self.end - CLOCK_SLACK);
        Self { end: end - Duration::from_nanos(1), ..self }
    }

    pub(crate) fn holds(self, time: SystemTime) -> bool {
        (self.start..=self.end).contains(&time)
    }

    /// Whether something else must have written a file that has this time.
    pub(crate) fn is_before(self, time: SystemTime) -> bool {
        self.end + CLOCK_SLACK < time
    }
}

impl Written {
    pub(crate) fn at(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok().filter(|found| found.is_file())?;
        Some(Self { time: found.modified().ok()?.max(SystemTime::UNIX_EPOCH), size: found.size() })
    }

    /// Whether this is still the file that `earlier` describes.
    pub(crate) fn is_still(self, earlier: Self) -> bool {
        self.size == earlier.size
            && earlier.time.duration_since(self.time).is_ok_and(|lost| lost < ROUNDING)
    }
}

/// The times at which some steps ran, in order and without overlaps.
pub(crate) struct Spans(Vec<Span>);

impl Spans {
    pub(crate) fn of(spans: impl Iterator<Item = Span>) -> Self {
        let mut spans: Vec<_> = spans.filter(|span| span.start <= span.end).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, last| {
            let overlaps = next.start <= last.end;
            last.end = if overlaps { last.end.max(next.end) } else { last.end };
            overlaps
        });
        Self(spans)
    }

    /// The times at which the steps of a log surely ran.
    pub(crate) fn logged(log: &BuildLog, build_dir: &Path) -> Self {
        Self::of(log.iter().map(|(output, entry)| {
            let written = rocsift_sys::modified(&build_dir.join(output));
            Span::of(entry, written.into_iter()).until(written)
        }))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Unpacking an archive sets a file's modification time back, and restoring a tree sets its
    /// change time forward. So either may tell.
    pub(crate) fn wrote(&self, file: &Path) -> bool {
        let times = [rocsift_sys::modified(file), rocsift_sys::last_change(file)];
        times[0].is_some() && times.into_iter().flatten().any(|time| self.hold(time))
    }

    pub(crate) fn hold(&self, time: SystemTime) -> bool {
        let first = self.0.partition_point(|span| span.end < time);
        self.0.get(first).is_some_and(|span| span.holds(time))
    }
}
