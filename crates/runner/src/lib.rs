//! Lists and runs ctest, lit, pytest and command suites on GPUs.

mod adapter;
mod cancel;
mod context;
mod environment;
mod error;
mod fault;
mod log;
mod process;
mod result;
mod suite;
mod tree;

pub use adapter::{Adapter, Case, Constraints, Expansion, Outcome, Task, Worker, adapter};
pub use cancel::Cancel;
pub use context::Context;
pub use environment::{gpu_variables, stripped_variables};
pub use error::Error;
pub use log::{Log, Sink, Stream};
pub use process::{Captured, End, Launch, Process, Reply};
pub use result::{Attempt, Fault, Status, TestResult};
pub use suite::{CommandTest, Kind, Results, Suite};
pub use tree::Tree;
