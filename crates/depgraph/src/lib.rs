//! Which files feed which outputs of a Ninja build.
