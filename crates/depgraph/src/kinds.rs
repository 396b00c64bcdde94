//! What a file is, judged by its name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const HEADERS: &[&str] =
    &["h", "hh", "hpp", "hxx", "h++", "H", "cuh", "inc", "inl", "ipp", "tpp", "tcc", "txx", "def"];
const C_SOURCES: &[&str] = &["c", "cc", "cpp", "cxx", "c++", "C", "cu", "hip", "cppm", "ixx"];
const OTHER_SOURCES: &[&str] = &["s", "S", "asm", "m", "mm", "f", "F", "f90", "F90", "cl"];
const OBJECTS: &[&str] = &["o", "obj", "gch", "pch", "pcm", "gcm", "mod"];
const DEVICE_OBJECTS: &[&str] = &["hsaco", "co", "hipfb", "bc", "spv"];
const BOOKKEEPING: &[&str] = &["cmake", "d", "dd", "ddi", "modmap", "pc", "ninja"];

/// What a build output is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A program.
    Executable,
    /// A shared library or a module.
    SharedLibrary,
    /// A static library.
    Archive,
    /// An object file or a precompiled header.
    Object,
    /// A generated C or C++ header.
    Header,
    /// Another name for a versioned library or program.
    Alias,
    /// Marks that a command ran. What the command really writes is not declared.
    Stamp,
    /// A file that only CMake or Ninja reads.
    Bookkeeping,
    /// A file or folder that a command writes without declaring it.
    SideEffect,
    /// Anything else.
    Data,
}

impl Role {
    /// The role of an output whose step is no link.
    pub(crate) fn by_name(path: &Path) -> Self {
        let in_cmake_files = path.parent().is_some_and(|dir| dir.ends_with("CMakeFiles"));
        if has_extension(path, OBJECTS) {
            Self::Object
        } else if is_header(path) {
            Self::Header
        } else if in_cmake_files || has_extension(path, &["stamp"]) {
            Self::Stamp
        } else if has_extension(path, BOOKKEEPING) || path.iter().any(|part| part == "CMakeFiles") {
            Self::Bookkeeping
        } else if has_extension(path, &["a"]) {
            Self::Archive
        } else if is_shared_library(path) {
            Self::SharedLibrary
        } else {
            Self::Data
        }
    }
}

/// Whether the name is that of a C, C++, HIP or CUDA source or header.
pub fn is_c_family(path: &Path) -> bool {
    is_header(path) || has_extension(path, C_SOURCES)
}

/// Whether the name is that of a file that a compiler would be given.
pub fn is_translation_unit(path: &Path) -> bool {
    has_extension(path, C_SOURCES) || has_extension(path, OTHER_SOURCES)
}

pub(crate) fn is_header(path: &Path) -> bool {
    has_extension(path, HEADERS)
}

pub(crate) fn is_compiled_code(path: &Path) -> bool {
    has_extension(path, OBJECTS) || has_extension(path, DEVICE_OBJECTS)
}

pub(crate) fn is_document(path: &Path) -> bool {
    has_extension(path, &["md", "rst", "html", "pdf"])
}

pub(crate) fn is_script(path: &Path) -> bool {
    has_extension(path, &["sh", "bash", "cmake", "py", "pl", "awk", "mk"])
}

fn is_shared_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    name.ends_with(b".so") || memchr::memmem::find(name, b".so.").is_some()
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().and_then(OsStr::to_str).is_some_and(|found| extensions.contains(&found))
}
