//! Follows the variables in a word of CMake code to the paths that it may stand for.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use glob::Pattern;
use rocsift_inventory::is_within;
use rocsift_syntax::cmake::Statement;
use rustc_hash::{FxHashMap, FxHashSet};

use super::handed::after;

/// How many variables deep a word is followed, and into how many values.
const MOST_DEPTH: usize = 5;
const MOST_VALUES: usize = 1000;
/// Stands for a folder that only running the code would tell.
pub(super) const ANY_FOLDER: &str = "/**";
/// Stands for any other text that only running the code would tell.
pub(super) const UNKNOWN: &str = "\0";

/// Where a statement stands: its file, and the definition of the function around it.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    script: &'a Path,
    function: Option<&'a Statement>,
}

/// All statements, indexed by the variable that they set and by the command that they call.
#[derive(Default)]
pub(super) struct Code<'a> {
    pub(super) statements: Vec<(Place<'a>, &'a Statement)>,
    setters: FxHashMap<&'a str, Vec<usize>>,
    calls: FxHashMap<&'a str, Vec<usize>>,
    /// The folder that holds all scripts.
    top: Option<&'a Path>,
    /// How many more references the word at hand may follow.
    budget: Cell<usize>,
}

impl<'a> Code<'a> {
    pub(super) fn new(scripts: &'a [PathBuf], parsed: &'a [Vec<Statement>]) -> Self {
        let mut folders = scripts.first().into_iter().flat_map(|first| first.ancestors().skip(1));
        let top = folders.find(|folder| scripts.iter().all(|script| is_within(script, folder)));
        let mut code = Self { top, ..Self::default() };
        for (script, statements) in scripts.iter().zip(parsed) {
            let mut functions = Vec::new();
            for statement in statements {
                let position = code.statements.len();
                match (statement.command.as_str(), statement.args.as_slice()) {
                    ("function" | "macro", _) => functions.push(statement),
                    ("endfunction" | "endmacro", _) => _ = functions.pop(),
                    (command, _) => match variable_set_by(statement) {
                        Some(name) => code.setters.entry(name).or_default().push(position),
                        None => code.calls.entry(command).or_default().push(position),
                    },
                }
                code.statements
                    .push((Place { script, function: functions.last().copied() }, statement));
            }
        }
        code
    }

    /// The absolute globs that a word may stand for, leaving out those in the build tree.
    pub(super) fn paths(&self, place: Place<'a>, word: &str) -> FxHashSet<String> {
        let absolute = |path: String| match path.starts_with('/') {
            true => path,
            false if path.starts_with(UNKNOWN) => format!("{ANY_FOLDER}/{path}"),
            false => format!("{}/{path}", source_folder(place)),
        };
        self.budget.set(MOST_VALUES);
        self.expand(place, word, 0).into_iter().map(absolute).collect()
    }

    /// The project's files and folders that a word may stand for. An unknown folder is taken to
    /// be one above the script, as `PROJECT_SOURCE_DIR` is.
    pub(super) fn existing(&self, place: Place<'a>, word: &str) -> Vec<PathBuf> {
        let is_ours = |path: &Path| self.top.is_some_and(|top| is_within(path, top));
        let above =
            || place.script.ancestors().take_while(|&path| is_ours(path.parent().unwrap_or(path)));
        let anchor = |glob: String| match glob.strip_prefix(ANY_FOLDER) {
            Some(rest) => above().map(|path| folder_of(path) + rest).collect(),
            None => vec![glob],
        };
        let globs = self.paths(place, word).into_iter().flat_map(anchor);
        let globs = globs.filter(|glob| !glob.contains(UNKNOWN) && !glob.contains(ANY_FOLDER));
        let found = globs.filter_map(|glob| glob::glob(&glob).ok()).flatten().flatten();
        let found = found.map(|path| rocsift_inventory::absolute(Path::new("/"), &path));
        found.filter(|path| is_ours(path)).collect()
    }

    fn expand(&self, place: Place<'a>, word: &str, depth: usize) -> Vec<String> {
        let reference =
            word.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        let Some((before, (name, after))) = reference else { return vec![word.to_owned()] };
        let Some(budget) = self.budget.get().checked_sub(1) else { return Vec::new() };
        self.budget.set(budget);
        let values = match name {
            "CMAKE_CURRENT_LIST_DIR" => vec![folder_of(place.script)],
            "CMAKE_CURRENT_SOURCE_DIR" => vec![source_folder(place)],
            _ if name.ends_with("BINARY_DIR") => return Vec::new(),
            _ => self.values(place, name, depth + 1).unwrap_or_else(|| {
                let is_folder = after.starts_with('/') || name.ends_with("SOURCE_DIR");
                vec![if before.is_empty() && is_folder { ANY_FOLDER } else { UNKNOWN }.into()]
            }),
        };
        let endings = self.expand(place, after, depth);
        let joined = values
            .iter()
            .flat_map(|value| endings.iter().map(move |end| format!("{before}{value}{end}")));
        joined.take(MOST_VALUES).collect()
    }

    /// `None` if nothing is known of the variable. One in lower case is its file's own, if that sets it.
    fn values(&self, place: Place<'a>, name: &str, depth: usize) -> Option<Vec<String>> {
        let is_global = !name.contains(|c: char| c.is_ascii_lowercase());
        let at = |positions: Option<&Vec<usize>>| -> Vec<_> {
            positions.into_iter().flatten().map(|&position| self.statements[position]).collect()
        };
        let mut setters = at(self.setters.get(name));
        setters.retain(|(there, _)| there.function.is_none() || there.function == place.function);
        let mut words: Vec<(Place<'a>, String)> = Vec::new();
        if let Some([function, parameters @ ..]) = place.function.map(|it| it.args.as_slice()) {
            let position = parameters.iter().position(|parameter| parameter == name);
            for (there, call) in at(self.calls.get(function.to_ascii_lowercase().as_str())) {
                let given = match position {
                    Some(position) => call.args.get(position..=position),
                    None if name == "ARGN" => call.args.get(parameters.len()..),
                    None => keyword_values(&call.args, name),
                };
                words.extend(given.into_iter().flatten().map(|word| (there, word.clone())));
            }
        }
        if !is_global && (!words.is_empty() || setters.iter().any(|it| it.0.script == place.script))
        {
            setters.retain(|(there, _)| there.script == place.script);
        }
        for (there, statement) in setters {
            words.extend(assigned(statement).into_iter().map(|word| (there, word)));
        }
        // A statement may build on what the variable held before.
        let own = format!("${{{name}}}");
        let built: Vec<_> = words.extract_if(.., |(_, word)| word.contains(&own)).collect();
        let built = built.iter().filter(|(_, word)| *word != own).flat_map(|(there, word)| {
            words.iter().map(|(_, earlier)| (*there, word.replace(&own, earlier)))
        });
        words.extend(Vec::from_iter(built.take(MOST_VALUES)));
        let values = words.iter().flat_map(|(there, word)| self.expand(*there, word, depth));
        (!words.is_empty() && depth <= MOST_DEPTH).then(|| values.take(MOST_VALUES).collect())
    }
}

fn variable_set_by(statement: &Statement) -> Option<&str> {
    let args = statement.args.as_slice();
    match (statement.command.as_str(), args) {
        ("set" | "foreach" | "get_filename_component" | "find_file", [name, ..]) => Some(name),
        ("list" | "string", [verb, name, ..]) if verb == "APPEND" || verb == "PREPEND" => {
            Some(name)
        }
        ("list", [verb, name, ..]) if verb == "TRANSFORM" => {
            Some(after(args, "OUTPUT_VARIABLE").next().unwrap_or(name))
        }
        ("list", [verb, _, .., name]) if takes_items(verb) => Some(name),
        ("file", [verb, name, ..]) if verb.starts_with("GLOB") => Some(name),
        ("string", [verb, name, ..]) if verb == "CONCAT" => Some(name),
        ("cmake_path", [verb, name, ..]) if verb == "APPEND" || verb == "SET" => {
            Some(after(args, "OUTPUT_VARIABLE").next().unwrap_or(name))
        }
        _ => None,
    }
}

/// Whether `list` puts some items of a list into the variable that comes last.
fn takes_items(verb: &str) -> bool {
    matches!(verb, "GET" | "SUBLIST" | "POP_FRONT" | "POP_BACK")
}

/// What `cmake_parse_arguments` would put into `PREFIX_KEYWORD`.
fn keyword_values<'w>(args: &'w [String], variable: &str) -> Option<&'w [String]> {
    let is_its = |word: &String| variable.strip_suffix(&**word).is_some_and(|it| it.ends_with('_'));
    let values = &args[args.iter().position(|word| is_keyword(word) && is_its(word))? + 1..];
    values.split(|word| is_keyword(word)).next()
}

fn is_keyword(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
}

/// The words that a statement may put into its variable.
fn assigned(statement: &Statement) -> Vec<String> {
    let args = statement.args.as_slice();
    let until = |stop: &str| {
        args[1..]
            .iter()
            .take_while(|word| *word != stop && *word != "PARENT_SCOPE")
            .cloned()
            .collect()
    };
    match (statement.command.as_str(), args) {
        ("file", _) => {
            let base = after(args, "RELATIVE").next();
            let relative = |pattern: String| match base.map(|it| pattern.strip_prefix(it.as_str()))
            {
                None => pattern,
                Some(Some(rest)) => rest.trim_start_matches('/').to_owned(),
                Some(None) => format!("**/{}", pattern.rsplit('/').next().unwrap_or_default()),
            };
            globbed(args).into_iter().map(relative).collect()
        }
        ("list", [verb, list, action, rest @ ..]) if verb == "TRANSFORM" => match (&**action, rest)
        {
            ("PREPEND", [start, ..]) => vec![format!("{start}${{{list}}}")],
            ("APPEND", [end, ..]) => vec![format!("${{{list}}}{end}")],
            _ => vec![UNKNOWN.into()],
        },
        ("string", [verb, name, parts @ ..]) if verb == "APPEND" => {
            vec![format!("${{{name}}}{}", parts.concat())]
        }
        ("string", [verb, name, parts @ ..]) if verb == "PREPEND" => {
            vec![format!("{}${{{name}}}", parts.concat())]
        }
        ("list", [verb, list, ..]) if takes_items(verb) => vec![format!("${{{list}}}")],
        ("list", _) => args[2..].to_vec(),
        ("string", _) => vec![args[2..].concat()],
        ("cmake_path", [verb, name, parts @ ..]) => {
            let parts = parts.iter().take_while(|word| *word != "OUTPUT_VARIABLE");
            let start = (verb == "APPEND").then(|| format!("${{{name}}}"));
            let parts = parts.filter(|word| *word != "NORMALIZE").cloned();
            vec![start.into_iter().chain(parts).collect::<Vec<_>>().join("/")]
        }
        ("find_file", _) => sought(statement),
        ("get_filename_component", [_, path, mode, ..])
            if mode == "ABSOLUTE" || mode == "REALPATH" =>
        {
            vec![path.clone()]
        }
        ("get_filename_component", _) => Vec::new(),
        ("foreach", [_, keyword, kind, lists @ ..]) if keyword == "IN" && kind == "LISTS" => {
            lists.iter().map(|list| format!("${{{list}}}")).collect()
        }
        _ => until("CACHE"),
    }
}

/// The files that `find_file` and its relatives look for, in any folder.
pub(super) fn sought(statement: &Statement) -> Vec<String> {
    let names = match statement.args.as_slice() {
        [_, keyword, names @ ..] if keyword == "NAMES" => names,
        [_, name, ..] => std::slice::from_ref(name),
        _ => &[],
    };
    let forms = |name: &String| match statement.command.as_str() {
        "find_library" => vec![name.clone(), format!("lib{name}.a"), format!("lib{name}.so")],
        _ => vec![name.clone()],
    };
    let names = names.iter().take_while(|word| !is_keyword(word)).flat_map(forms);
    names.map(|name| format!("{ANY_FOLDER}/{name}")).collect()
}

/// In a function or a module, the current folder is the caller's.
fn source_folder(place: Place<'_>) -> String {
    let is_known = place.function.is_none() && place.script.ends_with("CMakeLists.txt");
    if is_known { folder_of(place.script) } else { ANY_FOLDER.into() }
}

fn folder_of(script: &Path) -> String {
    Pattern::escape(&script.parent().unwrap_or(script).to_string_lossy())
}

/// The patterns among the arguments of `file(GLOB ...)`.
pub(super) fn globbed(args: &[String]) -> Vec<String> {
    let pairs = args
        .windows(2)
        .skip(1)
        .filter(|pair| !["RELATIVE", "LIST_DIRECTORIES"].contains(&&*pair[0]));
    let patterns = pairs.map(|pair| &pair[1]).filter(|word| !is_keyword(word));
    let deepen = |pattern: &String| match pattern.rsplit_once('/') {
        _ if args[0] == "GLOB" => pattern.clone(),
        Some((folder, name)) => format!("{folder}/**/{name}"),
        None => format!("**/{pattern}"),
    };
    patterns.map(deepen).collect()
}
