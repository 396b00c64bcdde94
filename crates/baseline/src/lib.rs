//! Compares a CMake build with the build of its base commit.
