//! The interfaces that stand in for other teams' scripts, pinned on the real binaries.

mod kernels;
mod maps;
mod migration;
mod pipelines;
mod project;
mod selections;
