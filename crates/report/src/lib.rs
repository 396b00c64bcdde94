//! Writes, merges and uploads bundles of test results.
