//! Has Python processes say which functions they run, and reads what they said.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use rocsift_sys::TempDir;

use crate::Trace;

const SEARCH_PATH: &str = "PYTHONPATH";

/// A folder that holds our `sitecustomize`.
#[derive(Debug)]
pub(super) struct Hook {
    folder: PathBuf,
    _guard: TempDir,
}

/// The Python code that a process tree ran.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PythonUse {
    /// The project's modules, by their real paths. None, if a process failed to report.
    pub modules: BTreeMap<PathBuf, PythonModule>,
    /// The versions of Python that reported, such as `3.12`.
    pub versions: BTreeSet<String>,
}

/// What a process tree did with one module.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PythonModule {
    /// A line of each function that ran, or whose source or code was read. They count from 1.
    pub lines: BTreeSet<usize>,
    /// Whether its source was read as a whole, and not only to import it.
    pub is_read: bool,
    /// How often it or its compiled form was opened in a way that the above accounts for.
    pub opens: u32,
}

impl Hook {
    pub(super) fn new(roots: &[PathBuf]) -> io::Result<Self> {
        let guard = rocsift_sys::scratch()?;
        let folder = guard.path().canonicalize()?;
        let roots: Vec<_> = roots.iter().map(|root| root.as_os_str().as_bytes()).collect();
        rocsift_sys::write(&folder.join("roots"), roots.join(&0))?;
        rocsift_sys::write(&folder.join("sitecustomize.py"), include_bytes!("sitecustomize.py"))?;
        rocsift_sys::write(&folder.join("rocsift_code.py"), include_bytes!("rocsift_code.py"))?;
        rocsift_sys::write(&folder.join("rocsift_label.py"), include_bytes!("rocsift_label.py"))?;
        Ok(Self { folder, _guard: guard })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn add_to(&self, command: &mut Command) {
        // The folder's path would fall apart, and the pieces might name others.
        if self.folder.as_os_str().as_bytes().contains(&b':') {
            return;
        }
        let given = command.get_envs().find(|(name, _)| *name == SEARCH_PATH);
        let rest = given.map_or_else(|| env::var_os(SEARCH_PATH), |(_, it)| it.map(OsString::from));
        let mut search_path = self.folder.clone().into_os_string();
        if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
            search_path.extend([OsStr::new(":"), &rest]);
        }
        command.env(SEARCH_PATH, search_path);
    }
}

impl PythonUse {
    /// Reads a trace's remarks. `rocsift_code.py` makes them.
    pub fn of(trace: &Trace) -> Self {
        let (mut found, mut forked, mut ended) = (Self::default(), Vec::new(), BTreeSet::new());
        for remark in trace.remarks.iter().filter_map(|remark| remark.strip_prefix(b"python/")) {
            let words: Vec<_> = remark.split(|&byte| byte == b'/').collect();
            let number = |word: &[u8]| str::from_utf8(word).ok()?.parse::<u32>().ok();
            let path = |words: &[&[u8]]| Path::new("/").join(OsStr::from_bytes(&words.join(&b'/')));
            match words[..] {
                [b"line", line, ref file @ ..] => {
                    let module = found.modules.entry(path(file)).or_default();
                    match number(line) {
                        Some(line @ 1..) => _ = module.lines.insert(line as usize),
                        _ => module.is_read = true,
                    }
                }
                [b"opened", _, count, ref file @ ..] => {
                    let opens = &mut found.modules.entry(path(file)).or_default().opens;
                    *opens = opens.saturating_add(number(count).unwrap_or(0));
                }
                [b"forked", process] => forked.push(process),
                [b"ended", process, version] => {
                    ended.insert(process);
                    found.versions.insert(String::from_utf8_lossy(version).into_owned());
                }
                _ => return Self::default(),
            }
        }
        if forked.iter().all(|process| ended.contains(process)) { found } else { Self::default() }
    }
}
