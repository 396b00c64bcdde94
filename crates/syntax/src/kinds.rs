//! What a file is, judged by its name. This is the one table of extensions.

use std::ffi::OsStr;
use std::path::Path;

use rocsift_inventory::Capabilities;

/// The endings of C, C++, HIP and CUDA headers.
pub const HEADERS: &[&str] =
    &["h", "hh", "hpp", "hxx", "h++", "H", "cuh", "inc", "inl", "ipp", "tpp", "tcc", "txx", "def"];
const C_SOURCES: &[&str] = &["c", "cc", "cpp", "cxx", "c++", "C", "cu", "hip", "cppm", "ixx"];
const FORTRAN: &[&str] = &[
    "f", "F", "f77", "F77", "f90", "F90", "f95", "F95", "f03", "F03", "f08", "F08", "for", "For",
    "FOR", "ftn", "FTN", "fpp", "FPP", "cuf", "CUF",
];
const OTHER_SOURCES: &[&str] = &["s", "S", "asm", "m", "mm", "cl"];
const COMPILED_CODE: &[&str] =
    &["o", "obj", "hsaco", "co", "hipfb", "bc", "spv", "cubin", "fatbin", "ptx"];
const UNREAD_SCRIPTS: &[&str] =
    &["pl", "lua", "rb", "awk", "mk", "tcl", "exp", "js", "jl", "R", "php", "zsh", "csh", "bats"];
/// The files that Make reads unasked.
pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// The language of a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// POSIX shell or Bash.
    Shell,
    /// What `cmake -P` runs.
    Cmake,
    /// Python 3.
    Python,
    /// Perl, Make and the like, which we do not read.
    Unread,
}

impl Language {
    fn by_name(path: &Path) -> Option<Self> {
        match path.extension().and_then(OsStr::to_str) {
            Some("sh" | "bash") => Some(Self::Shell),
            Some("cmake") => Some(Self::Cmake),
            Some("py") => Some(Self::Python),
            Some(other) => UNREAD_SCRIPTS.contains(&other).then_some(Self::Unread),
            None => MAKEFILES.iter().any(|name| path.ends_with(name)).then_some(Self::Unread),
        }
    }

    /// By its `#!` line, or else by its name.
    pub fn of(path: &Path) -> Option<Self> {
        let start = rocsift_sys::head(path, 128).unwrap_or_default();
        let Some(start) = start.strip_prefix(b"#!") else { return Self::by_name(path) };
        let start = String::from_utf8_lossy(start);
        let mut words = start.lines().next().unwrap_or_default().split([' ', '/']);
        let language = words.find_map(|word| match word {
            "sh" | "bash" | "dash" => Some(Self::Shell),
            "cmake" => Some(Self::Cmake),
            _ => word.starts_with("python").then_some(Self::Python),
        });
        language.or(Some(Self::Unread))
    }
}

/// The capabilities that can reach a file of this name, unless the build compiles it.
pub fn reached_by(path: &Path) -> Capabilities {
    let (open, compile) = (Capabilities::OPEN, Capabilities::COMPILE);
    match Language::by_name(path) {
        Some(Language::Python | Language::Cmake) => Capabilities::START,
        Some(_) => Capabilities::START | open,
        None if path.ends_with("CMakeLists.txt") || path.ends_with("meson.build") => {
            Capabilities::NONE
        }
        // These endings are as common for tables as for code.
        None if has_extension(path, &["inc", "def", "cl", "m"]) => compile | open,
        None if is_header(path) || is_translation_unit(path) => compile,
        None if is_shared_library(path) => Capabilities::LOAD,
        None if has_extension(path, COMPILED_CODE) => Capabilities::LOAD | compile | open,
        None if has_extension(path, &["a", "mod", "fi", "fh", "pxd", "pxi"]) => compile | open,
        None => open,
    }
}

/// The endings of code, which [`Capabilities::OPEN`] does not reach.
pub fn code_extensions() -> impl Iterator<Item = &'static str> {
    [HEADERS, C_SOURCES, FORTRAN, OTHER_SOURCES, &["py", "cmake"]].into_iter().flatten().copied()
}

/// Whether the name is that of a C, C++, HIP or CUDA source or header.
pub fn is_c_family(path: &Path) -> bool {
    is_header(path) || has_extension(path, C_SOURCES)
}

/// Whether the name is that of a file that a compiler would be given.
pub fn is_translation_unit(path: &Path) -> bool {
    has_extension(path, C_SOURCES) || is_fortran(path) || has_extension(path, OTHER_SOURCES)
}

/// Whether the name is that of a C, C++, HIP or CUDA header.
pub fn is_header(path: &Path) -> bool {
    has_extension(path, HEADERS)
}

/// Whether the name is that of a Fortran source.
pub fn is_fortran(path: &Path) -> bool {
    has_extension(path, FORTRAN)
}

/// Whether the name is that of an object file or a code object.
pub fn is_compiled_code(path: &Path) -> bool {
    has_extension(path, COMPILED_CODE)
}

/// Whether the name is that of a script, in whichever language.
pub fn is_script(path: &Path) -> bool {
    Language::by_name(path).is_some()
}

/// Whether the name is that of CMake code.
pub fn is_listfile(path: &Path) -> bool {
    path.ends_with("CMakeLists.txt") || has_extension(path, &["cmake"])
}

/// Whether the name is that of a shared library, with or without a version.
pub fn is_shared_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.ends_with(b".so") || memchr::memmem::find(name, b".so.").is_some()
}

/// Whether the name ends in one of these.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    // `Path::extension` takes the whole path apart, and this is asked of every file of a build.
    let name = rocsift_inventory::split(path).map_or(&[][..], |(_, name)| name.as_encoded_bytes());
    let dot = name.iter().rposition(|&byte| byte == b'.').filter(|&at| at > 0);
    dot.is_some_and(|at| extensions.iter().any(|it| it.as_bytes() == &name[at + 1..]))
}
