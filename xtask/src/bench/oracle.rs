//! Which tests each file affects, according to the compiler's `-M`, Ninja and CMake's test lists.
//! No code of rocsift's takes part.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Cmd, Shell, cmd};

use super::corpus::Tree;
use crate::target_dir;

/// An entry of compile_commands.json.
#[derive(Deserialize)]
pub(super) struct Unit {
    command: String,
    directory: PathBuf,
}

pub(super) fn units(sh: &Shell, tree: &Tree) -> Result<Vec<Unit>> {
    Ok(serde_json::from_str(&sh.read_file(tree.build.join("compile_commands.json"))?)?)
}

/// For each real path, the tests whose programs are made of a unit that reads it.
pub(super) fn tests_by_file(sh: &Shell, tree: &Tree) -> Result<HashMap<PathBuf, BTreeSet<String>>> {
    let units = units(sh, tree)?;
    let by_object: HashMap<_, _> = units.iter().map(|unit| (unit.object(), unit)).collect();
    let mut tests = HashMap::<_, BTreeSet<_>>::new();
    for (test, program) in programs(sh, &tree.build)? {
        let (build, program) = (&tree.build, program.strip_prefix(&tree.build)?);
        let inputs = cmd!(sh, "ninja -C {build} -t inputs {program}").read()?;
        let units: Vec<_> = inputs.lines().filter_map(|input| by_object.get(input)).collect();
        ensure!(!units.is_empty(), "{test} is made of no unit");
        for unit in units {
            for file in unit.files(sh)? {
                tests.entry(file).or_default().insert(test.clone());
            }
        }
    }
    Ok(tests)
}

/// Each test that is declared in or below a folder of the build tree, with its program.
fn programs(sh: &Shell, folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut tests = BTreeMap::new();
    let script = sh.read_file(folder.join("CTestTestfile.cmake")).unwrap_or_default();
    for (command, arguments) in script.lines().filter_map(|line| line.split_once('(')) {
        let words = arguments.trim_end_matches(')').split(' ');
        match (command, &words.map(|word| word.trim_matches('"')).collect::<Vec<_>>()[..]) {
            ("subdirs", [below]) => tests.extend(programs(sh, &folder.join(below))?),
            ("add_test", [name, program, ..]) => {
                tests.insert((*name).into(), folder.join(program).components().collect());
            }
            _ => {}
        }
    }
    Ok(tests)
}

impl Unit {
    fn object(&self) -> &str {
        self.command.split(' ').skip_while(|&word| word != "-o").nth(1).unwrap_or_default()
    }

    /// The unit's command, with these flags in place of its output.
    pub(super) fn with_flags<'a>(&self, sh: &'a Shell, flags: &str) -> Cmd<'a> {
        let line = self.command.replace(&format!(" -o {}", self.object()), &format!(" -w {flags}"));
        let directory = &self.directory;
        cmd!(sh, "env --chdir {directory} sh -c {line}")
    }

    /// What the compiler reads, in the host pass and in the device pass if there is one.
    fn files(&self, sh: &Shell) -> Result<BTreeSet<PathBuf>> {
        let passes: &[&str] = match self.command.contains("--offload-arch") {
            true => &["-M --cuda-host-only", "-M --cuda-device-only"],
            false => &["-M"],
        };
        let mut files = BTreeSet::new();
        for flags in passes {
            let rule = self.rule(sh, flags)?;
            let (_, inputs) = rule.split_once(": ").context("the compiler printed no rule")?;
            for name in inputs.split_whitespace().filter(|&word| word != "\\") {
                files.insert(self.directory.join(name));
            }
        }
        let real = |file: PathBuf| file.canonicalize().with_context(|| file.display().to_string());
        files.into_iter().map(real).collect()
    }

    /// Asking hipcc about every unit takes minutes, so its answers are kept until the tree is
    /// configured again.
    fn rule(&self, sh: &Shell, flags: &str) -> Result<String> {
        let configured = self.directory.join("build.ninja").metadata()?.modified()?;
        let mut hasher = DefaultHasher::new();
        (&self.command, flags, configured).hash(&mut hasher);
        let kept = target_dir().join(format!("bench/rules/{:016x}", hasher.finish()));
        if !kept.exists() {
            sh.write_file(&kept, self.with_flags(sh, flags).read()?)?;
        }
        Ok(sh.read_file(kept)?)
    }
}
