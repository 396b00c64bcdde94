//! The `rocsift` command as users run it, against the real tools. Only the GPU is stood in for.

mod audit;
mod bounds;
mod config;
mod example;
mod gpus;
mod gtest;
mod histories;
mod init;
mod leftovers;
mod losses;
mod machines;
mod makefiles;
mod nvidia;
mod old_outputs;
mod project;
mod random;
mod random_reach;
mod records;
mod released;
mod reused;
mod run;
mod runners;
mod select;
mod stale;
mod suite_keys;
mod verdicts;
