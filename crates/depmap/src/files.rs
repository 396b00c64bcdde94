//! Reads and writes files, and JSON as Python's `json.dump(indent=2)` spells it.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;

use rocsift_pipeline::Error;
use serde::Serialize;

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

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    Ok(rocsift_sys::decode(&rocsift_sys::read_given(path).map_err(Error::io(path))?))
}

pub(crate) fn write(path: &Path, text: &str) -> Result<(), Error> {
    stream(path, |out| out.write_all(text.as_bytes()))
}

/// Writes a file that may be too large to hold in memory.
pub(crate) fn stream(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    rocsift_sys::replace(path, write).map_err(Error::io(path))
}

#[cfg(test)]
mod tests {
    #[test]
    fn json_is_ascii_with_surrogate_pairs() {
        assert_eq!(super::json("é\u{7f}😀\"\n~"), r#""\u00e9\u007f\ud83d\ude00\"\n~""#);
    }
}
