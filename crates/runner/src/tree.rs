//! The project that suites are listed in and run from.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use rocsift_ninja::Manifest;
use rocsift_references::{NameIndex, Project, Reader};

use crate::Cancel;

/// A project's folders, and the files that the disk alone does not show. Paths are absolute.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tree {
    /// The project's root.
    pub project: PathBuf,
    /// The build tree, if there is one.
    pub build: Option<PathBuf>,
    /// The configuration of a multi-config build tree, such as `Debug`.
    pub config: Option<String>,
    /// A folder outside the sources for our own files. It is created on demand.
    pub scratch: PathBuf,
    /// The programs, libraries and generated files that the build makes, built yet or not.
    /// Object files are left out.
    pub outputs: Arc<[PathBuf]>,
    /// Those of them that a generator has yet to write, or to write again.
    pub stale: Arc<[PathBuf]>,
    /// The names of the build's phony targets, such as `check-llvm`.
    pub targets: Arc<[String]>,
    /// The files that the change deleted.
    pub deleted: Vec<PathBuf>,
    /// The files and folders that the change added or deleted.
    pub came_or_went: Vec<PathBuf>,
    /// The build's manifest, if the caller has it. Otherwise it is read when it is needed.
    pub manifest: OnceLock<Option<Arc<Manifest>>>,
    /// While the caller keeps this alive, all listings share one walk of the project.
    pub names: Weak<NameIndex>,
    /// Stops the programs that a listing starts.
    pub cancel: Cancel,
}

impl Tree {
    /// How the paths in a suite's generated files differ from those on this machine.
    pub(crate) fn relocation(&self, suite_dir: &std::path::Path) -> rocsift_ctest::Relocation {
        rocsift_ctest::Relocation::detect(suite_dir, &self.project, self.build.as_deref())
    }

    /// A project with no build tree.
    pub fn new(project: impl Into<PathBuf>, scratch: impl Into<PathBuf>) -> Self {
        Self { project: project.into(), scratch: scratch.into(), ..Self::default() }
    }

    /// A reader of the project's commands and scripts.
    pub fn reader(&self) -> Reader {
        let mut project = Project::new(&self.project);
        (project.build, project.outputs) = (self.build.as_deref(), &self.outputs);
        (project.targets, project.deleted) = (&self.targets, &self.deleted);
        project.stale = &self.stale;
        let mut reader = Reader::new(&project);
        reader.disk().names = self.names.upgrade().unwrap_or_default();
        reader
    }

    /// What is not found in it only makes a listing wider, so one that cannot be read is none.
    pub(crate) fn manifest(&self) -> Option<&Manifest> {
        let load = || {
            let build = self.build.as_ref()?;
            let of_config = self.config.as_ref().map(|config| format!("build-{config}.ninja"));
            let name = of_config.filter(|name| build.join(name).is_file());
            Manifest::load(build, name.as_deref().unwrap_or("build.ninja")).ok().map(Arc::new)
        };
        self.manifest.get_or_init(load).as_deref()
    }
}

/// A new folder of our own in `parent`, which is made if need be. It goes when it is dropped.
pub(crate) fn private_folder(
    parent: &std::path::Path,
) -> Result<rocsift_sys::TempDir, crate::Error> {
    let made = std::fs::create_dir_all(parent).and_then(|()| rocsift_sys::scratch_in(parent));
    made.map_err(crate::Error::io(parent))
}
