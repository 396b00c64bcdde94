//! A scratch copy of the project, in which the audits build and run tests.

use std::fs;
use std::path::{Path, PathBuf};

use rocsift_baseline::ScratchCopy;
use rocsift_pipeline::{
    Config, Error, Finished, Inspection, Observer, Progress, Request, RunOptions, run,
};
use rocsift_runner::Status;
use rocsift_sys::TempDir;

pub(crate) struct Copy {
    /// Asks for the copy what the user asked for the project, with a record store of its own.
    pub(crate) request: Request,
    /// The folder that holds the copy's sources and its build tree.
    pub(crate) folder: PathBuf,
    copy: ScratchCopy,
    scratch: TempDir,
}

impl Copy {
    pub(crate) fn of(
        project: &Inspection<'_>,
        request: &Request,
        observer: Observer<'_>,
    ) -> Result<Self, Error> {
        if project.repository().is_none() {
            return Err(Error::Usage("this audit needs a git repository, to copy it".into()));
        }
        observer(Progress::Stage("Making a scratch copy"));
        let scratch = rocsift_sys::scratch().map_err(Error::io(std::env::temp_dir()))?;
        let folder = scratch.path().join("copy");
        fs::create_dir(&folder).map_err(Error::io(&folder))?;
        let copy = ScratchCopy::new(&project.description(), project.tree(), &folder)?;
        // The copy lacks what git ignores, as it may a configuration that is being tried out.
        let configuration = project.root().join(Config::FILE_NAME);
        let copied = copy.path(&configuration);
        if configuration.is_file() && !copied.exists() {
            let text = rocsift_sys::read(&configuration).map_err(Error::io(&configuration))?;
            rocsift_sys::write(&copied, text).map_err(Error::io(&copied))?;
        }
        let mut request = request.clone();
        request.project = Some(copy.path(project.root()));
        request.build = project.tree().map(|tree| copy.path(tree.dir()));
        request.records = Some(scratch.path().join("records").to_string_lossy().into_owned());
        Ok(Self { request, folder, copy, scratch })
    }

    /// Where the copy has a file of the project.
    pub(crate) fn path(&self, original: &Path) -> PathBuf {
        self.copy.path(original)
    }

    /// A private place beside the copy.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// A run in the copy. Tests may fail in it, but it must be complete.
    pub(crate) fn run(
        &self,
        request: &Request,
        mut how: RunOptions,
        observer: Observer<'_>,
    ) -> Result<Finished, Error> {
        how.out = Some(self.beside("bundle"));
        let finished = run(request, &how, observer)?;
        match finished.exit_status {
            0 | 1 => Ok(finished),
            3 => Err(Error::Machine(machine_fault(&finished))),
            _ => Err(rocsift_runner::Error::Cancelled.into()),
        }
    }
}

fn machine_fault(finished: &Finished) -> String {
    let report = &finished.report;
    let not_run = report.failures.iter().filter(|failure| failure.result.status == Status::NotRun);
    let mut causes =
        not_run.filter_map(|it| it.result.message.as_ref()).chain(&report.verdict.problems);
    let cause = causes.next().unwrap_or(&report.verdict.headline);
    format!("a test cannot run here ({cause}); `--arch none` leaves out those that need a GPU")
}
