//! Tests against the real CMake, Ninja and git.

mod base;
mod differences;
mod fixture;
mod options;
mod regeneration;
mod snapshots;
