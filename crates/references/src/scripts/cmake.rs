//! Reads the scripts of `cmake -P`, with their variables as far as they are plain.

use std::path::{Path, PathBuf};

use rocsift_inventory::{Capabilities, Use};
use rocsift_syntax::cmake::{self, Argument, Call};
use rocsift_syntax::text::{self, UNKNOWN};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::paths::Fate;
use crate::{Reader, Scope};

/// The first line of each script that CMake itself writes for an external project.
const CMAKES_OWN: &str = "# Distributed under the OSI-approved BSD 3-Clause License.";

/// One run of `cmake -P`.
#[derive(Default)]
struct Run {
    values: FxHashMap<String, String>,
    /// How often each word stands bare in a command, any of which may set a variable of that name.
    counts: FxHashMap<String, usize>,
    included: FxHashSet<PathBuf>,
}

impl Reader {
    /// Reads a script that is run with these arguments.
    pub(crate) fn cmake_script(&mut self, scope: &mut Scope, script: &str, args: &[String]) {
        // What installs the project leads to most of it, and a step waits for what it needs of that.
        if scope.around.is_step && script.ends_with("cmake_install.cmake") {
            return self.if_file(scope, script);
        }
        let mut run = Run::default();
        let definitions =
            args.iter().filter_map(|arg| arg.trim_start_matches("-D").split_once('='));
        for (name, value) in definitions {
            run.values.insert(name.split(':').next().unwrap_or(name).into(), value.into());
        }
        let files = self.interpreted(scope, "cmake -P", script);
        for arg in args.iter().filter(|&arg| arg != script) {
            // A script that we read tells what it does with a folder. One of the machine's does not.
            let is_folder =
                scope.resolve(arg.rsplit('=').next().unwrap_or(arg)).is_some_and(|it| it.is_dir());
            if files.is_empty() && !scope.around.is_step || !is_folder {
                self.argument(scope, arg, Fate::Read);
            }
        }
        let cwd = scope.around.cwd.as_ref().map_or(UNKNOWN.into(), text::of);
        for name in [
            "CMAKE_CURRENT_BINARY_DIR",
            "CMAKE_BINARY_DIR",
            "CMAKE_CURRENT_SOURCE_DIR",
            "CMAKE_SOURCE_DIR",
        ] {
            run.values.entry(name.into()).or_insert_with(|| cwd.clone());
        }
        files.iter().for_each(|file| self.cmake_file(scope, file, &mut run));
    }

    fn cmake_file(&mut self, scope: &mut Scope, file: &Path, run: &mut Run) {
        if !run.included.insert(file.into()) || !scope.may_nest("include") {
            return;
        }
        let mut inner = Scope::within(file, scope.around.clone());
        inner.depth = scope.depth + 1;
        let code = rocsift_sys::read(file).map(|bytes| text::decode(&bytes));
        match code.as_ref().map(|code| cmake::parse(code)) {
            _ if code.as_ref().is_ok_and(|code| code.starts_with(CMAKES_OWN)) => {}
            Ok(Ok(calls)) => {
                let may_set =
                    calls.iter().filter(|call| !["if", "elseif", "while"].contains(&&*call.name));
                for argument in may_set.flat_map(|call| &call.args) {
                    *run.counts.entry(argument.raw().into()).or_default() += 1;
                }
                let (values, counts) = (&mut run.values, &run.counts);
                values.retain(|name, _| counts.get(name).is_none_or(|&count| count == 0));
                calls.iter().for_each(|call| self.cmake_call(&mut inner, call, run));
            }
            _ => inner.call("a script that cannot be read", Capabilities::ALL),
        }
        scope
            .uses
            .push(Use::Group(self.inventory.add_group(file.display().to_string(), inner.finish())));
    }

    fn cmake_call(&mut self, scope: &mut Scope, call: &Call<'_>, run: &mut Run) {
        scope.line = call.line;
        let words = call.args.iter().flat_map(|&argument| match argument {
            Argument::Bare(text) => cmake::list(&expand(text, &scope.file, run)),
            Argument::Quoted(text) => vec![expand(text, &scope.file, run)],
            Argument::Bracketed(text) => vec![text.into()],
        });
        let words: Vec<String> = words.collect();
        let args: Vec<&str> = words.iter().map(String::as_str).collect();
        let name = call.name.as_str();
        let read: Vec<&str> = match (name, &args[..]) {
            ("set", [variable, values @ ..]) => {
                if run.counts.get(*variable) == Some(&1) {
                    run.counts.insert((*variable).into(), 0);
                    run.values.insert((*variable).into(), values.join(";"));
                }
                values.iter().for_each(|value| self.guess(scope, value, false));
                return;
            }
            ("include", [module, ..]) => return self.cmake_include(scope, module, run),
            ("execute_process", _) => return self.execute_process(scope, &words),
            ("file", [mode, _, patterns @ ..]) if mode.starts_with("GLOB") => {
                let patterns = patterns.iter().filter(|it| it.contains(['*', UNKNOWN]));
                for pattern in patterns {
                    let (folder, name) = pattern.rsplit_once('/').unwrap_or((".", pattern));
                    let below = if *mode == "GLOB_RECURSE" { "**/" } else { "" };
                    self.opened(
                        scope,
                        "file",
                        Capabilities::OPEN,
                        &format!("{folder}/{below}{name}"),
                    );
                }
                return;
            }
            ("file", ["COPY" | "INSTALL", rest @ ..]) => {
                let is_value = |at: usize| {
                    at > 0 && ["DESTINATION", "PATTERN", "REGEX", "RENAME"].contains(&rest[at - 1])
                };
                let paths = (0..rest.len()).filter(|&at| !is_value(at)).map(|at| rest[at]);
                paths.filter(|it| !it.chars().all(|c| c.is_ascii_uppercase() || c == '_')).collect()
            }
            ("file", [mode, path, ..]) if is_reading(mode) => vec![path],
            ("file", ["ARCHIVE_EXTRACT", rest @ ..]) => {
                rest.windows(2).filter(|pair| pair[0] == "INPUT").map(|pair| pair[1]).collect()
            }
            ("configure_file", [path, ..]) => vec![path],
            ("if" | "elseif" | "while", _) => {
                args.windows(2).filter(|pair| pair[0] == "EXISTS").map(|pair| pair[1]).collect()
            }
            ("cmake_language" | "exec_program" | "try_compile" | "try_run" | "find_file", _) => {
                return scope.call(name, Capabilities::ALL);
            }
            _ if name.starts_with("ctest_") => return scope.call(name, Capabilities::ALL),
            _ => return args.iter().for_each(|arg| self.guess(scope, arg, false)),
        };
        for path in read {
            // To ask whether a folder is there is not to read it.
            if !matches!(name, "if" | "elseif")
                || !scope.resolve(path).is_some_and(|it| it.is_dir())
            {
                self.opened(scope, name, Capabilities::OPEN, path);
            }
        }
    }

    /// A module goes by its file's name, since the search path may be computed.
    fn cmake_include(&mut self, scope: &mut Scope, module: &str, run: &mut Run) {
        let files = if module.contains(['/', '.', UNKNOWN]) {
            self.interpreted(scope, "include", module)
        } else {
            self.anywhere(scope, &format!("{module}.cmake"), Fate::Read);
            self.ending_in(&format!("{module}.cmake"))
        };
        files.iter().for_each(|file| self.cmake_file(scope, file, run));
    }

    fn execute_process(&mut self, scope: &mut Scope, words: &[String]) {
        let is_keyword = |word: &String| {
            let starts = [
                "COMMAND",
                "WORKING_DIRECTORY",
                "TIMEOUT",
                "RESULT",
                "OUTPUT_",
                "ERROR_",
                "INPUT_FILE",
                "ECHO_",
                "ENCODING",
            ];
            !word.contains(char::is_lowercase) && starts.iter().any(|start| word.starts_with(start))
        };
        let parts: Vec<_> = words.chunk_by(|_, next| !is_keyword(next)).collect();
        let around = scope.around.clone();
        if let Some([_, folder, ..]) = parts.iter().find(|part| part[0] == "WORKING_DIRECTORY") {
            scope.around.cwd = scope.resolve(folder);
        }
        for part in parts {
            match (part[0].as_str(), &part[1..]) {
                ("COMMAND", command) => self.command(scope, command),
                ("INPUT_FILE", [path, ..]) => {
                    self.opened(scope, "execute_process", Capabilities::OPEN, path)
                }
                (first, _) if first.contains(UNKNOWN) => {
                    scope.call("execute_process", Capabilities::ALL)
                }
                _ => {}
            }
        }
        scope.around = around;
    }
}

fn is_reading(mode: &str) -> bool {
    ["READ", "STRINGS", "MD5", "SIZE", "COPY_FILE", "TIMESTAMP", "CREATE_LINK"].contains(&mode)
        || mode.starts_with("SHA")
}

/// Replaces each `${NAME}`, the innermost first.
fn expand(written: &str, file: &Path, run: &Run) -> String {
    let mut text = written.replace("$ENV{", "${ENV:");
    while let Some(start) = text.rfind("${")
        && let Some(end) = text[start..].find('}').map(|length| start + length)
    {
        let value = match &text[start + 2..end] {
            "CMAKE_CURRENT_LIST_DIR" => file.parent().map(text::of),
            "CMAKE_CURRENT_LIST_FILE" => Some(text::of(file)),
            "CMAKE_COMMAND" => Some("cmake".into()),
            "GIT_EXECUTABLE" | "Git_EXECUTABLE" => Some("git".into()),
            name => run.values.get(name).cloned(),
        };
        let value = value.filter(|it| !it.contains("${") && it.len() + text.len() < 1 << 20);
        text.replace_range(start..=end, value.as_deref().unwrap_or("\0"));
    }
    text
}
