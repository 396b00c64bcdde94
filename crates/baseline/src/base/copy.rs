//! A copy of the work tree that may be built and broken at will.

use std::path::{Path, PathBuf};

use rocsift_change::Repository;

use super::trial::Sources;
use super::{Job, Revision, confine};
use crate::error::Error;
use crate::{BuildTree, Project, disk};

/// A copy of a project's repository as it is now, configured like its build tree.
#[derive(Debug)]
pub struct ScratchCopy {
    folder: PathBuf,
}

impl ScratchCopy {
    /// Fills the empty `folder`, which lies in a scratch folder from `rocsift_sys::scratch`.
    pub fn new(project: &Project, tree: Option<&BuildTree>, folder: &Path) -> Result<Self, Error> {
        let copy = Self { folder: disk::real(folder)? };
        let Some(tree) = tree else {
            let repository = Repository::discover(&project.repository)?;
            repository.copy_work_tree(folder, &copy.path(&project.repository))?;
            return Ok(copy);
        };
        let job = Job::new(tree, project, Revision::of("HEAD"))?;
        let mut recipe = job.guess();
        if project.configure.is_none() {
            job.refine(&mut recipe)?;
        }
        let mirror = job.place.mirrored(&copy.folder, &job.revision.commit);
        let outside = job.written_outside("");
        job.lay_out(Sources::Today, &outside, &mirror)?;
        let log = job.store.log("copy");
        let command = job.command(&recipe, &outside, &mirror)?;
        match confine::run(command, &copy.folder, &log, &project.signal)? {
            Ok(()) => Ok(copy),
            Err(why) => Err(Error::Configure { what: "a copy of the work tree".into(), why, log }),
        }
    }

    /// Where the copy has the real, absolute path `original`.
    pub fn path(&self, original: &Path) -> PathBuf {
        self.folder.join(original.strip_prefix("/").unwrap_or(original))
    }
}
