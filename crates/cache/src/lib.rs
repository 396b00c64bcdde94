//! Keeps what was learned from files for as long as they are unchanged.
//!
//! A [`Stamp`] tells whether a file may have changed, a [`Store`] holds a value between runs, and
//! [`Store::extracts`] joins the two. A store that is missing, damaged or of another format only
//! costs time.

mod extracts;
mod stamp;
mod store;

pub use stamp::{Stamp, read};
pub use store::Store;
