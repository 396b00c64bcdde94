//! Packed files, locks and programs, with errors that name them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rocsift_syntax::text;
use serde::Serialize;

use crate::error::{At, Error};

/// The most that is unpacked from one file, or compared as text.
pub(crate) const LIMIT: u64 = 256 << 20;
/// The most quotes and opening brackets in a packed file.
const MOST_MARKS: usize = 16 << 20;

/// A file's text, or nothing if it cannot be read.
pub(crate) fn text(path: &Path) -> String {
    text::decode(&rocsift_sys::read(path).unwrap_or_default())
}

/// Writes `value` as gzipped JSON, so that `path` never holds a part of it.
pub(crate) fn write_packed(path: &Path, value: &impl Serialize) -> io::Result<()> {
    rocsift_sys::replace(path, |out| {
        let mut packer = flate2::write::GzEncoder::new(out, flate2::Compression::new(4));
        packer.write_all(&serde_json::to_vec(value)?)?;
        packer.finish().map(drop)
    })
}

/// The JSON inside what [`write_packed`] wrote.
pub(crate) fn unpack(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let json = rocsift_sys::read_at_most(flate2::read::GzDecoder::new(bytes), LIMIT)?;
    // An empty string or list takes three bytes here, and eight times that once it is parsed.
    if memchr::memchr2_iter(b'"', b'[', &json).nth(MOST_MARKS).is_some() {
        return Err(io::Error::other("it holds too many strings and lists"));
    }
    Ok(json)
}

/// Waits until no other process holds the lock `name` in the build tree. Dropping the file frees it.
pub(crate) fn lock(build_dir: &Path, name: &str) -> Result<File, Error> {
    let dir = build_dir.join(".rocsift");
    fs::create_dir_all(&dir).at(&dir)?;
    let path = dir.join(name);
    // Opening a FIFO for writing alone would block.
    let file = File::options().read(true).append(true).create(true).open(&path).at(&path)?;
    file.lock().at(&path)?;
    Ok(file)
}

pub(crate) fn real(path: &Path) -> Result<PathBuf, Error> {
    path.canonicalize().at(path)
}

pub(crate) fn output(command: &mut Command) -> Result<Output, Error> {
    command.output().map_err(|cause| not_started(command, cause))
}

pub(crate) fn not_started(command: &Command, cause: io::Error) -> Error {
    Error::Program { program: command.get_program().display().to_string(), cause }
}

pub(crate) fn name_of(path: &Path) -> String {
    text::of(path.file_name().unwrap_or_default())
}

/// The sources that FetchContent put into its base folder, sorted.
pub(crate) fn fetched(base_dir: &Path) -> Vec<PathBuf> {
    let entries = base_dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<_> = entries.filter(|path| name_of(path).ends_with("-src")).collect();
    folders.sort();
    folders
}

/// A short, collision-free name for some content.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    blake3::hash(bytes.as_ref()).to_hex()[..32].to_owned()
}
