//! Finds AMD GPUs and the code that they can run.
