//! A stand-in for Composable Kernel's dependency-parser: its file formats, and its [`commands`].
//!
//! A [`DependencyMap`] says which executables each file feeds, [`TestsToRun`] is a selection made
//! from one, and [`Smoke`] is the check of that selection against the build. Every writer is
//! deterministic, and its JSON has a 2-space indent, ASCII escapes and no final newline.
//!
//! ```
//! use rocsift_depmap::DependencyMap;
//!
//! let map = DependencyMap::parse(br#"{"include/gemm.hpp": ["bin/test_gemm"]}"#.as_slice())?;
//! assert_eq!(map.affected_by(["include/gemm.hpp"]), ["bin/test_gemm"]);
//! # Ok::<(), std::io::Error>(())
//! ```

pub mod commands;
mod files;
mod map;
mod mode;
mod pattern;
mod read;
mod selection;
mod smoke;
mod write;

pub use map::{DependencyMap, Origin};
pub use mode::Mode;
pub use pattern::Pattern;
pub use selection::TestsToRun;
pub use smoke::Smoke;

/// The map that `parse` writes beside the manifest.
pub const MAP_FILE: &str = "enhanced_dependency_mapping.json";
/// The same map as a table.
pub const CSV_FILE: &str = "enhanced_file_executable_mapping.csv";
/// The usual name of a selection.
pub const SELECTION_FILE: &str = "tests_to_run.json";
