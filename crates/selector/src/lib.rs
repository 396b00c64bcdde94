//! Decides, with a reason, which tests a change affects.
