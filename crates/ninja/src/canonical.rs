//! Ninja's spelling of a path: no `.`, no doubled or final `/`, and `..` resolved by text alone.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) fn canonical(path: &[u8]) -> Cow<'_, [u8]> {
    if is_plain(path) {
        return Cow::Borrowed(path);
    }
    let mut kept: Vec<&[u8]> = Vec::new();
    for component in path.split(|&byte| byte == b'/') {
        match component {
            b"" | b"." => {}
            b".." if kept.last().is_some_and(|last| *last != b"..") => {
                kept.truncate(kept.len() - 1)
            }
            _ => kept.push(component),
        }
    }
    let mut spelling = kept.join(&b'/');
    if path.starts_with(b"/") {
        spelling.insert(0, b'/');
    } else if spelling.is_empty() {
        spelling.push(b'.');
    }
    Cow::Owned(spelling)
}

pub(crate) fn canonical_path(path: &Path) -> Cow<'_, [u8]> {
    canonical(path.as_os_str().as_bytes())
}

/// Whether there is plainly nothing to do. It has no early exit, so that it is vectorised.
fn is_plain(path: &[u8]) -> bool {
    let [first, rest @ ..] = path else { return true };
    let suspect = path.iter().zip(rest).fold(false, |found, (&byte, &next)| {
        found | ((byte == b'/') & ((next == b'/') | (next == b'.')))
    });
    !suspect && *first != b'.' && !path.ends_with(b"/")
}
