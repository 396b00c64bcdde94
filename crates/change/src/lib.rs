//! Finds the files that a git change touches.
//!
//! The change runs from the merge base to the work tree. It is never understated: what cannot be
//! known is an [`Error`] or a [`doubt`](ChangeSet::doubt), not an empty list. Nothing is written to
//! the index or the work tree.
//!
//! ```no_run
//! use rocsift_change::{Query, Repository};
//!
//! let repository = Repository::discover(".".as_ref())?;
//! let change = repository.change(&Query::new("origin/develop"))?;
//! for file in &change.files {
//!     println!("{} {}", file.kind, file.path.display());
//! }
//! # Ok::<(), rocsift_change::Error>(())
//! ```

mod base;
mod change;
mod checkout;
mod collect;
mod error;
mod index;
mod merge_base;
mod past;
mod program;
mod replay;
mod repository;
mod store;
mod tree;
mod worktree;

pub use base::{Base, BaseOrigin};
pub use change::{ChangeKind, ChangeSet, ChangedFile, Commit, Query};
pub use checkout::{State, Status};
pub use error::Error;
pub use past::Checkouts;
pub use program::isolate;
pub use repository::Repository;
