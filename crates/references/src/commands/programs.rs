//! What well-known programs do with their arguments.

use rocsift_syntax::text::fits;

/// A kind of program that is not the project's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Program {
    /// Reads no file of the project, whatever it is given.
    Inert,
    /// Reads the files that it is given, and runs none.
    Reads,
    /// The same, and all that is in the folders that it is given.
    Walks,
    /// Starts the command that it is given.
    Launcher,
    /// Runs code that we do not read, or finds by itself what to run.
    Opaque,
    Shell,
    Python,
    Pytest,
    Compiler,
    Cmake,
    /// Builds the targets that it is given.
    Builder,
    /// Any other. It reads what it is given, and may start that.
    Stranger,
}

const TABLE: [(Program, &str); 8] = [
    (
        Program::Inert,
        ": basename break case continue date dirname done echo esac exit false fi function git \
         hostname kill local make_directory mkdir mktemp nproc printf pwd read remove \
         remove_directory return rm rmdir seq set shift sleep touch true umask uname unset wait } \
         expr tr tee which type nvidia-smi rocminfo rocm-smi rocm_agent_enumerator echo_append \
         for ulimit popd chmod",
    ),
    (
        Program::Reads,
        "[ [[ test cat cmp comm compare_files copy copy_directory copy_if_different \
         copy_directory_if_different cp create_symlink cut FileCheck filecheck count file gunzip \
         gzip head install jq ln md5sum mv nm objcopy objdump od ar ranlib readelf readlink \
         realpath rename sed sha1sum sha256sum size sort split-file stat strings strip tail uniq \
         unzip wc xxd zcat cmake_symlink_library cmake_symlink_executable cmake_transform_depfile \
         b2sum cksum sha512sum shasum",
    ),
    (Program::Walks, "diff du egrep fgrep find grep ls rsync tar zip"),
    (
        Program::Launcher,
        "ccache chdir command compute-sanitizer env exec flock gdb ionice ltrace mpiexec mpirun \
         nice nohup not numactl rocprof rocprofv3 sccache setsid srun stdbuf strace sudo taskset \
         time timeout torchrun valgrind xvfb-run",
    ),
    (
        Program::Opaque,
        "bats bazel bazelisk cargo csh docker eval expect fish go guile hatch java julia ksh lit \
         llvm-lit lua luajit m4 meson node nox npm npx octave parallel perl php pip pipx poetry \
         pre-commit prove pwsh Rscript ruby scons tclsh tox trap uv xargs zsh",
    ),
    (
        Program::Compiler,
        "amdclang amdclang++ amdflang c++ cc clang clang++ clang-tidy cpp flang g++ gcc gfortran \
         hipcc icpx icx mpic++ mpicc mpicxx mpif90 nvc nvc++ nvcc nvfortran",
    ),
    (Program::Shell, ". bash dash sh source"),
    (Program::Builder, "gmake make ninja ninja-build"),
];

/// What an option or a subcommand has a program do beyond the files that it is given.
#[derive(Clone, Copy)]
pub(super) enum Extra {
    /// Starts commands.
    Runs,
    /// Opens files that it is not given.
    Opens,
    /// Reads every tracked file.
    ReadsTracked,
    /// Prints their names.
    ListsTracked,
}

/// The programs, and the arguments that ask it of them.
const EXTRAS: [(Extra, &str, &str); 8] = [
    (Extra::Runs, "awk gawk mawk", "*system(*"),
    (Extra::Opens, "awk gawk mawk", "*getline*<*"),
    (Extra::Runs, "find", "-exec -execdir -ok -okdir"),
    (Extra::Opens, "b2sum cksum md5sum sha1sum sha256sum sha512sum shasum", "-c --check"),
    (Extra::Opens, "du sort wc", "--files0-from*"),
    (Extra::Opens, "rsync tar", "-T --files-from*"),
    (Extra::ReadsTracked, "git", "grep --check"),
    (Extra::ListsTracked, "git", "ls-files"),
];

pub(super) fn extras(program: &str, args: &[String]) -> impl Iterator<Item = Extra> {
    let is_given = move |word| args.iter().any(|arg| fits(word, arg));
    let asked = EXTRAS.into_iter().filter(move |(_, programs, words)| {
        programs.split(' ').any(|it| it == program) && words.split(' ').any(is_given)
    });
    asked.map(|(extra, ..)| extra)
}

impl Program {
    /// By a file's name, which may carry a version, and for a compiler a target.
    pub(super) fn named(name: &str) -> Self {
        use std::sync::LazyLock;
        static BY_NAME: LazyLock<rustc_hash::FxHashMap<&str, Program>> = LazyLock::new(|| {
            let rows =
                TABLE.iter().flat_map(|(kind, names)| names.split(' ').map(|it| (it, *kind)));
            rows.collect()
        });
        let plain = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
        let last = plain.rsplit_once("-gnu-").map_or(plain, |(_, last)| last);
        match plain {
            "python" | "pypy" => Self::Python,
            "pytest" | "py.test" => Self::Pytest,
            "cmake" | "ctest" => Self::Cmake,
            "lit.py" => Self::Opaque,
            _ => BY_NAME.get(name).or(BY_NAME.get(last)).copied().unwrap_or(Self::Stranger),
        }
    }

    /// Whether it gives its arguments a meaning of its own, also behind a launcher that we do
    /// not know.
    pub(super) fn takes_over(self) -> bool {
        !matches!(self, Self::Inert | Self::Reads | Self::Walks | Self::Launcher | Self::Stranger)
    }
}
