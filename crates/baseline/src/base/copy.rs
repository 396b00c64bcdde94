//! A copy of the work tree that may be built and broken at will.

use std::path::{Path, PathBuf};

use super::trial::{Sources, run};
use super::{Job, checkout};
use crate::error::Error;
use crate::{BuildTree, Project, disk};

/// A copy of a project's repository as it is now, configured like its build tree.
#[derive(Debug)]
pub struct ScratchCopy {
    folder: PathBuf,
}

impl ScratchCopy {
    /// Fills the empty `folder`, which the caller removes afterwards.
    pub fn new(project: &Project, tree: Option<&BuildTree>, folder: &Path) -> Result<Self, Error> {
        let copy = Self { folder: disk::real(folder)? };
        let Some(tree) = tree else {
            checkout::work_tree(&project.repository, folder, &copy.path(&project.repository))?;
            return Ok(copy);
        };
        let job = Job::new(tree, project, "HEAD")?;
        let mut recipe = job.guess();
        if project.configure.is_none() {
            job.refine(&mut recipe)?;
        }
        let mirror = job.place.mirrored(&copy.folder, &job.commit);
        job.lay_out(Sources::Today, &mirror)?;
        let log = job.store.log("copy");
        match run(job.command(&recipe, &mirror)?, &log)? {
            Ok(()) => Ok(copy),
            Err(why) => Err(Error::Configure { what: "a copy of the work tree".into(), why, log }),
        }
    }

    /// Where the copy has the real, absolute path `original`.
    pub fn path(&self, original: &Path) -> PathBuf {
        self.folder.join(original.strip_prefix("/").unwrap_or(original))
    }
}
