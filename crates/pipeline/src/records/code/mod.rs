//! Executed code: a record holds the parts of a file that its test used, in place of the file.

mod compare;
mod memo;
mod row;
mod source;
mod split;
pub(super) mod suites;
mod words;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rocsift_gpu_detect::TargetId;
use rocsift_records::Digest;
use rocsift_symbols::{ABSENT, Error, Linkage, Module, Options, Part, Program};

use self::memo::Memo;
use self::row::LoadedFile;
pub(super) use self::source::Candidates;
pub(super) use self::split::Rows;
pub(super) use self::words::Difference;

/// A program that is taken apart may take hundreds of megabytes. Its tests tend to come together.
const KEPT_PROGRAMS: usize = 32;
const KEPT_OTHERS: usize = 1 << 14;

/// Takes the project's files apart as they are now, for one lane.
pub(super) struct Code {
    top: PathBuf,
    build: Option<PathBuf>,
    options: Options,
    programs: Memo<Result<Program, Error>>,
    modules: Memo<Result<Module, Error>>,
    linkages: Memo<Result<Linkage, Error>>,
    sources: source::Sources,
}

/// A file that is taken apart.
enum Parts {
    Program(Arc<Result<Program, Error>>),
    Module(Arc<Result<Module, Error>>),
}

impl Code {
    /// Both paths must be real ones.
    pub(super) fn new(top: &Path, build: Option<&Path>, gpus: Vec<TargetId>) -> Self {
        let mut roots: Vec<_> = build.into_iter().chain([top]).map(Path::to_owned).collect();
        roots.sort_by_key(|root| build != Some(root) || top.starts_with(root));
        Self {
            top: top.to_owned(),
            build: build.map(Path::to_owned),
            options: Options { gpus, roots },
            programs: Memo::new(KEPT_PROGRAMS),
            modules: Memo::new(KEPT_OTHERS),
            linkages: Memo::new(KEPT_OTHERS),
            sources: source::Sources::default(),
        }
    }

    /// The folders whose programs, libraries and modules are the project's own.
    pub(super) fn roots(&self) -> Vec<PathBuf> {
        self.options.roots.clone()
    }

    fn program(&self, path: &Path) -> Arc<Result<Program, Error>> {
        self.programs.get(path, || Program::read(path, &self.options))
    }

    fn module(&self, path: &Path) -> Arc<Result<Module, Error>> {
        self.modules.get(path, || Module::read(path))
    }

    fn linkage(&self, path: &Path) -> Arc<Result<Linkage, Error>> {
        self.linkages.get(path, || Linkage::read(path))
    }

    fn parts(&self, path: &Path) -> Parts {
        match path.extension().is_some_and(|extension| extension == "py") {
            true => Parts::Module(self.module(path)),
            false => Parts::Program(self.program(path)),
        }
    }

    /// How a file binds to the others of its processes. `None` if one of them cannot be read.
    fn linkage_digest(&self, path: &Path, files: &[LoadedFile]) -> Option<Digest> {
        let read = |file: &LoadedFile| Some((self.linkage(&file.path(self)?), file.is_watched));
        let linkages: Vec<_> = files.iter().map(read).collect::<Option<_>>()?;
        let (mut watched, mut unwatched) = (Vec::new(), Vec::new());
        for (linkage, is_watched) in &linkages {
            let group = if *is_watched { &mut watched } else { &mut unwatched };
            group.push(Result::as_ref(linkage).ok()?);
        }
        stored(Result::as_ref(&self.linkage(path)).ok()?.digest(&watched, &unwatched))
    }
}

impl Parts {
    fn digest(&self, part: &Part) -> Result<Option<Digest>, &Error> {
        Ok(stored(match self {
            Self::Program(program) => Result::as_ref(program)?.digest(part),
            Self::Module(module) => Result::as_ref(module)?.digest(part),
        }))
    }
}

fn stored(digest: rocsift_symbols::Digest) -> Option<Digest> {
    (digest != ABSENT).then(|| Digest(digest.to_le_bytes()))
}
