//! The functions of C, C++ and their libraries that reach outside the program.

/// What a function does. A number is the position of the argument that it does it to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    /// Runs its first argument as a line of shell.
    Shell,
    /// Starts a program, with the arguments that follow the next one.
    Start(usize),
    Load(usize),
    Open(usize),
    /// A stream that opens its first argument.
    Stream,
    /// A function of `std::filesystem`, whose name alone is too common to count.
    Filesystem,
    Import,
    Compile,
    Anything,
}

impl Function {
    pub(super) fn named(name: &[u8]) -> Option<Self> {
        // With large files, the C library has each of its functions twice.
        Some(match name.strip_suffix(b"64").unwrap_or(name) {
            b"system" | b"popen" | b"g_spawn_command_line_sync" => Self::Shell,
            b"execl" | b"execle" | b"execlp" | b"execv" | b"execve" | b"execvp" | b"execvpe"
            | b"MPI_Comm_spawn" => Self::Start(0),
            b"posix_spawn" | b"posix_spawnp" | b"execveat" => Self::Start(1),
            b"fexecve"
            | b"SYS_execve"
            | b"__NR_execve"
            | b"wordexp"
            | b"QProcess"
            | b"Popen"
            | b"g_spawn_sync"
            | b"ExecuteAndWait"
            | b"PyRun_SimpleString"
            | b"PyRun_SimpleFile"
            | b"PyRun_String"
            | b"PyRun_File"
            | b"Py_BytesMain"
            | b"Py_Main"
            | b"eval_file"
            | b"PyImport_Import"
            | b"scoped_interpreter"
            | b"luaL_dofile"
            | b"luaL_loadfile"
            | b"Tcl_EvalFile" => Self::Anything,
            b"PyImport_ImportModule" | b"import" | b"import_" => Self::Import,
            b"dlopen"
            | b"lt_dlopen"
            | b"lt_dlopenext"
            | b"g_module_open"
            | b"shared_library"
            | b"LoadLibraryPermanently"
            | b"getPermanentLibrary" => Self::Load(0),
            b"dlmopen"
            | b"hipModuleLoad"
            | b"cuModuleLoad"
            | b"hipLibraryLoadFromFile"
            | b"cuLibraryLoadFromFile"
            | b"cudaLibraryLoadFromFile" => Self::Load(1),
            b"hiprtcCreateProgram"
            | b"hiprtcCompileProgram"
            | b"nvrtcCreateProgram"
            | b"nvrtcCompileProgram"
            | b"clBuildProgram"
            | b"clCompileProgram"
            | b"amd_comgr_do_action"
            | b"tcc_add_file"
            | b"tcc_compile_string" => Self::Compile,
            b"fopen"
            | b"freopen"
            | b"open"
            | b"gzopen"
            | b"opendir"
            | b"scandir"
            | b"glob"
            | b"ftw"
            | b"nftw"
            | b"fts_open"
            | b"access"
            | b"stat"
            | b"lstat"
            | b"chdir"
            | b"realpath"
            | b"readlink"
            | b"symlink"
            | b"SYS_open"
            | b"SYS_openat"
            | b"H5Fopen"
            | b"nc_open"
            | b"sqlite3_open"
            | b"sqlite3_open_v2"
            | b"stbi_load"
            | b"imread"
            | b"LoadFile"
            | b"parse_file"
            | b"xmlReadFile"
            | b"read_json"
            | b"getFileOrSTDIN"
            | b"parseSourceFile"
            | b"g_file_get_contents" => Self::Open(0),
            b"openat" | b"statx" | b"fopen_s" | b"faccessat" | b"fstatat" | b"MPI_File_open" => {
                Self::Open(1)
            }
            b"ifstream"
            | b"fstream"
            | b"wifstream"
            | b"basic_ifstream"
            | b"basic_fstream"
            | b"filebuf"
            | b"directory_iterator"
            | b"recursive_directory_iterator"
            | b"QFile"
            | b"H5File"
            | b"mapped_file_source" => Self::Stream,
            b"exists" | b"file_size" | b"is_directory" | b"is_regular_file" | b"copy"
            | b"copy_file" | b"current_path" | b"create_symlink" | b"create_hard_link"
            | b"is_empty" | b"canonical" | b"status" | b"last_write_time" | b"directory_entry"
            | b"read_symlink" => Self::Filesystem,
            _ => return None,
        })
    }
}

/// Whether a name is also an ordinary word, which counts only where it is called.
pub(super) fn is_common_word(name: &[u8]) -> bool {
    matches!(
        name,
        b"system"
            | b"open"
            | b"glob"
            | b"access"
            | b"stat"
            | b"lstat"
            | b"symlink"
            | b"import"
            | b"import_"
            | b"shared_library"
            | b"parse_file"
            | b"read_json"
            | b"LoadFile"
            | b"ftw"
    )
}

/// Whether a function that we do not know sounds as if it read the file that it is given.
pub(super) fn may_read(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    ["open", "load", "read", "parse", "file"]
        .iter()
        .any(|it| memchr::memmem::find(&name, it.as_bytes()).is_some())
}

/// Whether an `#include` line names a test framework.
pub(super) fn includes_framework(line: &[u8]) -> bool {
    let headers = [
        "gtest.h",
        "gmock.h",
        "catch2/",
        "catch.hpp",
        "catch_amalgamated",
        "doctest.h",
        "boost/test/",
        "unity.h",
    ];
    headers.iter().any(|header| memchr::memmem::find(line, header.as_bytes()).is_some())
}
