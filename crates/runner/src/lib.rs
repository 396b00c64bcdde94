//! Lists and runs ctest, lit, pytest and command suites on GPUs.

mod result;
mod suite;
mod tree;

pub use result::{Attempt, Fault, Status, TestResult};
pub use suite::{CommandTest, Kind, Results, Suite};
pub use tree::Tree;
