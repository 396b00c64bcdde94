//! Reads commands that build something: `cmake`, `ctest`, `ninja` and `make`.

use std::path::{Path, PathBuf};

use rocsift_inventory::{Capabilities, Use, absolute};
use rocsift_syntax::kinds::MAKEFILES;
use rocsift_syntax::text;

use crate::paths::Fate;
use crate::{Reader, Scope};

impl Reader {
    pub(super) fn cmake(&mut self, scope: &mut Scope, name: &str, args: &[String]) {
        let script = args.iter().position(|arg| arg == "-P").and_then(|at| args.get(at + 1));
        match (args, script) {
            ([mode, command @ ..], _) if mode == "-E" => {
                let around = scope.around.clone();
                self.command(scope, command);
                scope.around = around;
            }
            (_, Some(script)) => self.cmake_script(scope, script, args),
            ([mode, folder, rest @ ..], _) if mode == "--build" => {
                self.build(scope, name, folder, rest)
            }
            ([mode, folder, ..], _) if mode == "--install" => {
                self.cmake_script(scope, &format!("{folder}/cmake_install.cmake"), &[]);
                scope.uses.push(Use::AnyOutput);
            }
            ([mode], _) if mode == "--version" => {}
            _ => {
                // Another project may reach out of its folder, or find this one's package.
                let is_project = |arg: &String| {
                    let folder = scope.resolve(arg.strip_prefix("-S").unwrap_or(arg));
                    folder.is_some_and(|it| self.is_source(&it.join("CMakeLists.txt")))
                };
                if !scope.around.is_step || args.iter().any(is_project) {
                    self.anything_built(scope, name);
                }
                args.iter().for_each(|arg| self.argument(scope, arg, Fate::Read));
            }
        }
    }

    pub(super) fn builder(&mut self, scope: &mut Scope, name: &str, args: &[String]) {
        let mut args = args.to_vec();
        let option =
            args.iter().position(|arg| arg.starts_with("-C")).map(|at| (at, args.remove(at)));
        let folder = match option {
            Some((at, option)) if option == "-C" && at < args.len() => args.remove(at),
            Some((_, option)) => option[2..].into(),
            None => ".".into(),
        };
        if name.ends_with("make") {
            let beside = scope
                .resolve(&folder)
                .into_iter()
                .flat_map(|it| MAKEFILES.map(|name| it.join(name)));
            let given = args.iter().filter_map(|arg| scope.resolve(arg.trim_start_matches("-f")));
            let files: Vec<_> = beside.chain(given).filter(|file| self.is_source(file)).collect();
            if !files.is_empty() {
                // We read no makefile. `make test` does not mean the folder `test`.
                scope.uses.extend(files.into_iter().map(Use::Path));
                let values = args.iter().filter(|arg| arg.contains('='));
                values.for_each(|arg| self.argument(scope, arg, Fate::Read));
                let others = Capabilities::START | Capabilities::LOAD | Capabilities::OPEN;
                let is_listed = scope.around.knows_includes && !scope.around.is_step;
                return scope.call(name, if is_listed { others } else { Capabilities::ALL });
            }
        }
        self.build(scope, name, &folder, &args);
    }

    fn build(&mut self, scope: &mut Scope, tool: &str, folder: &str, args: &[String]) {
        // What a step builds in a tree of its own was configured by the step before.
        if scope.around.is_step {
            return;
        }
        let is_this_build = |folder: &PathBuf| {
            self.build.as_ref() == Some(folder)
                || self.in_build(folder) && folder.join("CTestTestfile.cmake").exists()
        };
        let Some(folder) = scope.resolve(folder).filter(is_this_build) else {
            return self.anything_built(scope, tool);
        };
        let (mut is_bounded, mut after_flag) = (false, false);
        for arg in args {
            let name = arg.strip_prefix("--target=").unwrap_or(arg);
            let declared = name != arg || after_flag && !arg.starts_with('-');
            after_flag = matches!(name, "--target" | "-t") || after_flag && declared;
            let output = absolute(&folder, text::to_path(name));
            if matches!(name, "install" | "install/strip") {
                self.path(scope, folder.join("cmake_install.cmake"));
                scope.uses.push(Use::AnyOutput);
            } else if self.disk().is_output(&output) {
                // The test builds it itself, and may expect that to fail.
                let inside = self.build.as_ref().and_then(|build| output.strip_prefix(build).ok());
                scope.uses.push(Use::Target(text::of(inside.unwrap_or(&output))));
                is_bounded = true;
            } else if declared || self.is_target(name) {
                scope.uses.push(Use::Target(name.to_owned()));
                is_bounded = true;
            }
        }
        scope.uses.extend((!is_bounded).then_some(Use::AnyOutput));
    }

    fn anything_built(&mut self, scope: &mut Scope, tool: &str) {
        scope.call(tool, Capabilities::ALL);
        scope.uses.extend(self.build.as_ref().map(|_| Use::AnyOutput));
    }

    fn is_source(&self, file: &Path) -> bool {
        self.is_ours(file) && !self.is_generated(file) && file.is_file()
    }
}
