//! Where the breakpoints of each file go. A file is read once for all trees.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rocsift_symbols::{Entries, Error};
use rocsift_sys::Stamp;
use rustc_hash::FxHashMap;

use super::hook::{HOOKS, Hook, Step};
use crate::spawn::locked;

pub(super) const BREAKPOINT: u8 = 0xcc;

/// A file that defines or imports one of these runs under LeakSanitizer.
const SANITIZERS: [&str; 4] =
    ["__asan_init", "__hwasan_init", "__lsan_init", "__lsan_do_leak_check"];

/// The starts of the names of the only other libraries that need a look.
const LIBRARIES: [&str; 9] =
    ["ld-", "libc.", "libc-", "libdl.", "libdl-", "libasan", "liblsan", "libhwasan", "libclang_rt"];

/// Folders of other people's code, which may well lie in the project's.
const FOREIGN: [&str; 2] = ["site-packages", "dist-packages"];

#[derive(Debug)]
pub(super) struct Catalog {
    roots: Vec<PathBuf>,
    files: Mutex<FxHashMap<(PathBuf, Stamp), Slot>>,
}

/// Trees that load a large library together wait for the one that reads it.
type Slot = Arc<OnceLock<Arc<CodeFile>>>;

/// A program or a library.
#[derive(Debug, Default)]
pub(super) struct CodeFile {
    pub(super) path: PathBuf,
    pub(super) is_own: bool,
    pub(super) has_sanitizer: bool,
    /// Whether it has a `dlsym` that we cannot hook.
    pub(super) hides_lookups: bool,
    /// By offset.
    pub(super) sites: Vec<Site>,
}

/// The place of a breakpoint.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub(super) offset: u64,
    /// The byte that it replaces.
    pub(super) original: u8,
    /// `None` for one of the project's functions. With a step, the breakpoint stays.
    pub(super) hook: Option<(Hook, Option<Step>)>,
}

impl Catalog {
    pub(super) fn new(roots: Vec<PathBuf>) -> Self {
        Self { roots, files: Mutex::default() }
    }

    /// Whether a file that is opened may be a library that needs breakpoints.
    pub(super) fn may_need_look(&self, path: &Path) -> bool {
        let is_python = path.extension().is_some_and(|it| it == "py" || it == "pyc");
        !is_python && (is_system(path) || self.is_own(path))
    }

    fn is_own(&self, path: &Path) -> bool {
        let mut within = self.roots.iter().filter_map(|root| path.strip_prefix(root).ok());
        within.any(|rest| !rest.iter().any(|name| FOREIGN.iter().any(|foreign| name == *foreign)))
    }

    /// What we know of a file that a process has loaded, as its program or as a library.
    pub(super) fn get(&self, path: &Path, is_program: bool) -> Arc<CodeFile> {
        let (is_own, is_system) = (self.is_own(path), is_system(path));
        let plain = || CodeFile { path: path.to_owned(), is_own, ..CodeFile::default() };
        let Some(stamp) = (is_own || is_system || is_program).then(|| Stamp::at(path)).flatten()
        else {
            return Arc::new(plain());
        };
        let slot = Arc::clone(locked(&self.files).entry((path.to_owned(), stamp)).or_default());
        Arc::clone(slot.get_or_init(|| Arc::new(read(plain()).unwrap_or_else(|_| plain()))))
    }
}

impl CodeFile {
    /// Whether its functions get breakpoints.
    pub(super) fn is_watched(&self) -> bool {
        self.is_own && self.sites.iter().any(|site| site.hook.is_none())
    }
}

fn is_system(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    LIBRARIES.iter().any(|start| name.starts_with(start.as_bytes()))
}

fn read(mut file: CodeFile) -> Result<CodeFile, Error> {
    let names: Vec<_> = HOOKS.iter().map(|(name, _)| *name).chain(SANITIZERS).collect();
    let entries = Entries::read(&file.path, &names)?;
    let content = rocsift_sys::open(&file.path)?;
    file.has_sanitizer = entries.named.iter().any(|(name, _)| SANITIZERS.contains(name));

    if let Some((first, last)) =
        entries.functions.first().zip(entries.functions.last()).filter(|_| file.is_own)
    {
        let mut code =
            vec![0; (last + 1).min(content.metadata()?.len()).saturating_sub(*first) as usize];
        content.read_exact_at(&mut code, *first)?;
        let site = |&offset: &u64| {
            Some(Site { offset, original: *code.get((offset - first) as usize)?, hook: None })
        };
        file.sites.extend(entries.functions.iter().filter_map(site));
    }
    for (name, offset) in entries.named {
        let hook = HOOKS.iter().find(|(hooked, _)| *hooked == name).map(|(_, hook)| *hook);
        let Some((hook, offset)) = hook.zip(offset) else { continue };
        let mut code = [0; 4];
        content.read_exact_at(&mut code, offset)?;
        let step = Step::decode(code).filter(|_| hook != Hook::Ptrace);
        file.hides_lookups |= hook == Hook::Lookup && step.is_none();
        if hook == Hook::Ptrace || step.is_some() {
            file.sites.retain(|site| site.offset != offset);
            file.sites.push(Site { offset, original: code[0], hook: Some((hook, step)) });
        }
    }
    file.sites.sort_by_key(|site| site.offset);
    Ok(file)
}
