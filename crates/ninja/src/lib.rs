//! Reads Ninja's manifests, logs and depfiles.
