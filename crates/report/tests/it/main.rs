//! Tests of the crate through its public API and the files that it writes.

mod bundle;
mod examples;
mod fixtures;
mod github;
mod merge;
mod page;
#[cfg(feature = "s3")]
mod s3;
mod text;
mod upload;
mod verdict;
