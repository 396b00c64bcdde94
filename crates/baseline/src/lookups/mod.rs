//! The files that CMake code reads or lists without making them inputs of the configure step.

mod code;
mod handed;

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use self::code::{Code, UNKNOWN, globbed};
use self::handed::Onward;
use crate::{disk, listfile};

/// What a project's CMake code looks at by itself, as far as reading the code tells.
#[derive(Debug, Default)]
pub struct Lookups {
    read: Vec<Glob>,
    listed: Vec<Glob>,
    /// The folders that `FetchContent` copies.
    fetched: Vec<PathBuf>,
    onward: Onward,
}

#[derive(Debug)]
struct Glob {
    pattern: Pattern,
    /// What every match ends with.
    ending: String,
    /// Whether it is all wildcards and unknown variables.
    is_vague: bool,
    /// Whether Ninja runs CMake again when its matches change.
    is_watched: bool,
}

impl Lookups {
    /// Reads these CMake files.
    pub fn of(scripts: &[PathBuf]) -> Self {
        let parsed: Vec<_> =
            scripts.iter().map(|script| listfile::parse(&disk::text(script))).collect();
        let code = Code::new(scripts, &parsed);
        let (mut lookups, mut handed) = (Self::default(), Vec::new());
        for &(place, statement) in &code.statements {
            let globs = |words: &[String], is_watched| -> Vec<_> {
                let paths = words.iter().flat_map(|word| code.paths(place, word));
                paths.filter_map(|path| Glob::new(&path, is_watched)).collect()
            };
            let existing = |words: &[String]| -> Vec<_> {
                words.iter().flat_map(|word| code.existing(place, word)).collect()
            };
            let args = statement.args.as_slice();
            match (statement.command.as_str(), args) {
                ("file", [verb, path, ..]) if is_reading(verb) => {
                    lookups.read.extend(globs(std::slice::from_ref(path), false));
                }
                ("execute_process" | "try_compile" | "try_run", _) => {
                    let words = handed::operands(args);
                    lookups.read.extend(globs(&words, false));
                    handed.extend(existing(&words));
                }
                (command, _) if command.starts_with("check_") => {
                    handed.extend(existing(&handed::checked_headers(args)));
                }
                ("fetchcontent_declare", _) => {
                    let urls = args.windows(2).filter(|pair| pair[0] == "URL");
                    lookups.fetched.extend(urls.flat_map(|pair| existing(&pair[1..])));
                }
                ("file", [verb, ..]) if verb.starts_with("GLOB") => {
                    let is_watched = args.iter().any(|word| word == "CONFIGURE_DEPENDS");
                    lookups.listed.extend(globs(&globbed(args), is_watched));
                }
                ("aux_source_directory", [folder, ..]) => {
                    lookups.listed.extend(globs(&[format!("{folder}/*.c*")], false));
                }
                ("if" | "elseif", _) => {
                    let tested = args.windows(2).filter(|pair| pair[0] == "EXISTS");
                    let globs = tested.flat_map(|pair| globs(&pair[1..], false));
                    lookups.listed.extend(globs.filter(|glob| !glob.is_vague));
                }
                _ => {}
            }
        }
        lookups.read.retain(|glob| !glob.is_vague);
        handed.sort_unstable();
        handed.dedup();
        lookups.onward = Onward::from(handed);
        lookups
    }

    /// Whether the code reads this file, or runs a script or a probe that does.
    pub fn reads(&self, path: &Path) -> bool {
        self.read.iter().any(|glob| glob.matches(path)) || self.onward.holds(path)
    }

    /// As [`reads`](Self::reads), but also if such a script names a file of this name in a folder
    /// that is not known.
    pub fn may_read(&self, path: &Path) -> bool {
        self.reads(path) || self.onward.holds_namesake(path)
    }

    /// Whether `FetchContent` copies this file into the build tree.
    pub fn fetches(&self, path: &Path) -> bool {
        self.fetched.iter().any(|folder| path.starts_with(folder))
    }

    /// Whether the code would notice this file come or go. With `vaguely`, a glob counts also
    /// if too little is known of it to rule the file out.
    pub fn lists(&self, path: &Path, vaguely: bool) -> bool {
        self.listing(path, vaguely).next().is_some()
    }

    /// As [`lists`](Self::lists), but only where Ninja would not run CMake again for it.
    pub fn lists_unwatched(&self, path: &Path, vaguely: bool) -> bool {
        self.listing(path, vaguely).any(|glob| !glob.is_watched)
    }

    fn listing(&self, path: &Path, vaguely: bool) -> impl Iterator<Item = &Glob> {
        self.listed.iter().filter(move |glob| (vaguely || !glob.is_vague) && glob.matches(path))
    }
}

fn is_reading(verb: &str) -> bool {
    matches!(verb, "READ" | "STRINGS" | "MD5" | "SIZE" | "COPY_FILE") || verb.starts_with("SHA")
}

/// Adds a character to a name, in which two stars side by side would be no valid glob.
fn one_star(mut name: String, next: char) -> String {
    name.extend((next != '*' || !name.ends_with('*')).then_some(next));
    name
}

impl Glob {
    fn new(path: &str, is_watched: bool) -> Option<Self> {
        let mut parts: Vec<String> = Vec::new();
        for part in path.split('/').filter(|part| !["", "."].contains(part)) {
            match part {
                ".." if parts.last().is_some_and(|last| last == "**") => {}
                ".." => _ = parts.pop(),
                "**" => parts.push(part.into()),
                _ => parts.push(part.replace(UNKNOWN, "*").chars().fold(String::new(), one_star)),
            }
        }
        let name = parts.last()?;
        let ending = name.rsplit(['*', '?', ']']).next()?.to_owned();
        let has_folder = parts.iter().rev().skip(1).any(|part| !part.contains('*'));
        let is_vague =
            name.contains('*') && !has_folder || ending.is_empty() && path.ends_with(UNKNOWN);
        let pattern = Pattern::new(&format!("/{}", parts.join("/"))).ok()?;
        Some(Self { pattern, ending, is_vague, is_watched })
    }

    fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        path.as_os_str().as_encoded_bytes().ends_with(self.ending.as_bytes())
            && self.pattern.matches_with(&path.to_string_lossy(), options)
    }
}

#[cfg(test)]
mod tests {
    use rocsift_testkit::Scratch;

    use super::*;

    #[test]
    fn follows_variables_loops_and_parameters() {
        let top = "set(header ${CMAKE_CURRENT_SOURCE_DIR}/include/version.h)
            version_of(${header} unused.h)
            file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cl)
            foreach(kernel IN LISTS kernels)
              file(READ ${kernel} text)
            endforeach()
            file(READ ${CMAKE_BINARY_DIR}/config.h text)
            file(GLOB_RECURSE sources RELATIVE ${somewhere} ${PROJECT_SOURCE_DIR}/src/*.c ${anything})";
        let module = "function(version_of path other)\n file(STRINGS ${path} line)\n file(READ ${odd}.c t)\n endfunction()";
        let dir = Scratch::with(&[("CMakeLists.txt", top), ("cmake/version.cmake", module)]);
        let lookups = Lookups::of(&[dir.path("CMakeLists.txt"), dir.path("cmake/version.cmake")]);
        let which = |holds: &dyn Fn(&Path) -> bool| {
            let names =
                ["include/version.h", "unused.h", "kernels/a.cl", "config.h", "src/x/a.c", "b.c"];
            names.into_iter().filter(|name| holds(&dir.path(name))).collect::<Vec<_>>()
        };
        assert_eq!(which(&|path| lookups.reads(path)), ["include/version.h", "kernels/a.cl"]);
        assert_eq!(which(&|path| lookups.lists(path, false)), ["kernels/a.cl", "src/x/a.c"]);
        assert_eq!(which(&|path| lookups.lists_unwatched(path, false)), ["src/x/a.c"]);
        assert!(lookups.lists(&dir.path("b.c"), true));
    }
}
