//! Finds a project's parts: its root, configuration, repository and build tree.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rocsift_baseline::{BuildTree, MakeTree};
use rocsift_build::{Event, ForcedConfigure, Setting};
use rocsift_change::Repository;
use rocsift_ninja::Manifest;
use rocsift_runner::Lock;
use rocsift_selector::Change;
use rocsift_sys::StateFolder;

use crate::config::FILE_NAME;
use crate::{Config, Error, Observer, Progress, Request};

/// A project, as one request sees it.
pub(crate) struct Project<'a> {
    pub(crate) request: &'a Request,
    pub(crate) observer: Observer<'a>,
    pub(crate) root: PathBuf,
    pub(crate) config: Config,
    pub(crate) repository: Option<Repository>,
    /// The build tree's real path. It may be an installed tree, with no manifest.
    pub(crate) build_dir: Option<PathBuf>,
    /// The build tree, if CMake made it for Make. It has no graph, but its [twin](Self::into_twin) has.
    pub(crate) make_tree: Option<MakeTree>,
    /// If the build tree is such a twin, the project as the user has it.
    pub(crate) original: Option<Box<Project<'a>>>,
    /// Where our own files go.
    pub(crate) scratch: PathBuf,
    /// Where the suites keep Python's bytecode, if the project's own cannot be trusted.
    pub(crate) bytecode: OnceLock<PathBuf>,
    pub(crate) _state: StateFolder,
}

impl<'a> Project<'a> {
    pub(crate) fn open(request: &'a Request, observer: Observer<'a>) -> Result<Self, Error> {
        let start = real(request.project.as_deref().unwrap_or(".".as_ref()))?;
        let mut config = Config::load(&start)?;
        let build_dir = find_build_dir(&start, request, &config)?;
        let mut root = start;
        // Started in the build tree or a subfolder, the project is where CMake was pointed.
        if request.project.is_none()
            && !root.join(FILE_NAME).exists()
            && let Some((dir, source)) =
                build_dir.as_deref().and_then(|dir| Some((dir, cmake_source(dir)?)))
            && source.is_dir()
            && !source.starts_with(&root)
            && (root.starts_with(&source)
                || root.starts_with(dir)
                || !root.join("CMakeLists.txt").exists())
        {
            root = source;
            config = Config::load(&root)?;
        }
        let repository = match Repository::discover(&root) {
            Ok(repository) => Some(repository),
            Err(rocsift_change::Error::NotARepository(_)) => None,
            Err(error) => return Err(error.into()),
        };
        let _state =
            StateFolder::open(build_dir.as_deref()).map_err(Error::io(std::env::temp_dir()))?;
        let scratch = _state.path().to_owned();
        let make_tree = build_dir.as_deref().and_then(MakeTree::open);
        Ok(Self {
            request,
            observer,
            root,
            config,
            repository,
            build_dir,
            make_tree,
            original: None,
            scratch,
            bytecode: OnceLock::new(),
            _state,
        })
    }

    /// The folder that holds everything that can change.
    pub(crate) fn top(&self) -> &Path {
        self.repository.as_ref().map_or(&self.root, Repository::root)
    }

    /// The build tree, unless there is none or nothing can be built in it.
    pub(crate) fn build_tree(&self) -> Result<Option<BuildTree>, Error> {
        let is_configured =
            |dir: &&Path| dir.join("build.ninja").exists() || dir.join("CMakeCache.txt").exists();
        let dir =
            self.build_dir.as_deref().filter(|dir| is_configured(dir) && self.make_tree.is_none());
        let Some(dir) = dir else { return Ok(None) };
        let tree = BuildTree::open(dir)?;
        tree.check_in_place()?;
        tree.source_dir().map_or(Ok(()), |source| self.check_source(dir, source))?;
        Ok(Some(tree))
    }

    /// The graph of another project's tree would know none of the changed files.
    pub(crate) fn check_source(&self, dir: &Path, source: &Path) -> Result<(), Error> {
        if source.starts_with(self.top()) || self.root.starts_with(source) {
            return Ok(());
        }
        Err(Error::Usage(format!(
            "{} was configured from {}, not from this project ({}); pass the right -C or -B",
            dir.display(),
            source.display(),
            self.root.display()
        )))
    }

    /// The build tree that the user knows, of which this project's may be the twin.
    pub(crate) fn own_build_dir(&self) -> Option<&PathBuf> {
        self.original.as_deref().unwrap_or(self).build_dir.as_ref()
    }

    /// The configuration to use in a multi-config tree.
    pub(crate) fn configuration(&self) -> Result<Option<String>, Error> {
        let asked = self.request.configuration.as_deref();
        match self.build_dir.as_deref().and_then(|dir| BuildTree::open(dir).ok()) {
            Some(tree) => Ok(tree.configuration(asked)?.map(Into::into)),
            None => Ok(asked.map(Into::into)),
        }
    }

    pub(crate) fn manifest(&self, tree: &BuildTree) -> Result<Manifest, Error> {
        Ok(tree.load(self.request.configuration.as_deref())?)
    }

    pub(crate) fn graph_options(&self) -> rocsift_depgraph::Options {
        let mut options = rocsift_depgraph::Options::new(self.top());
        options.cache_dir = Some(self.scratch.clone());
        options.project.clone_from(&self.root);
        options.source = self.build_dir.as_deref().and_then(rocsift_baseline::source_of);
        options.bounds = crate::bounds::Bounds::of(self).on_code;
        options
    }

    /// How to build in a tree of this project.
    pub(crate) fn building<'s>(&'s self, tree: &'s BuildTree, jobs: Option<usize>) -> Setting<'s> {
        Setting {
            tree,
            configuration: self.request.configuration.as_deref(),
            root: self.top(),
            state: &self.scratch,
            jobs,
            cancel: &self.request.cancel,
            observer: self,
        }
    }

    /// Guards the user's files in a configure step that only rocsift would run.
    pub(crate) fn forcing<'s>(&'s self, tree: &'s Path) -> ForcedConfigure<'s> {
        let build_dir = self.own_build_dir().map_or(tree, |dir| dir);
        ForcedConfigure {
            build_dir,
            repository: self.repository.as_ref(),
            since: None,
            observer: self,
        }
    }

    /// Runs the configure step again, `without` some cache entries.
    pub(crate) fn reconfigure(
        &self,
        tree: &BuildTree,
        without: &[String],
    ) -> Result<Manifest, Error> {
        let (configuration, without) = (self.request.configuration.as_deref(), without.iter());
        let without: Vec<_> = without.map(String::as_str).collect();
        Ok(self.forcing(tree.dir()).run(|| tree.reconfigure_without(configuration, &without))??)
    }

    /// Keeps other runs out of the build tree.
    pub(crate) fn lock(&self) -> Result<Lock, Error> {
        let on_wait = || self.stage("Waiting for another run in this build tree");
        Ok(Lock::acquire(&self.scratch.join("run.lock"), &self.request.cancel, on_wait)?)
    }

    /// A path as the user knows it.
    pub(crate) fn show(&self, path: &Path) -> String {
        let inside = self.build_dir.as_ref().and_then(|dir| path.strip_prefix(dir).ok());
        let known = self.own_build_dir().zip(inside).map(|(dir, inside)| dir.join(inside));
        Change::relative(&self.root, known.as_deref().unwrap_or(path))
            .to_string_lossy()
            .into_owned()
    }

    pub(crate) fn stage(&self, what: &str) {
        (self.observer)(Progress::Stage(what));
    }

    pub(crate) fn warn(&self, what: &str) {
        (self.observer)(Progress::Warning(what));
    }
}

impl rocsift_build::Observer for Project<'_> {
    fn take(&self, event: Event<'_>) {
        (self.observer)(match event {
            Event::Step { done, total, step } => Progress::Building { done, total, step },
            Event::Output(line) => Progress::BuildOutput(line),
            Event::Warning(what) => Progress::Warning(what),
        });
    }
}

/// Where the sources of a CMake tree are. A tree that was copied does not tell: the copy of the
/// project is a project of its own.
pub(crate) fn cmake_source(dir: &Path) -> Option<PathBuf> {
    if let Some(tree) = MakeTree::open(dir) {
        return tree.check_in_place().ok().map(|()| tree.source_dir().to_owned());
    }
    let tree = BuildTree::open(dir).ok().filter(|tree| tree.check_in_place().is_ok())?;
    tree.source_dir().map(Into::into)
}

fn find_build_dir(
    root: &Path,
    request: &Request,
    config: &Config,
) -> Result<Option<PathBuf>, Error> {
    if let Some(given) = &request.build {
        let found = [root.join(given), given.clone()].into_iter().find(|dir| dir.is_dir());
        let missing = || {
            let given = given.display();
            Error::Usage(format!(
                "there is no build tree {given}; make one with `cmake -G Ninja -B {given}`"
            ))
        };
        return real(&found.ok_or_else(missing)?).map(Some);
    }
    if let Some(pattern) = &config.keys.build_dir {
        return real(&only_match(root, pattern)?).map(Some);
    }
    let is_tree = |dir: &PathBuf| {
        ["build.ninja", "CMakeCache.txt", "CTestTestfile.cmake"]
            .iter()
            .any(|file| dir.join(file).exists())
    };
    [root.join("build"), root.to_owned()]
        .into_iter()
        .find(is_tree)
        .map(|dir| real(&dir))
        .transpose()
}

fn only_match(root: &Path, pattern: &str) -> Result<PathBuf, Error> {
    let fault = |what: String| Error::Usage(format!("build-dir `{pattern}` in {FILE_NAME} {what}"));
    let whole = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
    let paths = glob::glob(&whole.to_string_lossy())
        .map_err(|error| fault(format!("is no glob: {}", error.msg)))?;
    let mut folders: Vec<_> = paths.flatten().filter(|path| path.is_dir()).collect();
    match folders.len() {
        1 => Ok(folders.remove(0)),
        0 => Err(fault("matches no folder; configure the project, or pass -B DIR".into())),
        _ => {
            let names: Vec<_> = folders.iter().map(|path| path.display().to_string()).collect();
            Err(fault(format!("matches {}; pick one with -B DIR", names.join(" and "))))
        }
    }
}

pub(crate) fn real(path: &Path) -> Result<PathBuf, Error> {
    path.canonicalize().map_err(Error::io(path))
}
