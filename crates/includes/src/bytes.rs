//! Paths and names as plain bytes, which hash and compare much faster than `Path`.

use std::ffi::OsStr;
use std::hash::Hash;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3Default;

pub(crate) fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn of(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// `name` as seen from `directory`. Any `..` stays, since a symlink may come before it.
pub(crate) fn absolute(directory: &Path, name: &[u8]) -> PathBuf {
    path(&tidy(of(&directory.join(path(name))))).to_owned()
}

/// Drops `.` components, and doubled and final slashes.
pub(crate) fn tidy(name: &[u8]) -> Vec<u8> {
    let mut tidied = Vec::with_capacity(name.len());
    tidied.extend(name.first().filter(|&&byte| byte == b'/'));
    for component in components(name) {
        push(&mut tidied, component);
    }
    tidied
}

pub(crate) fn components(name: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    name.split(|&byte| byte == b'/').filter(|part| !matches!(*part, b"" | b"."))
}

pub(crate) fn push(folder: &mut Vec<u8>, name: &[u8]) {
    if folder.last().is_some_and(|&byte| byte != b'/') {
        folder.push(b'/');
    }
    folder.extend_from_slice(name);
}

pub(crate) fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    let mut joined = if name.starts_with(b"/") { Vec::new() } else { folder.to_vec() };
    push(&mut joined, name);
    joined
}

pub(crate) fn parent(file: &[u8]) -> &[u8] {
    memchr::memrchr(b'/', file).map_or(&[], |slash| &file[..slash.max(1)])
}

pub(crate) fn file_name(file: &[u8]) -> &[u8] {
    memchr::memrchr(b'/', file).map_or(file, |slash| &file[slash + 1..])
}

/// Whether `file` is `folder` or lies below it.
pub(crate) fn is_within(file: &[u8], folder: &[u8]) -> bool {
    file.strip_prefix(folder).is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || folder == b"/")
}

pub(crate) fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(separator, bytes).map(|at| (&bytes[..at], &bytes[at + 1..]))
}

/// A hash that is wide enough to stand for the value.
pub(crate) fn digest(value: &(impl Hash + ?Sized)) -> u128 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}
