//! The entry point: a repository and the questions that it answers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix::ObjectId;
use gix::index::entry::Mode;

use crate::collect::Collector;
use crate::index::Index;
use crate::merge_base::{self, DEEPEN, MergeBases};
use crate::store::Store;
use crate::{Base, ChangeSet, Commit, Error, Query, base};

/// A git repository with a work tree.
#[derive(Clone, Debug)]
pub struct Repository {
    pub(crate) store: Arc<Store>,
    /// The folder that it was discovered from.
    project: PathBuf,
}

impl Repository {
    /// Finds the repository that holds the project in `dir`, whoever owns it.
    pub fn discover(dir: &Path) -> Result<Self, Error> {
        let project = dir.canonicalize().map_err(|cause| Error::unreadable(dir, "files", cause))?;
        Ok(Self { store: Store::discover(&project)?, project })
    }

    /// The real path of the work tree.
    pub fn root(&self) -> &Path {
        self.store.root()
    }

    /// The ID of the commit that is checked out; `None` before the first commit.
    pub fn head(&self) -> Option<String> {
        self.resolve("HEAD")
    }

    /// The ID of the commit that a revision names.
    pub fn resolve(&self, revision: &str) -> Option<String> {
        self.store.resolve(revision).map(|id| id.to_string())
    }

    /// The short name of the branch that is checked out.
    pub fn branch(&self) -> Option<String> {
        self.store.branch()
    }

    /// The base that the CI system names in `env`, or else the remote's default branch.
    pub fn default_base(&self, env: &dyn Fn(&str) -> Option<String>) -> Result<Base, Error> {
        base::infer(&self.store, env)
    }

    /// The commits and branches that the CI event in `env` names as earlier than this one, the
    /// nearest first. It is empty outside CI.
    pub fn event_bases(&self, env: &dyn Fn(&str) -> Option<String>) -> Vec<Base> {
        base::of_event(&self.store, env)
    }

    /// Finds a change in the whole repository, also outside the project's folder.
    pub fn change(&self, query: &Query) -> Result<ChangeSet, Error> {
        let end = query.head.as_deref().map(|head| self.require(head)).transpose()?;
        let bases = self.merge_bases(&query.base, end.or_else(|| self.store.resolve("HEAD")))?;
        let mut collector = Collector::new(&query.exclude);
        let compared = bases.starts.iter().try_for_each(|&start| match end {
            Some(end) => collector.compare_commits(&self.store, start, Some(end)),
            None => collector.compare_work_tree(&self.store, start),
        });
        let mut change = collector.finish();
        if bases.doubt.is_none() {
            change.merge_base = bases.starts.iter().flatten().next().map(ObjectId::to_string);
        } else {
            change.versions.clear();
        }
        let damage = compared.err().map(|error| format!("{error}; check it with `git fsck`"));
        change.doubt = bases.doubt.or(damage).or_else(|| self.unseen_project(&change, end));
        Ok(change)
    }

    /// The tracked files, with those of the submodules that are checked out. They are absolute,
    /// and sorted by their bytes.
    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        self.tracked(|_| true)
    }

    /// Those of them that are symbolic links.
    pub fn links(&self) -> Result<Vec<PathBuf>, Error> {
        self.tracked(|mode| mode == Mode::SYMLINK)
    }

    fn tracked(&self, counts: impl Fn(Mode) -> bool) -> Result<Vec<PathBuf>, Error> {
        let mut files = Vec::new();
        let mut stores = vec![self.store.clone()];
        while let Some(store) = stores.pop() {
            let index = Index::load(&store)?;
            for entry in index.entries() {
                let path = || store.absolute(index.path(entry));
                if entry.mode.is_submodule() {
                    stores.extend(Store::checked_out_at(&path()).ok());
                } else if counts(entry.mode) {
                    files.push(path());
                }
            }
        }
        // By bytes, which is git's own order and much the quickest to compare.
        files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        files.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
        Ok(files)
    }

    /// `HEAD` and its ancestors, the nearest first. They end where the history cannot be read.
    pub fn ancestors(&self) -> impl Iterator<Item = String> + '_ {
        self.store.ancestors().map(|id| id.to_string())
    }

    /// Whether the clone lacks some of the history.
    pub fn is_shallow(&self) -> bool {
        self.store.is_shallow()
    }

    /// The last `count` commits along first parents, newest first. A shallow clone's oldest
    /// commit is left out, since what it changed is not known.
    pub fn history(&self, count: usize) -> Result<Vec<Commit>, Error> {
        let boundary = self.store.shallow_boundary()?;
        let mut commits = Vec::new();
        let mut next = self.store.resolve("HEAD");
        while let Some(id) = next.filter(|id| commits.len() < count && !boundary.contains(id)) {
            let commit = self.store.commit(id)?;
            next = commit.parents.first().copied();
            let mut collector = Collector::new(&[]);
            collector.compare_commits(&self.store, next, Some(id))?;
            let files = collector.finish().files;
            commits.push(Commit { id: id.to_string(), subject: commit.subject, files });
        }
        Ok(commits)
    }

    fn merge_bases(&self, base: &str, head: Option<ObjectId>) -> Result<MergeBases, Error> {
        let Some(head) = head else {
            let start = if base == "HEAD" { None } else { Some(self.require(base)?) };
            return Ok(MergeBases::doubtful(start, "HEAD has no commit yet: make one".into()));
        };
        match self.require(base) {
            Ok(id) => Ok(merge_base::find(&self.store, base, id, head)),
            // CI systems name the base by its ID, whether or not they fetched that far.
            Err(_) if is_commit_id(base) && self.store.is_shallow() => {
                let doubt = format!("this shallow clone does not reach {base}: {DEEPEN}");
                Ok(MergeBases::doubtful(Some(head), doubt))
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) fn require(&self, reference: &str) -> Result<ObjectId, Error> {
        let missing =
            || Error::MissingRef { reference: reference.into(), cure: self.cure(reference) };
        self.store.resolve(reference).ok_or_else(missing)
    }

    fn cure(&self, reference: &str) -> String {
        if let Some(cause) = self.store.why_refs_are_unreadable() {
            return format!("its references are in the reftable format, which needs git ({cause})");
        }
        // The cure may be pasted into a shell, so only a plain name goes into a command.
        let is_plain = reference.starts_with(|c: char| c.is_ascii_alphanumeric())
            && reference.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c))
            && !reference.contains("..");
        if !is_plain {
            let deepen = if self.store.is_shallow() { DEEPEN } else { "fetch it" };
            return format!("check that it names one commit, or {deepen}");
        }
        if is_commit_id(reference) {
            return format!("fetch it with `git fetch origin {reference}`");
        }
        let remotes = self.store.remotes();
        let on_remote = |remote| format!("{remote}/{reference}");
        let mut near = remotes.iter().map(on_remote);
        if let Some(near) = near.find(|name| self.store.resolve(name).is_some()) {
            return format!("did you mean `{near}`?");
        }
        let is_remote = |name: &str| name == "origin" || remotes.iter().any(|known| known == name);
        let fetch = match reference.split_once('/').filter(|(remote, _)| is_remote(remote)) {
            Some((remote, branch)) => {
                format!("{remote} +refs/heads/{branch}:refs/remotes/{reference}")
            }
            None => format!("origin {reference}:{reference}"),
        };
        format!("check the spelling, or fetch it with `git fetch {fetch}`")
    }

    /// A project that was unpacked into an ignored folder would otherwise never seem to change.
    fn unseen_project(&self, change: &ChangeSet, end: Option<ObjectId>) -> Option<String> {
        let inside =
            self.project.strip_prefix(self.root()).ok().filter(|_| self.project != self.root())?;
        let is_seen = change.files.iter().any(|file| file.path.starts_with(&self.project))
            || end.or_else(|| self.store.resolve("HEAD")).is_some_and(|commit| {
                crate::tree::folder_at(&self.store, commit, inside)
                    .is_ok_and(|it| it.id().is_some())
            });
        let (project, root) = (self.project.display(), self.root().display());
        (!is_seen).then(|| {
            format!(
                "the repository at {root} tracks nothing in {project}: commit the project, or \
                 name the changed files with --changed"
            )
        })
    }
}

fn is_commit_id(text: &str) -> bool {
    ObjectId::from_hex(text.as_bytes()).is_ok()
}
