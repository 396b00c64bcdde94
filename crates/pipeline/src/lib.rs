//! Selects, builds and runs the tests that a change affects.
