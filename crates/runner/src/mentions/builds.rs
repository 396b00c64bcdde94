//! Reads command lines that build something: `cmake --build`, `ninja`, `ctest --build-and-test`.

use rocsift_inventory::{Use, absolute};

use super::files::{Entry, any_header};
use super::script::MAKEFILES;
use super::{Mentions, Scope, text};

impl Mentions<'_> {
    /// Reads the arguments of a build tool. False if they are still to be read as plain words.
    pub(super) fn build_tool(&mut self, scope: &mut Scope, tool: &str, args: &[String]) -> bool {
        match (tool, args) {
            ("cmake", [mode, folder, rest @ ..]) if mode == "--build" => {
                self.build_targets(scope, folder, rest)
            }
            ("cmake", [mode, folder, ..]) if mode == "--install" => {
                self.path(scope, scope.resolve(folder).join("cmake_install.cmake"));
                false
            }
            ("cmake" | "ctest", [mode, ..]) if mode != "-E" => {
                self.other_projects(scope, args);
                false
            }
            ("ninja" | "ninja-build" | "make" | "gmake", _) => {
                let at = args.iter().position(|arg| arg.starts_with("-C"));
                let Some(at) = at else { return self.make(scope, tool, ".", args) };
                let mut rest = args.to_vec();
                let option = rest.remove(at);
                let apart = option == "-C" && at < rest.len();
                let folder = if apart { rest.remove(at) } else { option[2..].to_owned() };
                self.make(scope, tool, &folder, &rest)
            }
            _ => false,
        }
    }

    /// Outside the build tree, `make` runs a makefile of the project's.
    fn make(&mut self, scope: &mut Scope, tool: &str, folder: &str, args: &[String]) -> bool {
        if tool.ends_with("make") && args.iter().any(|arg| arg.starts_with("-f")) {
            return false;
        } else if self.build_targets(scope, folder, args) {
            return true;
        }
        for makefile in MAKEFILES.map(|name| scope.resolve(folder).join(name)) {
            if tool.ends_with("make") && self.files.entry(&makefile) == Some(Entry::File) {
                self.path(scope, makefile);
            }
        }
        false
    }

    /// False if `folder` is some other project's build tree.
    fn build_targets(&mut self, scope: &mut Scope, folder: &str, args: &[String]) -> bool {
        let folder = scope.resolve(folder);
        let is_root = self.files.tree.build.as_ref() == Some(&folder);
        if !(is_root || self.files.in_build(&folder) && folder.join("CTestTestfile.cmake").exists())
        {
            return false;
        }
        let mut bounded = false;
        let mut after_flag = false;
        for arg in args {
            let name = arg.strip_prefix("--target=").unwrap_or(arg);
            let declared = name != arg || after_flag && !arg.starts_with('-');
            after_flag = matches!(name, "--target" | "-t") || after_flag && declared;
            let output = absolute(&folder, text::to_path(name));
            if matches!(name, "install" | "install/strip") {
                self.path(scope, folder.join("cmake_install.cmake"));
                scope.uses.push(Use::AnyOutput);
            } else if self.files.is_output(&output) {
                scope.uses.push(Use::Path(output));
                bounded = true;
            } else if declared || self.files.is_target(name) {
                scope.uses.push(Use::Target(name.to_owned()));
                bounded = true;
            }
        }
        if !bounded {
            scope.uses.push(Use::AnyOutput);
        }
        true
    }

    /// A project that the test configures may reach out of its folder: `add_subdirectory(../..)`.
    fn other_projects(&mut self, scope: &mut Scope, args: &[String]) {
        for arg in args {
            let folder = scope.resolve(arg.strip_prefix("-S").unwrap_or(arg));
            let lists = folder.join("CMakeLists.txt");
            if self.files.entry(&lists) != Some(Entry::File) {
                continue;
            }
            self.path(scope, lists);
            // It may find the project's package, whose headers are in the sources.
            scope.uses.push(any_header(self.files.tree));
            scope.uses.push(Use::AnyOutput);
        }
    }
}
