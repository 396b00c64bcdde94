//! Careful reading and writing of files, and running of programs.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

use serde::Serialize;

use crate::error::{At, Error};

/// The most that is read from one file, or unpacked from it.
pub(crate) const LIMIT: u64 = 256 << 20;
/// The most quotes and opening brackets in a packed file.
const MOST_MARKS: usize = 16 << 20;

/// Reads a regular file. A FIFO would block and a device might never end.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    read_bounded(File::open(path)?)
}

fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(LIMIT + 1).read_to_end(&mut bytes)? as u64 > LIMIT {
        return Err(io::Error::other(format!("larger than {} MB", LIMIT >> 20)));
    }
    Ok(bytes)
}

/// A file's text, or nothing if it cannot be read.
pub(crate) fn text(path: &Path) -> String {
    decode(&read(path).unwrap_or_default())
}

/// Writes `value` as gzipped JSON, so that `path` never holds a part of it.
pub(crate) fn write_packed(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(dir)?;
    let mut packer = flate2::write::GzEncoder::new(&mut draft, flate2::Compression::new(4));
    packer.write_all(&serde_json::to_vec(value)?)?;
    packer.finish()?.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// The JSON inside what [`write_packed`] wrote.
pub(crate) fn unpack(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let json = read_bounded(flate2::read::GzDecoder::new(bytes))?;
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

/// Copies a file, link or folder over whatever is at `to`.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<(), Error> {
    remove(to);
    for entry in walkdir::WalkDir::new(from).follow_root_links(false) {
        let entry = entry.map_err(io::Error::from).at(from)?;
        let below = entry.path().strip_prefix(from).unwrap_or(Path::new(""));
        let copy: PathBuf = to.components().chain(below.components()).collect();
        let kind = entry.file_type();
        let dir = if kind.is_dir() { &copy } else { copy.parent().unwrap_or(to) };
        fs::create_dir_all(dir).at(dir)?;
        if kind.is_symlink() {
            symlink(fs::read_link(entry.path()).at(entry.path())?, &copy).at(&copy)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), &copy).at(entry.path())?;
        }
    }
    Ok(())
}

/// Removes a file, link or folder if it can.
pub(crate) fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

pub(crate) fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

pub(crate) fn real(path: &Path) -> Result<PathBuf, Error> {
    path.canonicalize().at(path)
}

/// `path` as seen from `dir`, without `.` and `..`.
pub(crate) fn absolute(dir: &Path, path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in dir.join(path).components() {
        if part == Component::ParentDir {
            result.pop();
        } else {
            result.push(part);
        }
    }
    result
}

pub(crate) fn output(command: &mut Command) -> Result<Output, Error> {
    command.output().map_err(|cause| not_started(command, cause))
}

pub(crate) fn not_started(command: &Command, cause: io::Error) -> Error {
    Error::Program { program: command.get_program().display().to_string(), cause }
}

/// Bytes that are not UTF-8 become these private-use characters, and come back in [`path_from`].
const ESCAPES: u32 = 0x10_FE00;

/// Text that keeps any bytes.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(
            chunk.invalid().iter().filter_map(|&byte| char::from_u32(ESCAPES + u32::from(byte))),
        );
    }
    text
}

pub(crate) fn text_of(path: impl AsRef<OsStr>) -> String {
    decode(path.as_ref().as_bytes())
}

pub(crate) fn name_of(path: &Path) -> String {
    text_of(path.file_name().unwrap_or_default())
}

/// The inverse of [`text_of`].
pub(crate) fn path_from(text: &str) -> PathBuf {
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match u8::try_from(u32::from(c).wrapping_sub(ESCAPES)) {
            Ok(byte) if !byte.is_ascii() => bytes.push(byte),
            _ => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    OsStr::from_bytes(&bytes).into()
}

/// A short, collision-free name for some content.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    blake3::hash(bytes.as_ref()).to_hex()[..32].to_owned()
}
