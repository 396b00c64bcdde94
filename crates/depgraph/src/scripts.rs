//! Follows the scripts that steps run to the files that those import, source or list.

use std::path::PathBuf;

use petgraph::graph::NodeIndex;
use rocsift_imports::{Reached, Resolver};
use rustc_hash::FxHashMap;

use crate::assemble::Assembler;
use crate::graph::Feed;
use crate::kinds::{has_extension, is_script};
use crate::step::{Step, StepKind};

/// A script, as some steps run it.
pub(crate) struct Script {
    pub(crate) path: PathBuf,
    pub(crate) reached: Reached,
    pub(crate) steps: Vec<NodeIndex>,
}

/// Makes what each script is known to read an input of its steps.
pub(crate) fn follow(assembler: &mut Assembler<'_>, steps: &[Step]) -> Vec<Script> {
    let mut runs: FxHashMap<_, FxHashMap<&PathBuf, Vec<_>>> = FxHashMap::default();
    for step in steps {
        let may_be_script = |path: &&PathBuf| match step.kind {
            // As the value of a macro, for the program to start.
            StepKind::Compile => has_extension(path, &["py"]),
            // What CMake writes for `check-*` and `install-*` targets leads to most of the project.
            _ if path.extension().is_none() => !path.starts_with(assembler.build_dir),
            _ => is_script(path) && !path.ends_with("cmake_install.cmake"),
        };
        for path in step.named.read.iter().filter(may_be_script) {
            let by_script = runs.entry(&step.named.python_path).or_default();
            by_script.entry(path).or_default().push(assembler.vertex_of(step));
        }
    }
    let mut scripts = Vec::new();
    for (python_path, by_script) in runs {
        let mut resolver = Resolver::new(python_path.clone(), &[], &[]);
        for (path, steps) in by_script {
            if !assembler.is_own_text(path) {
                continue;
            }
            let reached = resolver.reach(std::slice::from_ref(path));
            let inputs = match has_extension(path, &["py"]) {
                true => resolver.files(path),
                // A folder in a shell script is most often a base for other paths.
                false => reached.paths.iter().filter(|it| it.is_file()).cloned().collect(),
            };
            for &step in &steps {
                inputs.iter().for_each(|input| assembler.add_path(step, input, Feed::Undeclared));
            }
            scripts.push(Script { path: path.clone(), reached, steps });
        }
    }
    scripts
}
