//! What CMake found out about the compilers. It asks each only once, when the tree is new.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use rocsift_syntax::text;

use crate::cache::Cache;
use crate::error::Error;
use crate::{BuildTree, disk};

/// What a tree holds of compilers that have been replaced by other releases.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Replaced {
    /// The files that describe them. CMake asks a compiler again if its file is missing.
    pub files: Vec<PathBuf>,
    /// The cache entries with the results of checks.
    pub checks: Vec<String>,
}

impl Replaced {
    /// `changed` is the last change to any program that the tree's compilers start.
    pub fn find(tree: &BuildTree, changed: Option<SystemTime>) -> Result<Self, Error> {
        let folders = tree.dir().join("CMakeFiles").read_dir().into_iter().flatten().flatten();
        let folders =
            folders.map(|it| it.path()).filter(|it| it.join("CMakeSystem.cmake").exists());
        let files = folders.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let mut files: Vec<_> =
            files.map(|it| it.path()).filter(|file| is_replaced(file, changed)).collect();
        if files.is_empty() {
            return Ok(Self::default());
        }
        let cache = Cache::read(tree.dir())?;
        // The folders of earlier releases of CMake stay behind.
        let is_current = |folder: &Path| disk::name_of(folder).starts_with(&cache.version());
        files.retain(|file| file.parent().is_some_and(is_current));
        Ok(Self { files, checks: cache.checks().map(|(name, _)| name.into()).collect() })
    }
}

fn is_replaced(file: &Path, changed: Option<SystemTime>) -> bool {
    let name = disk::name_of(file);
    let Some(language) =
        name.strip_prefix("CMake").and_then(|it| it.strip_suffix("Compiler.cmake"))
    else {
        return false;
    };
    let code = disk::text(file);
    let value = |suffix: &str| {
        let start = format!("set(CMAKE_{language}_COMPILER{suffix} \"");
        code.lines().find_map(|line| line.strip_prefix(&start)?.strip_suffix("\")"))
    };
    let (Some(program), Some(version)) = (value("").map(text::to_path), value("_VERSION")) else {
        return false;
    };
    let names = [program.canonicalize().unwrap_or_default(), program.clone()];
    let changed = names.iter().map(|it| rocsift_sys::last_change(it)).fold(changed, Ord::max);
    let tells_another = || {
        let mut ask = Command::new(&program);
        ask.args(value("_ARG1").unwrap_or_default().split_whitespace()).arg("--version");
        disk::output(&mut ask).is_ok_and(|said| {
            said.status.success() && !text::decode(&said.stdout).contains(version)
        })
    };
    changed > rocsift_sys::modified(file) && tells_another()
}
