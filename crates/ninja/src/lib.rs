//! Reads Ninja's manifests, logs and depfiles.
//!
//! ```
//! use rocsift_ninja::Manifest;
//!
//! let manifest = Manifest::parse(b"rule cc\n  command = cc -c $in -o $out\nbuild a.o: cc a.c\n")?;
//! let step = manifest.node("./a.o").and_then(|object| manifest.producer(object)).unwrap();
//! assert_eq!(step.command()?, "cc -c a.c -o a.o");
//! # Ok::<(), rocsift_ninja::Error>(())
//! ```
//!
//! The language is Ninja 1.13's, on Unix. A manifest is streamed, never held whole. Each path,
//! value and long list of inputs is stored once, and commands are evaluated on demand.
//!
//! # Limits
//!
//! | What | At most |
//! |---|---|
//! | One statement, or one evaluated command | 256 MiB |
//! | Text made by variables and by files included again | 256 MiB, plus 16 times the input |
//! | Nesting of `include` and `subninja` | 64 |
//!
//! Only regular files are read. Cycles between edges are not looked for: a walk must expect them.

mod build_log;
mod canonical;
mod depfile;
mod deps_log;
mod edge;
mod error;
mod evaluate;
mod file;
mod intern;
mod manifest;
mod parse;
mod scope;

pub use build_log::{BuildLog, Entry};
pub use depfile::Depfile;
pub use deps_log::{Deps, DepsLog};
pub use edge::{Edge, EdgeId};
pub use error::Error;
pub use manifest::{Manifest, NodeId};
