//! What a command tells its caller while it works.

use crate::Plan;

/// Takes [`Progress`], from several threads at once.
pub type Observer<'a> = &'a (dyn Fn(Progress<'_>) + Sync);

/// Something that happened.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// A stage begins that may take a while, such as configuring the base.
    Stage(&'a str),
    /// Something that the user should know, and that stops nothing.
    Warning(&'a str),
    /// A run has its plan.
    Planned(&'a Plan),
    /// Ninja has got this far.
    Building {
        /// The steps that have finished.
        done: u64,
        /// All steps.
        total: u64,
        /// The latest step.
        step: &'a str,
    },
    /// A line that the build printed.
    BuildOutput(&'a str),
    /// This many tests are about to run. A pytest file counts as one until it is expanded.
    Testing(usize),
    /// The tests have got further.
    Test(rocsift_runner::Event<'a>),
    /// A round of a stress run has ended.
    Round(rocsift_runner::Round),
}
