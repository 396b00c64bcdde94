//! What a command, a script or a source names, and what it can do.
//!
//! A [`Reader`] turns code into [`Use`](rocsift_inventory::Use)s of three kinds:
//!
//! | The code | Gives |
//! |---|---|
//! | Starts, loads or opens something whose name is known | That file, and what it leads to |
//! | Does so under a name that it computes | A [`Call`](rocsift_inventory::Call), which reaches every file of that kind |
//! | Holds other text that looks like a file's name | A [`Guess`](rocsift_inventory::Guess), which leads no further |
//!
//! It reads C, C++, HIP, CUDA, Fortran, Python, shell and CMake. Code in any other language can do
//! anything. No other crate guesses.
//!
//! ```no_run
//! use rocsift_references::{Project, Reached, Reader, Scope};
//!
//! let mut reader = Reader::new(&Project::new("/project".as_ref()));
//! let mut scope = Scope::new("/project/rocsift.toml", "/project");
//! reader.line(&mut scope, "sh check.sh data/a.txt");
//! for call in Reached::of(&reader.inventory, &scope.finish()).calls {
//!     println!("{call} can {}", call.can);
//! }
//! ```

mod bounds;
mod commands;
mod compiled;
mod globs;
mod included;
mod listing;
mod names;
mod paths;
mod reached;
mod reader;
mod scripts;

pub use bounds::Bound;
pub use compiled::Source;
pub use globs::{Globs, compile as compile_glob};
pub use included::included;
pub use listing::lists;
pub use names::{Names, glob_in};
pub use reached::Reached;
pub use reader::{Project, Reader, Scope};
pub use rocsift_imports::NameIndex;
pub use rocsift_syntax::kinds::{
    HEADERS, has_extension, is_c_family, is_compiled_code, is_fortran, is_header, is_script,
    is_shared_library, is_translation_unit, reached_by,
};
