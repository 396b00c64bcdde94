//! `rocsift audit`: evidence of how well selection fits a project, and whether it can be trusted.

mod checkpoint;
mod history;
mod mutate;
mod survey;
mod verify;

use rocsift_change::{ChangeKind, ChangedFile};
use rocsift_selector::Hardware;

pub use self::history::{History, ReplayedCommit, Saving, history};
pub use self::mutate::{MutateOptions, Mutation, Mutations, mutate};
pub use self::survey::{CostlyHeader, Survey, SurveyedFile, TestName, survey};
pub use self::verify::{MissingDependency, Verification, verify};
use crate::analysis::diff::Diff;
use crate::analysis::{Analysis, Build};
use crate::lanes::NamedLane;
use crate::project::Project;
use crate::suites::Suites;
use crate::{Error, Plan, select};

/// Today's build and tests, to be asked about one change after another.
struct Subject<'a> {
    project: &'a Project<'a>,
    build: Option<Build>,
    suites: Suites,
    lane: NamedLane,
}

impl<'a> Subject<'a> {
    fn load(project: &'a Project<'a>) -> Result<Self, Error> {
        let lane = match project.request.arch.as_slice() {
            [] => NamedLane::new(project, Vec::new(), Hardware::Any),
            names => NamedLane::claimed(project, names)?,
        };
        let build = Build::load(project, &Diff::default())?;
        let suites =
            Suites::list(project, build.as_ref().map(|build| &build.graph), &Default::default())?;
        Ok(Self { project, build, suites, lane })
    }

    /// What a change to the whole of each of these files would select today.
    fn plan(&mut self, files: impl IntoIterator<Item = std::path::PathBuf>) -> Result<Plan, Error> {
        let diff = modified(files);
        let analysis = Analysis::new(self.project, self.build.as_ref(), &diff)?;
        let lanes = |_: &Suites, _| vec![self.lane.clone()];
        select::plan(self.project, &analysis, &mut self.suites, &lanes, None)
    }
}

fn modified(files: impl IntoIterator<Item = std::path::PathBuf>) -> Diff {
    Diff::of(files.into_iter().map(|path| ChangedFile::new(path, ChangeKind::Modified)).collect())
}
