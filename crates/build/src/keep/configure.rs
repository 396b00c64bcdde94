//! Keeps the files that the configure step would destroy when we make it run again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_change::{Repository, State};
use rocsift_inventory::absolute;
use rocsift_ninja::BuildLog;
use rocsift_sys::{last_change, modified};

use super::Kept;
use super::risk::is_tools_own;
use crate::ledger::files_in;
use crate::ledger::runs::Spans;
use crate::{Error, Observer};

/// One of these is the last file that a configure step writes.
const WRITTEN_LAST: [&str; 4] =
    ["build.ninja", "CMakeCache.txt", "CMakeFiles/cmake.check_cache", "compile_commands.json"];
/// An ignored folder with one of these is another tool's, which can fill it again.
const MARKS: [&str; 3] = ["CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG"];

/// A configure step that a bare Ninja or Make would not run.
pub struct ForcedConfigure<'a> {
    /// The user's build tree.
    pub build_dir: &'a Path,
    /// The repository of the sources.
    pub repository: Option<&'a Repository>,
    /// Since when files are at risk, if that is longer than since the step last ran.
    pub since: Option<SystemTime>,
    /// Is told where the copies are.
    pub observer: &'a dyn Observer,
}

impl ForcedConfigure<'_> {
    /// Calls `configure`. What was written since the step last ran, and not by the build, is copied
    /// first. The step has left the other files alone before.
    pub fn run<T>(&self, configure: impl FnOnce() -> T) -> Result<T, Error> {
        let kept = Kept::copy(self.build_dir, self.at_risk())?;
        let outcome = configure();
        kept.release("CMake had to run again", |_| false, self.observer);
        Ok(outcome)
    }

    fn at_risk(&self) -> BTreeSet<PathBuf> {
        let latest = |time: fn(&Path) -> Option<SystemTime>| {
            let files = WRITTEN_LAST.iter().map(|name| self.build_dir.join(name));
            self.since.or(files.filter(|it| it.exists()).filter_map(|it| time(&it)).max())
        };
        let (written, changed) = (latest(modified), latest(last_change));
        let log = BuildLog::load(&self.build_dir.join(".ninja_log")).unwrap_or_default();
        let outputs: BTreeSet<_> = log.iter().map(|(it, _)| absolute(self.build_dir, it)).collect();
        let built = Spans::logged(&log, self.build_dir);

        let status = self.repository.and_then(|it| it.status(self.build_dir).ok());
        let is_tools = |path: &Path| MARKS.iter().any(|mark| path.join(mark).exists());
        let uncommitted = status.into_iter().flatten();
        let uncommitted =
            uncommitted.filter(|it| it.state != State::Ignored || !is_tools(&it.path));
        let holds_sources = self.repository.is_some_and(|it| it.root() == self.build_dir);
        let places = uncommitted.map(|it| it.path);
        let places = places.chain((!holds_sources).then(|| self.build_dir.to_owned()));
        let is_at_risk = |file: &PathBuf| {
            (modified(file) > written || last_change(file) > changed)
                && (file.is_file() || file.is_symlink())
                && !(outputs.contains(file) || built.wrote(file))
                && !is_tools_own(self.build_dir, file)
        };
        places.flat_map(|place| files_in(&place)).filter(is_at_risk).collect()
    }
}
