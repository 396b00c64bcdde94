//! Finds the files that a git change touches.
