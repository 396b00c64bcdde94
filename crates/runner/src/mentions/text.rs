//! Holds any bytes in a `str`, so that a path that is not UTF-8 survives a trip through a parser.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// A stray byte is kept as this private-use character plus the byte.
const STRAY: u32 = 0x10_FE00;

/// The text of any bytes. [`encode`] gives them back.
pub(crate) fn decode(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&b| char::from_u32(STRAY + u32::from(b))));
    }
    text
}

/// The bytes that [`decode`] was given.
pub(crate) fn encode(text: &str) -> Vec<u8> {
    if text.is_ascii() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match u8::try_from(u32::from(c).wrapping_sub(STRAY)) {
            Ok(stray) if !stray.is_ascii() => bytes.push(stray),
            _ => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

pub(crate) fn to_path(text: &str) -> PathBuf {
    OsString::from_vec(encode(text)).into()
}

pub(crate) fn of(name: impl AsRef<OsStr>) -> String {
    decode(name.as_ref().as_bytes())
}

/// What follows the last `/`.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn read(path: &Path, limit: u64) -> io::Result<String> {
    Ok(String::from_utf8(read_bytes(path, limit)?).unwrap_or_else(|error| decode(error.as_bytes())))
}

/// Reads a regular file of at most `limit` bytes. A FIFO would block, and a device never end.
pub(crate) fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(format!("it is larger than {limit} bytes")));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
