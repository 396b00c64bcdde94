//! A copy of the work tree that may be built and broken at will.

use std::path::{Path, PathBuf};

use rocsift_change::Repository;
use rocsift_depgraph::{copies_in, edges_behind};
use rocsift_inventory::absolute;
use rocsift_ninja::{Edge, Manifest};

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
        let config = tree.configuration(project.config.as_deref())?;
        let outside = job.built_outside(&written_by_steps(&tree.read(config)?));
        job.lay_out(Sources::Today, &outside, &mirror)?;
        let log = job.store.log("copy");
        let command = job.command(&recipe, &outside, &mirror)?;
        if let Err(why) = confine::run(command, &copy.folder, &log, &project.signal)? {
            return Err(Error::Configure { what: "a copy of the work tree".into(), why, log });
        }
        let written = written_by_steps(&BuildTree::open(&mirror.build())?.read(config)?);
        match written.into_iter().find(|path| !path.starts_with(&copy.folder)) {
            Some(path) => Err(Error::Escapes { path }),
            None => Ok(copy),
        }
    }

    /// Where the copy has the real, absolute path `original`.
    pub fn path(&self, original: &Path) -> PathBuf {
        self.folder.join(original.strip_prefix("/").unwrap_or(original))
    }
}

/// What the links and the default build's steps declare as their outputs, or copy.
fn written_by_steps(manifest: &Manifest) -> Vec<PathBuf> {
    let (dir, mut paths) = (manifest.build_dir(), Vec::new());
    let is_default = edges_behind(manifest, manifest.defaults());
    let may_run =
        |step: &Edge<'_>| is_default[step.id().index()] || step.rule().contains("_LINKER");
    for step in manifest.edges().filter(|step| !step.is_phony() && may_run(step)) {
        paths.extend(step.outputs().iter().map(|&node| absolute(dir, manifest.path(node))));
        let command = step.command().unwrap_or_default();
        paths.extend(copies_in(command.as_encoded_bytes(), dir).into_iter().map(|(_, copy)| copy));
    }
    paths
}
