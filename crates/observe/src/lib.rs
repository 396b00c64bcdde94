//! Watches which files a process tree opens, starts, lists or looks for in vain.
//!
//! A seccomp filter hands each system call that names a file to a thread of ours, which notes the
//! file and lets the call go on. That needs no privileges and no preloaded library, so it covers
//! static programs, and sanitizers and debuggers work under it.
//!
//! ```
//! use std::process::Command;
//!
//! let observer = rocsift_observe::Observer::default();
//! let (mut child, watch) = observer.spawn(Command::new("ls").arg("/etc"))?;
//! child.wait()?;
//! let (trace, files) = (watch.take(), observer.files());
//! for (file, touch) in &trace.files {
//!     println!("{} {touch:?}", files[file.index()].path.display());
//! }
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! [`Observer::with_code`] also sees which of the project's functions run: see [`Trace::code`] and
//! [`PythonUse`].
//!
//! # Remarks
//!
//! A watched program can speak to us by asking `access` for a path below `/proc/rocsift/`:
//!
//! | Path below it | Meaning |
//! |---|---|
//! | `hush`, `resume` | Between the two, what this thread lists or finds does not count. What it reads or misses does |
//! | `label` | What the next `git` does is no input, until this thread's next call |
//! | `names/PATTERN/FOLDER` | Some of the names in a folder matter. See [`Trace::lookups`] |
//! | `unlist/FOLDER` | This thread's earlier listings of the folder do not count |
//! | Anything else | Kept in [`Trace::remarks`] |

mod calls;
mod code;
mod files;
mod filter;
mod kernel;
mod program;
mod resolve;
mod sockets;
mod spawn;
mod trace;
mod tree;

pub use code::{Executed, Lapse, Loaded, PythonModule, PythonUse};
pub use files::{File, FileId, Version};
pub use spawn::{Observer, Watch};
pub use trace::{Doubt, Touch, Trace, TreeId};
