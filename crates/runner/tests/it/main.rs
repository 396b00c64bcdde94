//! The runner against real programs.

mod process;
