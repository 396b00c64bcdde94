//! The ledger of the configure step: the states of the work tree that it may have run on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_baseline::Revision;
use rocsift_cache::Store;
use rocsift_change::Repository;
use serde::{Deserialize, Serialize};

use crate::{Error, Setting};

const FORMAT: u32 = 1;

/// What the work tree has been since the configure step was last checked.
pub struct Configured {
    store: Store,
    folder: PathBuf,
    last: Option<Check>,
    /// When that was, or when the tree was first configured if it never was.
    pub since: SystemTime,
    /// The state at that time, and each commit that has been checked out since.
    pub revisions: Vec<Revision>,
    /// Whether git knows of every checkout in that time.
    pub is_complete: bool,
}

#[derive(Serialize, Deserialize)]
struct Check {
    time: SystemTime,
    commit: String,
    edits: Vec<(OsString, Option<Vec<u8>>)>,
}

impl Configured {
    /// Reads the ledger and the reflog. Where neither tells what the tree was configured from, it
    /// is taken to be the change's `base`.
    pub fn recall(
        setting: &Setting<'_>,
        repository: Option<&Repository>,
        base: Option<&str>,
    ) -> Self {
        let store = Store::new(Some(setting.state), "configure.ledger", FORMAT);
        let last: Option<Check> = store.load();
        let since = (last.as_ref().map(|check| check.time))
            .or_else(|| setting.tree.first_configured())
            .or_else(|| rocsift_sys::modified(&setting.tree.dir().join("build.ninja")))
            .unwrap_or(SystemTime::UNIX_EPOCH);
        let (mut revisions, mut is_complete) = (Vec::new(), false);
        if let Some((repository, head)) = repository.and_then(|it| Some((it, it.head()?))) {
            let checkouts = repository.checkouts_since(since);
            is_complete = checkouts.is_complete;
            let unknown = (!is_complete && last.is_none()).then_some(base).flatten();
            let mut commits = checkouts.commits;
            for commit in unknown.into_iter().chain([&*head]) {
                if !commits.iter().any(|known| known == commit) {
                    commits.push(commit.into());
                }
            }
            commits.retain(|it| last.as_ref().is_none_or(|last| last.commit != *it));
            revisions.extend(
                commits.into_iter().filter_map(|it| repository.resolve(&it)).map(Revision::of),
            );
            revisions.extend(last.iter().map(|last| {
                // A shallow clone may lack the commit. The build files are all among the edits.
                let mut revision =
                    Revision::of(repository.resolve(&last.commit).unwrap_or(head.clone()));
                revision.edits =
                    last.edits.iter().map(|(path, text)| (path.into(), text.clone())).collect();
                revision
            }));
        }
        Self { store, folder: setting.state.into(), last, since, revisions, is_complete }
    }

    /// Notes that the configure step is up to date with `commit` and the work tree. The text of the
    /// files that it `reads` is kept. Of the other `uncommitted` ones, only whether they are there.
    pub fn accept(
        self,
        commit: String,
        reads: &[&Path],
        uncommitted: &[&Path],
        has_changed: bool,
    ) -> Result<(), Error> {
        let listed = uncommitted.iter().map(|path| (*path, path.exists().then(Vec::new)));
        let read = reads.iter().map(|path| (*path, rocsift_sys::read(path).ok()));
        let edits: std::collections::BTreeMap<_, _> = listed.chain(read).collect();
        let edits: Vec<_> = edits.into_iter().map(|(path, text)| (path.into(), text)).collect();
        if !has_changed
            && self.last.is_some_and(|last| last.commit == commit && last.edits == edits)
        {
            return Ok(());
        }
        let check = Check { time: SystemTime::now(), commit, edits };
        self.store.save(&check).map_err(Error::io(&self.folder))
    }
}
