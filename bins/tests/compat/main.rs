//! The interfaces that stand in for other teams' scripts, pinned on the real binaries.

mod maps;
mod pipelines;
mod project;
mod selections;
