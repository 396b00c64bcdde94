//! Finds the changed files: from git, or from the caller's list.

use std::path::{Path, PathBuf};

use rocsift_change::{ChangeKind, ChangedFile, Query, Repository};
use rocsift_depgraph::Links;
use rocsift_selector::Widening;
use rustc_hash::FxHashSet;

use crate::project::Project;
use crate::{Error, PlannedBase};

/// What differs from the base.
#[derive(Default)]
pub(crate) struct Diff {
    pub(crate) base: Option<PlannedBase>,
    pub(crate) files: Vec<ChangedFile>,
    pub(crate) widenings: Vec<Widening>,
    /// Present if the files on disk are the change's end, so that their old text can be compared.
    from_git: Option<rocsift_change::Change>,
}

impl Diff {
    /// `ignore` holds the untracked files and folders that this very command writes.
    pub(crate) fn find(project: &Project<'_>, ignore: &[PathBuf]) -> Result<Self, Error> {
        if project.request.all {
            return Ok(Self { widenings: vec![Widening::Requested], ..Self::default() });
        }
        Self::measure(project, ignore)
    }

    /// The files that may have changed since the tree was built, where the change selects nothing:
    /// those that differ from the base if there is one, or else from `HEAD`.
    pub(crate) fn recent(project: &Project<'_>, ignore: &[PathBuf]) -> Self {
        let measured = Self::measure(project, ignore).ok().filter(|diff| !diff.files.is_empty());
        let uncommitted = || {
            let mut query = Query::new("HEAD");
            query.exclude = own_files(project, ignore);
            Self::from_git(project.repository.as_ref()?, &query, String::new()).ok()
        };
        measured.or_else(uncommitted).unwrap_or_default()
    }

    fn measure(project: &Project<'_>, ignore: &[PathBuf]) -> Result<Self, Error> {
        let request = project.request;
        if !request.changed.is_empty() {
            return Ok(Self::of(listed(&project.root, &request.changed)));
        }
        let named = request.base.as_ref().map(|base| (base.clone(), "--base".to_owned()));
        let named =
            named.or_else(|| Some((project.config.keys.base.clone()?, "rocsift.toml".to_owned())));
        let Some(repository) = &project.repository else {
            let why = format!(
                "{} is not in a git repository; pass --changed PATH or --all",
                project.root.display()
            );
            return if request.base.is_some() {
                Err(Error::Usage(why))
            } else {
                Ok(Self::unknown(why))
            };
        };
        let (reference, origin) = match named {
            Some(named) => named,
            None => match repository.default_base(&|name| std::env::var(name).ok()) {
                Ok(base) => (base.reference, base.origin.to_string()),
                Err(error @ rocsift_change::Error::NoBase(_)) => {
                    return Ok(Self::unknown(error.to_string()));
                }
                Err(error) => return Err(error.into()),
            },
        };
        let mut query = Query::new(&reference);
        query.head.clone_from(&request.head);
        query.exclude = own_files(project, ignore);
        Ok(Self::from_git(repository, &query, origin)?)
    }

    pub(crate) fn of(files: Vec<ChangedFile>) -> Self {
        Self { files, ..Self::default() }
    }

    pub(crate) fn old_contents(&self, file: &ChangedFile) -> Option<Vec<u8>> {
        self.from_git.as_ref()?.old_contents(file)
    }

    pub(crate) fn deleted(&self) -> Vec<PathBuf> {
        self.files
            .iter()
            .filter(|file| file.kind == ChangeKind::Deleted)
            .map(|file| file.path.clone())
            .collect()
    }

    /// The files that were added or deleted, and the folders that came or went with them.
    pub(crate) fn came_or_went(&self) -> Vec<&Path> {
        let of_kind = |kind| self.files.iter().filter(move |file| file.kind == kind);
        let added: FxHashSet<_> = of_kind(ChangeKind::Added).map(|file| &*file.path).collect();
        let is_gone_or_new = |folder: &Path| {
            let mut entries = walkdir::WalkDir::new(folder).into_iter().flatten();
            entries.all(|entry| entry.file_type().is_dir() || added.contains(entry.path()))
        };
        let (mut paths, mut judged) = (Vec::new(), FxHashSet::default());
        for file in of_kind(ChangeKind::Added).chain(of_kind(ChangeKind::Deleted)) {
            let folders = file.path.ancestors().skip(1);
            paths.push(file.path.as_path());
            paths.extend(folders.take_while(|&it| judged.insert(it) && is_gone_or_new(it)));
        }
        paths
    }

    fn unknown(why: String) -> Self {
        Self { widenings: vec![Widening::UnknownChange { why }], ..Self::default() }
    }

    fn from_git(
        repository: &Repository,
        query: &Query,
        origin: String,
    ) -> Result<Self, rocsift_change::Error> {
        let change = repository.change(query)?;
        let files = without_own_files(&change.files, &query.exclude);
        let folders = files.iter().filter(|file| file.is_folder);
        let folders =
            folders.map(|file| format!("the files in {} cannot be listed", file.path.display()));
        let elsewhere =
            query.head.as_ref().filter(|head| repository.resolve(head) != repository.head());
        let elsewhere = elsewhere.filter(|_| !files.is_empty()).map(|head| {
            format!(
                "the build tree describes the work tree, which is not at {head}; check that out"
            )
        });
        let doubts = change.doubt.iter().cloned().chain(folders).chain(elsewhere);
        Ok(Self {
            base: Some(PlannedBase {
                reference: query.base.clone(),
                origin,
                merge_base: change.merge_base.clone(),
            }),
            widenings: doubts.map(|why| Widening::UnknownChange { why }).collect(),
            files,
            from_git: query.head.is_none().then_some(change),
        })
    }
}

/// The real paths of what rocsift and its caller write.
pub(crate) fn own_files(project: &Project<'_>, more: &[PathBuf]) -> Vec<PathBuf> {
    let request = project.request;
    let paths =
        request.ignore.iter().chain(more).chain(&request.base_snapshot).chain(&request.durations);
    let real = paths.chain(&project.build_dir).filter_map(|path| path.canonicalize().ok());
    real.filter(|path| !project.root.starts_with(path)).collect()
}

/// Leaves out our own files, Python's caches, and other build trees that git was not told to ignore.
pub(crate) fn without_own_files(files: &[ChangedFile], own: &[PathBuf]) -> Vec<ChangedFile> {
    let is_new = |file: &ChangedFile| file.kind == ChangeKind::Added;
    let caches = files.iter().filter(|file| is_new(file) && file.path.ends_with("CMakeCache.txt"));
    let trees = caches.filter_map(|cache| cache.path.parent());
    let trees: Vec<_> = trees
        .filter(|dir| dir.join("CMakeFiles").is_dir() && !dir.join("CMakeLists.txt").exists())
        .collect();
    let is_own = |path: &Path| {
        own.iter().any(|own| own == path)
            || trees.iter().any(|tree| path.starts_with(tree))
            || path.parent().is_some_and(|dir| dir.ends_with("__pycache__"))
    };
    files.iter().filter(|file| !(is_new(file) && is_own(&file.path))).cloned().collect()
}

/// A folder stands for its files. A path that does not exist was deleted.
fn listed(root: &Path, paths: &[PathBuf]) -> Vec<ChangedFile> {
    let mut links = Links::default();
    let mut files = Vec::new();
    for path in paths {
        let path = links.in_real_folder(&root.join(path));
        if path.symlink_metadata().is_err() {
            files.push(ChangedFile::new(path, ChangeKind::Deleted));
            continue;
        }
        // Naming a link means its target too.
        for name in links.names(&path) {
            let walk = walkdir::WalkDir::new(name).follow_root_links(false).into_iter();
            let found = walk.filter_entry(|entry| entry.file_name() != ".git").flatten();
            let found = found.filter(|entry| !entry.file_type().is_dir());
            files.extend(
                found.map(|entry| ChangedFile::new(entry.into_path(), ChangeKind::Modified)),
            );
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup_by(|a, b| a.path == b.path);
    files
}
