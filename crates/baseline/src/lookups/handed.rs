//! Follows the scripts and probes that the configure step runs to the files that those read.

use std::path::{Path, PathBuf};

use rocsift_imports::Resolver;
use rocsift_inventory::{Inventory, Use};
use rustc_hash::FxHashSet;

/// What the files that are handed to a program import, include or name.
#[derive(Debug, Default)]
pub(super) struct Onward {
    paths: FxHashSet<PathBuf>,
    /// The names of the files whose folder is computed.
    names: FxHashSet<String>,
}

impl Onward {
    /// The folders among `handed` are where the files among them look for others.
    pub(super) fn from(handed: Vec<PathBuf>) -> Self {
        let (folders, files): (Vec<_>, Vec<_>) = handed.into_iter().partition(|path| path.is_dir());
        let resolver = Resolver::new(folders.clone(), &[], &[]);
        let mut resolver = folders.into_iter().fold(resolver, Resolver::working_dir);
        let mut inventory = Inventory::default();
        let starts: Vec<_> =
            files.iter().filter_map(|file| resolver.any_file(&mut inventory, file)).collect();

        let mut onward = Self { paths: files.into_iter().collect(), ..Self::default() };
        let (mut pending, mut seen) = (Vec::from_iter(&starts), FxHashSet::default());
        while let Some(used) = pending.pop() {
            match used {
                Use::Group(id) if seen.insert(id) => {
                    pending.extend(&inventory.groups[id.index()].uses);
                }
                Use::Path(path) => _ = onward.paths.insert(path.clone()),
                Use::Name(name) => _ = onward.names.insert(name.clone()),
                Use::Maybe(guess) if matches!(**guess, Use::Name(_)) => pending.push(guess),
                _ => {}
            }
        }
        onward
    }

    pub(super) fn holds(&self, path: &Path) -> bool {
        path.ancestors().any(|name| self.paths.contains(name))
    }

    pub(super) fn holds_namesake(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| self.names.contains(&*name.to_string_lossy()))
    }
}

/// The words of `execute_process`, `try_compile` or `try_run` that may be paths.
pub(super) fn operands(args: &[String]) -> Vec<String> {
    let after = |keyword: &str| {
        args.windows(2).filter(|pair| pair[0] == keyword).map(|pair| &pair[1]).collect::<Vec<_>>()
    };
    let values = args.iter().filter_map(|word| word.rsplit('=').next());
    let values = values.flat_map(|list| list.split(';')).map(|word| word.trim_start_matches("-I"));
    let mut words: Vec<_> =
        values.filter(|word| word.contains(['.', '/', '$'])).map(String::from).collect();
    for module in after("-m").into_iter().map(|name| name.replace('.', "/")) {
        words.extend([format!("{module}.py"), format!("{module}/__main__.py")]);
    }
    for folder in after("WORKING_DIRECTORY") {
        let relative = words.iter().filter(|word| !word.starts_with(['/', '$']));
        words.extend(relative.map(|word| format!("{folder}/{word}")).collect::<Vec<_>>());
    }
    words
}

/// The places of the headers in a call such as `check_symbol_exists`, and where they are sought.
pub(super) fn checked_headers(args: &[String]) -> Vec<String> {
    const FOLDERS: &str = "${CMAKE_REQUIRED_INCLUDES}";
    let words = args.iter().flat_map(|arg| arg.split(['<', '>', '"', '\\', ';', ' ', '\n']));
    let is_header = |word: &&str| [".h", ".hh", ".hpp"].iter().any(|end| word.ends_with(end));
    let place = |header: &str| match header.starts_with(['/', '$']) {
        true => header.to_owned(),
        false => format!("{FOLDERS}/{header}"),
    };
    words.filter(is_header).map(place).chain([FOLDERS.to_owned()]).collect()
}
