//! The graph and its parts, as data. It uses no other folder.

pub(crate) mod commands;
pub(crate) mod graph;
pub(crate) mod links;
pub(crate) mod manifest;
pub(crate) mod role;
pub(crate) mod unlisted;
pub(crate) mod unrecorded;
