//! Tests of the public API, most of them against the real Ninja.

mod generated;
mod language;
mod limits;
mod logs;
mod oracle;
mod projects;
