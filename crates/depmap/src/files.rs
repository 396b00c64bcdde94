//! Reads and writes files, and JSON as Python's `json.dump(indent=2)` spells it.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use serde::Serialize;

use crate::Error;

pub(crate) fn json(value: &(impl Serialize + ?Sized)) -> String {
    let text = serde_json::to_string_pretty(value).expect("every key is a string");
    let mut ascii = String::with_capacity(text.len());
    for c in text.chars() {
        if c <= '~' {
            ascii.push(c);
        } else {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(ascii, "\\u{unit:04x}"));
        }
    }
    ascii
}

/// Opens a regular file, or a shell's pipe such as `<(...)`, which has no real path.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    match path.canonicalize() {
        Ok(real) if !real.is_file() => Err(io::Error::other("not a regular file")),
        _ => File::open(path),
    }
}

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    open(path).and_then(|mut file| file.read_to_end(&mut bytes)).map_err(Error::at(path))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(crate) fn write(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(Error::at(path))
}

/// Writes a file that may be too large to hold in memory.
pub(crate) fn stream(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<(), Error> {
    // ext4 sends a file that was truncated straight to the disk, and a new one at leisure.
    if path.symlink_metadata().is_ok_and(|old| old.is_file()) {
        _ = fs::remove_file(path);
    }
    let mut out = BufWriter::with_capacity(1 << 18, File::create(path).map_err(Error::at(path))?);
    write(&mut out).and_then(|()| out.flush()).map_err(Error::at(path))
}

#[cfg(test)]
mod tests {
    #[test]
    fn json_is_ascii_with_surrogate_pairs() {
        assert_eq!(super::json("é\u{7f}😀\"\n~"), r#""\u00e9\u007f\ud83d\ude00\"\n~""#);
    }
}
