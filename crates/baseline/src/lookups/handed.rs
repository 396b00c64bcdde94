//! The files that the configure step hands to programs, and those that these read in turn.

use std::path::{Path, PathBuf};

use rocsift_inventory::Capabilities;
use rocsift_references::{Bound, Project, Reached, Reader, Scope, is_header, reached_by};

/// What the scripts and probes of the configure step read.
#[derive(Debug, Default)]
pub(super) struct Onward {
    reached: Reached,
    root: PathBuf,
}

impl Onward {
    /// Follows the files among `handed`, looking in the folders among them.
    pub(super) fn of(handed: Vec<PathBuf>, root: &Path, bounds: &[Bound]) -> Self {
        let (folders, files): (Vec<_>, Vec<_>) = handed.into_iter().partition(|path| path.is_dir());
        let mut reader = Reader::new(&Project::new(root));
        let mut scope = Scope::of_step(&root.join("CMakeLists.txt"), root);
        scope.extend_python_path(folders);
        files.into_iter().for_each(|file| reader.path(&mut scope, file));
        let mut uses = scope.finish();
        reader.close(bounds, [&mut uses].into_iter());
        Self { reached: Reached::of(&reader.inventory, &uses), root: root.into() }
    }

    pub(super) fn reads(&self, path: &Path) -> bool {
        self.reached.surely_holds(path)
    }

    /// With `vaguely`, which suits a file that has no other use, a capability reaches sources too.
    pub(super) fn may_read(&self, path: &Path, vaguely: bool) -> bool {
        let kind = reached_by(path);
        let counts = vaguely || !kind.meets(Capabilities::COMPILE);
        counts && self.reached.calls.iter().any(|call| call.can.meets(kind))
            || self.may_name(path, vaguely)
    }

    pub(super) fn may_name(&self, path: &Path, vaguely: bool) -> bool {
        self.reached.fits(path, &self.root, vaguely)
    }
}

/// The words of `execute_process`, `try_compile` or `try_run` that may be paths, but for the
/// working folder.
pub(super) fn operands(args: &[String]) -> Vec<String> {
    let folder = working_folder(args);
    let words = args.iter().filter(|&word| Some(word) != folder);
    // A word with spaces may be a line of shell.
    let words = words.flat_map(|word| word.split([' ', ';']).chain([word.as_str()]));
    let values = words.filter_map(|word| word.rsplit('=').next());
    let values = values.map(|word| word.trim_start_matches("-I"));
    // A bare word, such as `VERSION` or `install`, can be a file only in the working folder.
    let (mut words, bare): (Vec<_>, Vec<_>) =
        values.map(String::from).partition(|word| word.contains(['.', '/', '$']));
    for module in after(args, "-m").map(|name| name.replace('.', "/")) {
        words.extend([format!("{module}.py"), format!("{module}/__main__.py")]);
    }
    if let Some(folder) = folder {
        let all = words.iter().chain(&bare);
        let relative = all.filter(|word| !word.is_empty() && !word.starts_with(['/', '$']));
        words.extend(relative.map(|word| format!("{folder}/{word}")).collect::<Vec<_>>());
    }
    words.sort_unstable();
    words.dedup();
    words
}

pub(super) fn working_folder(args: &[String]) -> Option<&String> {
    after(args, "WORKING_DIRECTORY").next()
}

/// The word after each `keyword`.
pub(super) fn after<'a>(args: &'a [String], keyword: &'a str) -> impl Iterator<Item = &'a String> {
    args.windows(2).filter(move |pair| pair[0] == keyword).map(|pair| &pair[1])
}

/// The places of the headers in a call such as `check_symbol_exists`, and where they are sought.
pub(super) fn checked_headers(args: &[String]) -> Vec<String> {
    const FOLDERS: &str = "${CMAKE_REQUIRED_INCLUDES}";
    let words = args.iter().flat_map(|arg| arg.split(['<', '>', '"', '\\', ';', ' ', '\n']));
    let place = |header: &str| match header.starts_with(['/', '$']) {
        true => header.to_owned(),
        false => format!("{FOLDERS}/{header}"),
    };
    words.filter(|word| is_header(word.as_ref())).map(place).chain([FOLDERS.to_owned()]).collect()
}
