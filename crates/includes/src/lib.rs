//! Finds what C, C++ and HIP units include, without compiling them.
//!
//! ```no_run
//! use std::path::Path;
//! use rocsift_includes::{Options, Scan, Unit};
//!
//! let command = "hipcc --offload-arch=gfx90a -I../include -c ../gemm.cpp -o gemm.o";
//! let units = Unit::from_command(command.as_ref(), Path::new("/project/build"), None);
//! let mut options = Options::default();
//! options.roots.push("/project".into());
//! let scan = Scan::new(&units, &options);
//! let readers = scan.readers(Path::new("/project/include/mfma.hpp"), &|gpu| gpu == "gfx90a");
//! ```
//!
//! Each compiler is asked once for its macros, search path and device passes. Each file is lexed
//! once, down to its directives. Those are then run for every pass of every unit, system headers
//! included. A condition is decided only when it is certain; otherwise both branches count, and
//! the macros that they define keep both values.

mod bytes;
mod cache;
mod command;
mod compiler;
mod disk;
mod eval;
#[doc(hidden)]
pub mod fuzz;
mod index;
mod layout;
mod lex;
mod mentions;
mod plan;
mod record;
mod scan;
mod sieve;
mod symbols;
mod table;
mod tree;
mod walk;

use std::collections::HashSet;
use std::path::PathBuf;

pub use command::Unit;
pub use compiler::Compiler;
pub use mentions::mentioned;
pub use scan::{Passes, Scan};

/// What a scan should know about the tree. All paths are absolute.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The repository and the build tree. Only files below these are listed; with none, all are.
    pub roots: Vec<PathBuf>,
    /// Where a scan is kept for the next. Deleting it is always safe.
    pub cache_dir: Option<PathBuf>,
    /// Files that the build will generate and that are missing or out of date. They count as
    /// existing, and are never read.
    pub pending: HashSet<PathBuf>,
}
