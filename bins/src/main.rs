//! Builds and runs the least that a change needs on the GPU at hand.

fn main() {}
