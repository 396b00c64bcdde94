//! Finds what Python files import, without importing them.
