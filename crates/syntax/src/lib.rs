//! The one shell lexer, CMake reader and table of extensions. Nothing is run or expanded.
//!
//! This crate is internal to rocsift, and its API may change in any release.

pub mod cmake;
pub mod kinds;
pub mod secret;
pub mod shell;
pub mod text;
