//! The files that CMake code reads or lists without making them inputs of the configure step.

mod code;
mod handed;
mod pattern;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rocsift_references::Bound;
use rocsift_syntax::cmake::{self, Statement};
use rustc_hash::FxHashSet;

use self::code::{ANY_FOLDER, Code, Place, globbed, sought};
use self::pattern::Glob;
use crate::disk;

/// What a project's CMake code looks at by itself, as far as reading the code tells.
#[derive(Debug, Default)]
pub struct Lookups {
    read: Vec<Glob>,
    listed: Vec<Glob>,
    /// What `if(EXISTS)` and its like ask about, which tells nothing of a file's content.
    tested: Vec<Glob>,
    /// What `find_path` and its like look for. They keep their answers in the cache.
    sought: Vec<Glob>,
    /// The files and folders that it copies into the build tree.
    copied: Vec<PathBuf>,
    /// What its scripts and probes read.
    onward: handed::Onward,
    /// The folders that it gives to a program, and the files of which only the ending is known.
    in_doubt: Vec<Glob>,
    /// It reads whatever these find, in folders that are not known.
    read_all: Vec<Glob>,
    /// The file names in the code, if it reads some file of which nothing is known.
    spelled: FxHashSet<OsString>,
    /// The names that `include` is given, and those of CMake files that other commands are given.
    included: FxHashSet<String>,
    handled: FxHashSet<String>,
    counts_lines: bool,
}

impl Lookups {
    /// Reads these CMake files. `bounds` close the calls of the scripts that they run.
    pub fn of(scripts: &[PathBuf], bounds: &[Bound]) -> Self {
        let parsed: Vec<_> =
            scripts.iter().map(|script| cmake::statements(&disk::text(script))).collect();
        let code = Code::new(scripts, &parsed);
        let (mut lookups, mut handed) = (Self::default(), Vec::new());
        for &(place, statement) in &code.statements {
            lookups.add(&code, place, statement, &mut handed);
            lookups.add_names(statement);
        }
        handed.sort_unstable();
        handed.dedup();
        let root =
            scripts.iter().filter_map(|it| it.parent()).min_by_key(|it| it.as_os_str().len());
        lookups.onward =
            root.map(|root| handed::Onward::of(handed, root, bounds)).unwrap_or_default();

        let vague = lookups.read.extract_if(.., |glob| glob.is_vague);
        let (unknown, with_ending): (Vec<_>, Vec<_>) = vague.partition(|it| it.ending.is_empty());
        lookups.in_doubt.extend(with_ending);
        if !unknown.is_empty() {
            let words = parsed.iter().flatten().flat_map(|statement| &statement.args);
            let names = words.filter_map(|word| word.rsplit(['/', '}']).next());
            lookups.spelled = names.filter(|name| name.contains('.')).map(Into::into).collect();
        }
        lookups.read_all = unknown.into_iter().filter(|glob| glob.takes_all).collect();
        lookups
    }

    fn add<'a>(
        &mut self,
        code: &Code<'a>,
        place: Place<'a>,
        statement: &Statement,
        handed: &mut Vec<PathBuf>,
    ) {
        let globs = |words: &[String], is_watched| -> Vec<_> {
            let paths = words.iter().flat_map(|word| code.paths(place, word));
            paths.filter_map(|path| Glob::new(&path, is_watched)).collect()
        };
        let existing = |word: &String| code.existing(place, word);
        let args = statement.args.as_slice();
        match (statement.command.as_str(), args) {
            ("file", [verb, path, ..]) if is_reading(verb) => {
                self.read.extend(globs(std::slice::from_ref(path), false));
            }
            ("file", [verb, ..]) if verb == "ARCHIVE_EXTRACT" => {
                self.read
                    .extend(globs(&Vec::from_iter(handed::after(args, "INPUT").cloned()), false));
            }
            ("pkg_check_modules" | "pkg_search_module", [_, modules @ ..]) => {
                let names = modules.iter().filter_map(|it| it.split(['<', '>', '=', ' ']).next());
                let files: Vec<_> = names.map(|name| format!("{ANY_FOLDER}/{name}.pc")).collect();
                self.read.extend(globs(&files, false));
            }
            ("find_file" | "find_path" | "find_program" | "find_library", _) => {
                let sought = globs(&sought(statement), false);
                self.sought.extend(sought.into_iter().filter(|glob| !glob.is_vague));
            }
            (command @ ("execute_process" | "try_compile" | "try_run"), _) => {
                let words = handed::operands(args);
                self.read.extend(globs(&words, false).into_iter().filter(|glob| !glob.is_vague));
                let paths: Vec<_> = words.iter().flat_map(existing).collect();
                if command == "execute_process" {
                    // git and its like are given the whole project, and read none of it.
                    let has_script = paths.iter().any(|path| path.is_file());
                    let folders = paths.iter().filter(|path| path.is_dir());
                    let folders =
                        folders.filter(|it| has_script || !it.join("CMakeLists.txt").exists());
                    self.in_doubt.extend(folders.filter_map(|folder| Glob::below(folder)));
                }
                handed.extend(handed::working_folder(args).into_iter().flat_map(existing));
                handed.extend(paths);
            }
            (command, _) if command.starts_with("check_") => {
                handed.extend(handed::checked_headers(args).iter().flat_map(existing));
            }
            ("fetchcontent_declare", _) => {
                self.add_copies(handed::after(args, "URL").flat_map(existing));
            }
            ("file", [verb, rest @ ..]) if verb == "COPY" || verb == "INSTALL" => {
                let sources = rest.iter().take_while(|word| *word != "DESTINATION");
                self.add_copies(sources.flat_map(existing));
            }
            ("file", [verb, ..]) if verb.starts_with("GLOB") => {
                let is_watched = args.iter().any(|word| word == "CONFIGURE_DEPENDS");
                self.listed.extend(globs(&globbed(args), is_watched));
            }
            ("aux_source_directory", [folder, ..]) => {
                self.listed.extend(globs(&[format!("{folder}/*.c*")], false));
            }
            ("if" | "elseif", _) => {
                let tested = ["EXISTS", "IS_DIRECTORY", "IS_SYMLINK", "IS_EXECUTABLE"];
                let tested: Vec<_> =
                    tested.iter().flat_map(|test| handed::after(args, test)).cloned().collect();
                self.tested.extend(globs(&tested, false).into_iter().filter(|it| !it.is_vague));
            }
            _ => {}
        }
    }

    fn add_names(&mut self, statement: &Statement) {
        let is_condition = matches!(statement.command.as_str(), "if" | "elseif");
        for word in &statement.args {
            let name = word.rsplit(['/', '}']).next().unwrap_or(word);
            self.counts_lines |= word.contains("_LIST_LINE");
            if statement.command == "include" {
                self.included.insert(name.trim_end_matches(".cmake").into());
            } else if !is_condition && (name.ends_with(".cmake") || name == "CMakeLists.txt") {
                self.handled.insert(name.into());
            }
        }
    }

    /// Whether the file is only ever run as CMake code, so that its comments and layout are nothing
    /// to the configure step. A template may have the same ending, and a script may be copied.
    pub fn only_runs(&self, path: &Path) -> bool {
        let name = disk::name_of(path);
        let is_code = name == "CMakeLists.txt"
            || name.strip_suffix(".cmake").is_some_and(|it| self.included.contains(it));
        let is_data = self.handled.contains(&name)
            || self.may_read(path, false)
            || self.in_doubt.iter().chain(&self.read_all).any(|glob| glob.matches(path))
            || self.copies(path)
            || self.listed.iter().chain(&self.sought).any(|it| !it.is_vague && it.matches(path));
        is_code && !is_data && !self.counts_lines
    }

    fn add_copies(&mut self, paths: impl Iterator<Item = PathBuf>) {
        for path in paths {
            self.listed.extend(Glob::below(&path).filter(|_| path.is_dir()));
            self.copied.push(path);
        }
    }

    /// Whether the code reads this file, or runs a script or a probe that does.
    pub fn reads(&self, path: &Path) -> bool {
        self.read.iter().any(|glob| glob.matches(path)) || self.onward.reads(path)
    }

    /// As [`reads`](Self::reads), but with guesses. With `vaguely`, which suits a file that has no
    /// known use, a read counts also if too little is known of it to rule the file out.
    pub fn may_read(&self, path: &Path, vaguely: bool) -> bool {
        let name = path.file_name().unwrap_or_default();
        let is_in_doubt =
            || self.spelled.contains(name) || self.in_doubt.iter().any(|glob| glob.matches(path));
        self.reads(path) || self.onward.may_read(path, vaguely) || vaguely && is_in_doubt()
    }

    /// As [`reads`](Self::reads), with guesses but without capabilities.
    pub fn may_name(&self, path: &Path) -> bool {
        self.reads(path) || self.onward.may_name(path, false)
    }

    /// Whether the code copies this file into the build tree.
    pub fn copies(&self, path: &Path) -> bool {
        self.copied.iter().any(|copied| path.starts_with(copied))
    }

    /// Whether the code would notice this file or folder come or go. With `vaguely`, a glob counts also
    /// if too little is known of it to rule the file out.
    pub fn lists(&self, path: &Path, vaguely: bool) -> bool {
        self.listing(path, vaguely).next().is_some()
    }

    /// Whether a cached answer of a `find_*` command may depend on this file's being there.
    pub fn seeks(&self, path: &Path) -> bool {
        self.sought.iter().any(|glob| glob.matches(path))
    }

    /// As [`lists`](Self::lists), but only where Ninja would not run CMake again for it.
    pub fn lists_unwatched(&self, path: &Path, vaguely: bool) -> bool {
        self.listing(path, vaguely).any(|glob| !glob.is_watched)
    }

    fn listing(&self, path: &Path, vaguely: bool) -> impl Iterator<Item = &Glob> {
        self.listed
            .iter()
            .chain(&self.tested)
            .chain(&self.sought)
            .filter(move |glob| (vaguely || !glob.is_vague) && glob.matches(path))
    }
}

fn is_reading(verb: &str) -> bool {
    matches!(verb, "READ" | "STRINGS" | "MD5" | "SIZE" | "COPY_FILE") || verb.starts_with("SHA")
}

#[cfg(test)]
mod tests {
    use rocsift_testkit::Scratch;

    use super::*;

    #[test]
    fn asking_whether_a_script_exists_does_not_read_its_comments() {
        let only_runs = |code: &str| {
            let dir = Scratch::with(&[("CMakeLists.txt", code), ("a/CMakeLists.txt", "")]);
            let (lookups, script) =
                (Lookups::of(&[dir.path("CMakeLists.txt")], &[]), dir.path("a/CMakeLists.txt"));
            assert!(lookups.lists(&script, false));
            lookups.only_runs(&script)
        };
        let asks = "if(EXISTS ${CMAKE_SOURCE_DIR}/a/CMakeLists.txt)";
        assert!(only_runs(&format!("{asks}\nadd_subdirectory(a)\nendif()")));
        assert!(!only_runs(&format!("{asks}\nfile(READ a/CMakeLists.txt text)\nendif()")));
        assert!(!only_runs("file(GLOB texts a/*.txt)"));
        for pattern in ["*", "*.txt"] {
            let reads = "list(GET all 0 first)\nfile(STRINGS ${first} lines)\nendif()";
            assert!(!only_runs(&format!("{asks}\nfile(GLOB all ${{there}}/{pattern})\n{reads}")));
        }
    }

    #[test]
    fn a_bare_word_is_a_file_only_in_the_working_folder() {
        let reads = |folder: &str| {
            let code = format!("execute_process(COMMAND sh install WORKING_DIRECTORY {folder})");
            let dir = Scratch::with(&[("CMakeLists.txt", &code), ("install", "#!/bin/sh\n")]);
            Lookups::of(&[dir.path("CMakeLists.txt")], &[]).reads(&dir.path("install"))
        };
        assert!(reads("${CMAKE_SOURCE_DIR}"));
        assert!(!reads("${CMAKE_BINARY_DIR}/extern"));
    }

    #[test]
    fn follows_lists_that_are_relative_transformed_or_set_elsewhere() {
        for (sets, path) in [
            ("file(GLOB all RELATIVE ${CMAKE_SOURCE_DIR}/k ${CMAKE_SOURCE_DIR}/k/*.h)", "k/${one}"),
            ("set(all a.h)\nlist(TRANSFORM all PREPEND k/)", "${one}"),
            ("set(all k/a)\nstring(APPEND all .h)", "${one}"),
            ("include(files.cmake)", "${one}"),
        ] {
            let code =
                format!("{sets}\nforeach(one ${{all}})\nfile(READ {path} text)\nendforeach()");
            let listed = if sets.contains("include") { "set(all k/a.h)" } else { "" };
            let dir = Scratch::with(&[("CMakeLists.txt", &code), ("files.cmake", listed)]);
            let lookups = Lookups::of(&[dir.path("CMakeLists.txt"), dir.path("files.cmake")], &[]);
            assert!(lookups.reads(&dir.path("k/a.h")), "{sets}");
            assert!(!lookups.reads(&dir.path("other/b.h")), "{sets}");
        }
    }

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
        let lookups =
            Lookups::of(&[dir.path("CMakeLists.txt"), dir.path("cmake/version.cmake")], &[]);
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
