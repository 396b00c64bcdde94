//! Finds what C, C++ and HIP units include, without compiling them.
