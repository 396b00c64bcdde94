//! Evidence of how well selection fits a project, and whether it can be trusted.
//!
//! [`survey()`] shows what a change to each file would select, and [`history()`] what past commits
//! would have, or [`history_with_records()`] by running them. [`verify()`] holds the graph to a
//! finished build, and [`mutate()`] breaks files or functions in a scratch copy to look for missed
//! tests.

mod calls;
mod checkpoint;
mod copy;
mod functions;
mod history;
mod mutate;
mod rerun;
mod survey;
mod verify;
mod victims;

pub use self::calls::CostlyCall;
pub use self::history::{History, ReplayedCommit, Saving, history};
pub use self::mutate::{MutateOptions, Mutation, Mutations, Narrowing, mutate};
pub use self::rerun::history_with_records;
pub use self::survey::{CostlyHeader, Survey, SurveyedFile, TestName, survey};
pub use self::verify::{MissingDependency, Verification, verify};
