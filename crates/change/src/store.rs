//! References and objects, read by gix, or by the `git` program where gix cannot.
//!
//! gix has no reftable support and does not fetch what a partial clone lacks.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix::bstr::ByteSlice;
use gix::discover::upwards;
use gix::objs::Kind;
use gix::{ObjectId, ThreadSafeRepository};

use crate::error::chain;
use crate::{Error, program};

/// One repository or submodule.
pub(crate) struct Store {
    shared: ThreadSafeRepository,
    root: PathBuf,
    has_reftable: bool,
}

pub(crate) struct StoredCommit {
    pub(crate) tree: ObjectId,
    pub(crate) parents: Vec<ObjectId>,
    pub(crate) subject: String,
    /// When it was committed, in seconds since 1970.
    pub(crate) time: u64,
}

/// A file's text that has not been read yet.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub(crate) store: Arc<Store>,
    pub(crate) id: ObjectId,
}

impl Blob {
    pub(crate) fn read(&self) -> Option<Vec<u8>> {
        self.store.object(self.id, Kind::Blob).ok()
    }
}

impl Store {
    pub(crate) fn discover(dir: &Path) -> Result<Arc<Self>, Error> {
        let search = upwards::Options {
            // In a container the project is often a mount of its own.
            cross_fs: true,
            match_ceiling_dir_or_error: false,
            ..upwards::Options::default().apply_environment()
        };
        let found = ThreadSafeRepository::discover_opts(dir, search, |options, _| adjust(options));
        let shared = found.map_err(|error| match error.downcast_any_ref::<upwards::Error>() {
            Some(_) => Error::NotARepository(dir.to_owned()),
            None => Error::unreadable(dir, "the git repository", chain(&error)),
        })?;
        let root = shared.work_dir().and_then(|root| root.canonicalize().ok());
        let root = root.filter(|root| dir.starts_with(root));
        Ok(Self::new(shared, root.ok_or_else(|| Error::NotARepository(dir.to_owned()))?))
    }

    /// The submodule or nested repository whose work tree is exactly `root`.
    pub(crate) fn checked_out_at(root: &Path) -> Result<Arc<Self>, Error> {
        if root.is_symlink() || !root.join(".git").exists() {
            return Err(Error::NotARepository(root.to_owned()));
        }
        Self::open(root, root)
    }

    /// The objects of the submodule at `path`. git keeps them after its work tree is gone.
    pub(crate) fn submodule_objects(&self, path: &[u8]) -> Result<Arc<Self>, Error> {
        let root = self.absolute(path);
        let kept = self.local().git_dir().join("modules").join(OsStr::from_bytes(path));
        Self::checked_out_at(&root).or_else(|_| Self::open(&kept, &root))
    }

    fn open(location: &Path, root: &Path) -> Result<Arc<Self>, Error> {
        let opened = gix::open_opts(location, adjust(gix::open::Options::default()));
        let local = opened.map_err(|error| Error::unreadable(root, "the repository", error))?;
        Ok(Self::new(local.into_sync(), root.to_owned()))
    }

    fn new(shared: ThreadSafeRepository, root: PathBuf) -> Arc<Self> {
        let format = shared.to_thread_local().config_snapshot().string("extensions.refStorage");
        let has_reftable = format.is_some_and(|format| !format.starts_with(b"files"));
        Arc::new(Self { shared, root, has_reftable })
    }

    /// A handle for this thread.
    pub(crate) fn local(&self) -> gix::Repository {
        self.shared.to_thread_local()
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn absolute(&self, path: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(path))
    }

    pub(crate) fn unreadable(&self, what: impl ToString, cause: impl ToString) -> Error {
        Error::unreadable(&self.root, what, cause)
    }

    /// The commit that a revision names.
    pub(crate) fn resolve(&self, revision: &str) -> Option<ObjectId> {
        if revision.is_empty() || revision.starts_with('^') {
            return None;
        }
        let by_gix = || {
            let local = self.local();
            Some(local.rev_parse_single(revision).ok()?.object().ok()?.peel_to_commit().ok()?.id)
        };
        let by_git = || {
            let commit = format!("{revision}^{{commit}}");
            let id = self.git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit]);
            ObjectId::from_hex(id.ok()?.trim()).ok()
        };
        if self.has_reftable { by_git() } else { by_gix().or_else(by_git) }
    }

    /// The full name that a symbolic reference points to.
    pub(crate) fn symbolic_target(&self, name: &str) -> Option<String> {
        if self.has_reftable {
            let target = self.git(&["symbolic-ref", "--quiet", "--", name]).ok()?;
            return Some(target.trim().to_str_lossy().into_owned());
        }
        Some(self.local().find_reference(name).ok()?.target().try_name()?.as_bstr().to_string())
    }

    pub(crate) fn branch(&self) -> Option<String> {
        self.symbolic_target("HEAD")?.strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// The remotes' names, `origin` first.
    pub(crate) fn remotes(&self) -> Vec<String> {
        let local = self.local();
        let others = local.remote_names().into_iter().map(|name| name.to_string());
        ["origin".to_owned()].into_iter().chain(others.filter(|name| name != "origin")).collect()
    }

    pub(crate) fn why_refs_are_unreadable(&self) -> Option<String> {
        self.has_reftable.then(|| self.git(&["rev-parse", "--git-dir"]).err())?
    }

    pub(crate) fn is_shallow(&self) -> bool {
        !self.shallow_boundary().is_ok_and(|boundary| boundary.is_empty())
    }

    /// The commits whose parents a shallow clone left out.
    pub(crate) fn shallow_boundary(&self) -> Result<Vec<ObjectId>, Error> {
        let commits = self.local().shallow_commits();
        let commits = commits.map_err(|error| self.unreadable(".git/shallow", chain(&error)))?;
        let mut boundary: Vec<_> = commits.iter().flat_map(|all| all.iter().copied()).collect();
        // git lists a root commit too, if the depth ends just there.
        boundary.retain(|&id| !self.commit(id).is_ok_and(|commit| commit.parents.is_empty()));
        Ok(boundary)
    }

    pub(crate) fn commit(&self, id: ObjectId) -> Result<StoredCommit, Error> {
        let data = self.object(id, Kind::Commit)?;
        let commit = gix::objs::CommitRef::from_bytes(&data, id.kind())
            .map_err(|error| self.unreadable(format!("commit {id}"), error))?;
        let subject = commit.message_summary().to_string();
        let time = commit.time().map_or(0, |time| time.seconds.max(0).unsigned_abs());
        Ok(StoredCommit { tree: commit.tree(), parents: commit.parents().collect(), subject, time })
    }

    /// `HEAD` and its ancestors, the nearest first.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = ObjectId> {
        let (mut pending, mut seen) = (VecDeque::from_iter(self.resolve("HEAD")), HashSet::new());
        std::iter::from_fn(move || {
            let id = pending.pop_front()?;
            let parents = self.commit(id).map(|commit| commit.parents).unwrap_or_default();
            pending.extend(parents.into_iter().filter(|&parent| seen.insert(parent)));
            Some(id)
        })
    }

    pub(crate) fn object(&self, id: ObjectId, kind: Kind) -> Result<Vec<u8>, Error> {
        match self.local().find_object(id) {
            Ok(object) if object.kind == kind => Ok(object.detach().data),
            _ => self
                .git(&["cat-file", &kind.to_string(), &id.to_string()])
                .map_err(|cause| self.unreadable(format!("{kind} {id}"), cause)),
        }
    }

    /// What `git` prints, or why it failed. Its refusal of another user's repository stands.
    fn git(&self, arguments: &[&str]) -> Result<Vec<u8>, String> {
        let ceiling = self.root.parent().map(|parent| ("GIT_CEILING_DIRECTORIES", parent));
        program::output(program::git(&self.root).args(arguments).envs(ceiling))
    }
}

fn adjust(options: gix::open::Options) -> gix::open::Options {
    options.config_overrides([
        // Nothing is committed here, so a conversion that would lose a CR is harmless.
        "core.safecrlf=false",
        // Another user's repository, as in a CI container, may be as large as one's own.
        "gitoxide.objects.allocLimitIfReducedTrust=1g",
    ])
}

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Store").field(&self.root).finish()
    }
}
