//! What the work tree held earlier, for judging a build tree that has outlived several checkouts.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use gix::ObjectId;
use rustc_hash::FxHashSet;

use crate::collect::Collector;
use crate::{ChangeSet, Error, Repository, tree};

/// How far back a path is looked for.
const MOST_COMMITS: usize = 10_000;

/// The commits that have been checked out since some time.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Checkouts {
    /// Their IDs, each once, the latest first.
    pub commits: Vec<String>,
    /// Whether the reflog reaches back to that time. A fresh clone's does not.
    pub is_complete: bool,
}

impl Repository {
    /// When `HEAD` was committed, rounded down to a second.
    pub fn head_time(&self) -> Option<SystemTime> {
        let commit = self.store.commit(self.store.resolve("HEAD")?).ok()?;
        Some(SystemTime::UNIX_EPOCH + Duration::from_secs(commit.time))
    }

    /// What `HEAD` has been since `time`, by the reflog.
    pub fn checkouts_since(&self, time: SystemTime) -> Checkouts {
        let mut checkouts = Checkouts::default();
        let local = self.store.local();
        let Ok(head) = local.head() else { return checkouts };
        let (mut log, mut seen) = (head.log_iter(), FxHashSet::default());
        for line in log.rev().into_iter().flatten().flatten().map_while(Result::ok) {
            if !line.new_oid.is_null() && seen.insert(line.new_oid) {
                checkouts.commits.push(line.new_oid.to_string());
            }
            // The log has whole seconds, so a move in the same second may have come later.
            let latest = Duration::from_secs(line.signature.time.seconds.max(0).unsigned_abs() + 1);
            if SystemTime::UNIX_EPOCH + latest <= time {
                checkouts.is_complete = true;
                break;
            }
        }
        checkouts
    }

    /// How `HEAD` differs from another commit, whether or not that is its ancestor.
    pub fn change_since(&self, commit: &str) -> Result<ChangeSet, Error> {
        let mut collector = Collector::new(&[]);
        let (old, new) = (self.require(commit)?, self.require("HEAD")?);
        collector.compare_commits(&self.store, Some(old), Some(new))?;
        Ok(collector.finish())
    }

    /// The text of a file at a commit, if it had one.
    pub fn text_at(&self, commit: &str, path: &Path) -> Option<Vec<u8>> {
        let inside = path.strip_prefix(self.root()).ok()?;
        let (folder, name) = (inside.parent()?, inside.file_name()?.as_bytes());
        let folder = tree::folder_at(&self.store, self.store.resolve(commit)?, folder).ok()?;
        self.store.object(folder.file(&self.store, name)?, gix::objs::Kind::Blob).ok()
    }

    /// Those of `paths` at which neither `HEAD` nor any recent ancestor has a file or a folder.
    pub fn never_tracked<'p>(&self, mut paths: Vec<&'p Path>) -> Vec<&'p Path> {
        let has = |commit: ObjectId, path: &Path| {
            let inside = path.strip_prefix(self.root());
            inside.is_ok_and(|it| tree::has_entry(&self.store, commit, it).unwrap_or(false))
        };
        let mut commits = self.store.ancestors().take(MOST_COMMITS);
        while !paths.is_empty()
            && let Some(commit) = commits.next()
        {
            paths.retain(|path| !has(commit, path));
        }
        paths
    }
}
