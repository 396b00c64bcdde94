//! Tells the user's options from the project's defaults, as far as reading the CMake code can.
//!
//! The cache does not record who set a value. But if no statement could have put it there, the
//! user did.

use std::path::{Path, PathBuf};

use rocsift_syntax::cmake::{self, Statement, is_on};
use rocsift_syntax::kinds::is_listfile;
use rocsift_syntax::text;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cache::{Cache, Entry, squeeze};
use crate::disk;

/// Commands that may name a variable first, but never write it to the cache.
const READERS: &[&str] = &[
    "if",
    "elseif",
    "else",
    "endif",
    "while",
    "foreach",
    "list",
    "string",
    "math",
    "message",
    "unset",
    "mark_as_advanced",
    "add_feature_info",
    "separate_arguments",
    "get_property",
    "get_target_property",
];

/// What the project's CMake code says about the cache and about the files that it writes.
#[derive(Default)]
pub(crate) struct Declarations {
    writers: FxHashMap<String, Vec<Writer>>,
    /// The patterns of the cache entries whose names are partly computed.
    computed: Vec<String>,
    /// Variables that take their first value from `NAME_INIT`.
    initialised: FxHashSet<String>,
    sets_flags_in_environment: bool,
    written_names: FxHashSet<String>,
    /// The variables that name a place which some statement writes to.
    destinations: FxHashSet<String>,
    /// The words and variables of all statements.
    words: FxHashSet<String>,
    /// For each variable, those whose value may be made from it.
    dependents: FxHashMap<String, FxHashSet<String>>,
}

/// A statement that may set a cache entry. `None` stands for what only running it would tell.
#[derive(Default)]
struct Writer {
    value: Option<String>,
    help: Option<String>,
}

impl Declarations {
    /// Reads those inputs of the configure step that are code, and not CMake's own.
    pub(crate) fn read(inputs: &[PathBuf], cache: &Cache) -> Self {
        let mut declarations = Self::default();
        for input in
            inputs.iter().filter(|input| is_listfile(input) && !is_cmakes_own(input, cache))
        {
            cmake::statements(&disk::text(input))
                .iter()
                .for_each(|statement| declarations.add(statement));
        }
        declarations
    }

    fn add(&mut self, statement: &Statement) {
        let args: Vec<&str> = statement.args.iter().map(String::as_str).collect();
        self.initialised
            .extend(args.iter().filter_map(|arg| arg.strip_suffix("_INIT")).map(str::to_owned));
        self.written_names.extend(written_by(&statement.command, &args).iter().map(|path| {
            let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            name.strip_suffix(".in").unwrap_or(name).to_owned()
        }));
        self.destinations.extend(destinations(&statement.command, &args).filter_map(|path| {
            variables(path).next().filter(|_| path.starts_with("${")).map(str::to_owned)
        }));
        let words =
            args.iter().flat_map(|arg| arg.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let new: Vec<_> =
            words.filter(|word| !self.words.contains(*word)).map(str::to_owned).collect();
        self.words.extend(new);
        if let [name, rest @ ..] = args.as_slice() {
            for variable in rest.iter().flat_map(|arg| variables(arg)) {
                self.dependents.entry(variable.to_owned()).or_default().insert((*name).to_owned());
            }
        }
        let (name, writer) = match (statement.command.as_str(), args.as_slice()) {
            ("option", [name, help]) => (name, Writer::new("OFF", help)),
            ("option", [name, help, value]) => (name, Writer::new(value, help)),
            ("set_property", ["CACHE", name, "PROPERTY", "VALUE", ..]) => (name, Writer::default()),
            (_, [name, value, "CACHE", _, help] | [name, value, "CACHE", _, help, "FORCE"]) => {
                (name, Writer::new(value, help))
            }
            ("set", [name, ..]) if !args.contains(&"CACHE") => {
                let variable = name.strip_prefix("ENV{").unwrap_or_default();
                self.sets_flags_in_environment |=
                    variable.ends_with("FLAGS}") || ["CC}", "CXX}"].contains(&variable);
                return;
            }
            (command, [name, ..]) if !READERS.contains(&command) => (name, Writer::default()),
            _ => return,
        };
        if let (Some((start, _)), Some((_, end))) = (name.split_once("${"), name.rsplit_once('}'))
            && args.contains(&"CACHE")
            && !(start.is_empty() && end.is_empty())
        {
            self.computed.push(format!("{start}*{end}"));
        }
        self.writers.entry((*name).to_owned()).or_default().push(writer);
    }

    /// Whether this entry's value cannot be the project's doing.
    pub(crate) fn is_given(&self, name: &str, entry: &Entry) -> bool {
        if entry.is_from_command_line() {
            return true;
        }
        let writers = self.writers_of(name);
        if writers
            .iter()
            .any(|writer| writer.may_have_declared(entry) && writer.may_have_chosen(entry))
        {
            return false;
        }
        if is_toolchain(name) {
            return !entry.value.is_empty()
                && !self.initialised.contains(name)
                && !self.computed.iter().any(|pattern| text::fits(pattern, name))
                && !self.sets_flags_in_environment;
        }
        writers.iter().any(|writer| writer.may_have_declared(entry))
    }

    /// These variables, and all whose value may be made from them.
    pub(crate) fn with_dependents(&self, mut names: FxHashSet<String>) -> FxHashSet<String> {
        let mut pending: Vec<String> = names.iter().cloned().collect();
        while let Some(name) = pending.pop() {
            let dependents = self.dependents.get(&name).into_iter().flatten();
            pending.extend(dependents.filter(|name| names.insert((*name).clone())).cloned());
        }
        names
    }

    /// Whether the code plainly states this entry's value.
    pub(crate) fn is_default(&self, name: &str, entry: &Entry) -> bool {
        self.writers_of(name)
            .iter()
            .any(|writer| writer.value.is_some() && writer.may_have_chosen(entry))
    }

    /// Whether a statement that writes files names this file or folder.
    pub(crate) fn writes(&self, name: &str) -> bool {
        self.written_names.contains(name)
    }

    /// Whether a statement writes to a path that starts with this variable, or with one made from it.
    pub(crate) fn writes_through(&self, name: &str) -> bool {
        let made = self.with_dependents([name.to_owned()].into_iter().collect());
        !made.is_disjoint(&self.destinations)
    }

    /// Whether any statement has this word.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        self.words.contains(name)
    }

    fn writers_of(&self, name: &str) -> &[Writer] {
        self.writers.get(name).map_or(&[], Vec::as_slice)
    }
}

impl Writer {
    fn new(value: &str, help: &str) -> Self {
        Self {
            value: (!value.contains(['$', '\\', '@'])).then(|| value.to_owned()),
            help: (!help.contains('$')).then(|| squeeze(help)),
        }
    }

    fn may_have_declared(&self, entry: &Entry) -> bool {
        self.help.as_ref().is_none_or(|help| *help == entry.help)
    }

    fn may_have_chosen(&self, entry: &Entry) -> bool {
        // `option` stores any spelling of a truth value as ON or OFF.
        let stored = entry.value.trim_matches('\'');
        let same = |value: &String| {
            value == stored || entry.kind == "BOOL" && is_on(value) == is_on(stored)
        };
        self.value.as_ref().is_none_or(same)
    }
}

fn variables(word: &str) -> impl Iterator<Item = &str> {
    word.split("${").skip(1).filter_map(|reference| Some(reference.split_once('}')?.0))
}

/// The arguments that certainly name a place which the statement writes to.
fn destinations<'a>(command: &str, args: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
    let (sure, keyed) = match (command, args) {
        ("file", ["WRITE" | "APPEND" | "LOCK", _, ..]) | ("configure_file", [_, _, ..]) => {
            (&args[1..2], false)
        }
        ("file", ["TOUCH" | "MAKE_DIRECTORY" | "REMOVE" | "REMOVE_RECURSE", all @ ..]) => {
            (all, false)
        }
        ("file", ["COPY_FILE" | "CREATE_LINK" | "RENAME" | "DOWNLOAD", _, _, ..]) => {
            (&args[2..3], false)
        }
        ("add_subdirectory", [_, _, ..]) => (&args[1..2], false),
        ("make_directory", _) => (args, false),
        _ => (&args[..0], ["file", "execute_process", "export"].contains(&command)),
    };
    let keys = ["DESTINATION", "OUTPUT", "OUTPUT_FILE", "ERROR_FILE", "FILE", "make_directory"];
    let after_keys = args.windows(2).filter(move |pair| keyed && keys.contains(&pair[0]));
    sure.iter().copied().chain(after_keys.map(|pair| pair[1]))
}

/// The arguments that may name a file which the statement writes.
fn written_by<'a>(command: &str, args: &'a [&'a str]) -> &'a [&'a str] {
    match (command, args) {
        ("file", ["WRITE" | "APPEND" | "TOUCH", _, ..]) => &args[1..2],
        (
            "file",
            [
                "GENERATE" | "CONFIGURE" | "COPY" | "COPY_FILE" | "INSTALL" | "CREATE_LINK",
                rest @ ..,
            ],
        ) => rest,
        ("execute_process", _) => args,
        ("configure_file", [_, output, ..]) if output.ends_with(['}', '/']) => args,
        ("configure_file", [_, _, ..]) => &args[1..2],
        _ => &[],
    }
}

/// CMake's own variables that come from the command line or the environment.
pub(crate) fn is_toolchain(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "_BUILD_TYPE",
        "_CONFIGURATION_TYPES",
        "_INSTALL_PREFIX",
        "_TOOLCHAIN_FILE",
        "_MAKE_PROGRAM",
        "_COMPILER",
        "_COMPILER_ARG1",
        "_LAUNCHER",
        "_ARCHITECTURES",
        "_EXPORT_COMPILE_COMMANDS",
        "_COLOR_DIAGNOSTICS",
    ];
    name.starts_with("CMAKE_")
        && (name.contains("_FLAGS") || ENDINGS.iter().any(|ending| name.ends_with(ending)))
}

/// Whether CMake code differs from an `earlier` text in no more than comments and layout.
pub fn reads_alike(path: &Path, earlier: Option<&[u8]>) -> bool {
    fn calls(text: &str) -> Option<Vec<(String, Vec<cmake::Argument<'_>>)>> {
        Some(cmake::parse(text).ok()?.into_iter().map(|call| (call.name, call.args)).collect())
    }
    let Some(then) = earlier.filter(|_| is_listfile(path) && path.is_file()).map(text::decode)
    else {
        return false;
    };
    calls(&then).is_some_and(|then| Some(then) == calls(&disk::text(path)))
}

pub(crate) fn is_cmakes_own(path: &Path, cache: &Cache) -> bool {
    path.iter().any(|part| part == "CMakeFiles")
        || cache.path("CMAKE_ROOT").is_some_and(|root| path.starts_with(root))
}
