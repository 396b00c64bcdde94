//! The runner against real programs.

mod ctest_list;
mod ctest_run;
mod listed;
mod process;
mod pytest;
mod running;
