//! What a file is to one kernel's build and tests for a backend.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use rocsift_inventory::absolute;

use crate::files;
use crate::kernel::MANIFEST;
use crate::manifest::Manifest;
use crate::{Backend, Kernel, includes};

/// Why a changed file does or does not matter to a backend.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It is in the `src` list of this section, which is built for the backend.
    Source(String),
    /// No section of the backend lists it, but one of its sources includes it.
    Included(Backend),
    /// It is `build.toml`, or part of the flake.
    BuildFile,
    /// It is in the Python package.
    Package,
    /// It is among the tests.
    Test,
    /// Nothing explains it, so it may matter.
    Unexplained,
    /// Only sections of that other backend list it. It does not matter.
    OtherBackend(String, Backend),
    /// It is a `build.toml` whose part for the backend is as it was. It does not matter.
    Same(Backend),
    /// It is documentation, a benchmark or housekeeping. It does not matter.
    Inert,
    /// It was part of a kernel that is gone. It matters only to those that depend on that kernel.
    RemovedKernel,
}

impl Role {
    pub(crate) fn matters(&self) -> bool {
        !matches!(self, Self::OtherBackend(..) | Self::Same(_) | Self::Inert | Self::RemovedKernel)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(section) => write!(f, "a source of [{section}]"),
            Self::Included(backend) => write!(f, "included by a {backend} source"),
            Self::BuildFile => write!(f, "a build file"),
            Self::Package => write!(f, "in the Python package"),
            Self::Test => write!(f, "among the tests"),
            Self::Unexplained => write!(f, "not explained by any build.toml"),
            Self::OtherBackend(other, own) => write!(f, "a source for {other}, not for {own}"),
            Self::Same(backend) => write!(f, "unchanged for {backend}"),
            Self::Inert => write!(f, "neither built nor tested"),
            Self::RemovedKernel => write!(f, "part of a removed kernel"),
        }
    }
}

/// Judges absolute paths for one kernel.
pub(crate) struct Roles<'a> {
    kernel: &'a Kernel,
    backend: Backend,
    /// Each of its sources, with its section.
    sources: Vec<(PathBuf, String)>,
    /// Each symbolic link in the kernel, with its target.
    links: Vec<(PathBuf, PathBuf)>,
    included: OnceCell<BTreeSet<PathBuf>>,
}

impl<'a> Roles<'a> {
    pub(crate) fn new(kernel: &'a Kernel, backend: Backend) -> Self {
        let sources = kernel.manifest.sections(backend).flat_map(|(heading, section)| {
            section.src.iter().map(move |path| (absolute(&kernel.root, path), heading.clone()))
        });
        // Only the first finds a link that leads nowhere, and only the second one behind another.
        let links =
            [false, true].map(|follows| files::walk(kernel.dir(), follows)).into_iter().flatten();
        let links = links.flatten().filter(|entry| entry.path_is_symlink());
        let links = links.flat_map(|link| {
            let link = link.into_path();
            // The first hop is known even if its file was deleted.
            let hop = link.read_link().map(|target| absolute(&link, Path::new("..").join(target)));
            let targets = [hop, link.canonicalize()].into_iter().flatten();
            targets.map(move |target| (link.clone(), target))
        });
        Self {
            kernel,
            backend,
            sources: sources.collect(),
            links: links.collect(),
            included: OnceCell::new(),
        }
    }

    /// The weightiest role under any of the file's names. None if it is nothing to this kernel.
    pub(crate) fn of(&self, path: &Path) -> Option<Role> {
        let aliases =
            self.links.iter().filter_map(|(link, target)| match path.strip_prefix(target) {
                Ok(rest) => Some(absolute(link, rest)),
                Err(_) => target.starts_with(path).then(|| link.clone()),
            });
        let roles =
            [path.to_owned()].into_iter().chain(aliases).filter_map(|name| self.by_name(&name));
        roles.min_by_key(|role| (!role.matters(), *role == Role::Test))
    }

    fn by_name(&self, path: &Path) -> Option<Role> {
        // A source may be a folder, and a changed path may be a submodule.
        let overlaps = |source: &Path| source.starts_with(path) || path.starts_with(source);
        if let Some((_, section)) = self.sources.iter().find(|(source, _)| overlaps(source)) {
            return Some(Role::Source(section.clone()));
        }
        let other = self.other_backend(path).map(|name| Role::OtherBackend(name, self.backend));
        let outside = !path.starts_with(self.kernel.dir()) && !is_inert(path);
        if (other.is_some() || outside) && self.included().contains(path) {
            return Some(Role::Included(self.backend));
        }
        let Ok(inner) =
            path.strip_prefix(&self.kernel.root).or(path.strip_prefix(self.kernel.dir()))
        else {
            let contains_kernel = self.kernel.dir().starts_with(path);
            return contains_kernel.then_some(Role::Unexplained).or(other);
        };
        let top = inner.iter().next().and_then(|name| name.to_str()).unwrap_or_default();
        let extension = inner.extension().and_then(|name| name.to_str()).unwrap_or_default();
        let needed = self.kernel.manifest.ships(self.backend, extension) || other.is_none();
        Some(match (top, other) {
            (MANIFEST, _) if self.is_same() => Role::Same(self.backend),
            (MANIFEST | "flake.nix" | "flake.lock", _) => Role::BuildFile,
            ("torch-ext" | "tvm-ffi-ext", _) if needed => Role::Package,
            ("tests", _) => Role::Test,
            (_, Some(other)) => other,
            ("benchmarks", _) => Role::Inert,
            _ if is_inert(inner) => Role::Inert,
            _ => Role::Unexplained,
        })
    }

    /// The base's lists count too, since they explain a deleted file.
    fn other_backend(&self, path: &Path) -> Option<String> {
        let manifests = [&self.kernel.manifest].into_iter().chain(&self.kernel.base);
        let mut sources = manifests.flat_map(|manifest| manifest.other_sources(self.backend));
        let found =
            sources.find(|(source, _)| path.starts_with(absolute(&self.kernel.root, source)));
        found.map(|(_, backend)| backend.to_owned())
    }

    fn is_same(&self) -> bool {
        let Kernel { manifest, base: Some(base), root, .. } = self.kernel else { return false };
        let borrowed = |manifest: &Manifest| -> BTreeSet<_> {
            let sources =
                manifest.other_sources(self.backend).map(|(source, _)| absolute(root, source));
            sources
                .filter(|source| self.included().iter().any(|file| file.starts_with(source)))
                .collect()
        };
        manifest.view(self.backend) == base.view(self.backend)
            && borrowed(manifest) == borrowed(base)
    }

    fn included(&self) -> &BTreeSet<PathBuf> {
        self.included.get_or_init(|| includes::reachable(self.kernel, self.backend))
    }
}

/// Documentation and housekeeping, by its path from a kernel or from the repository.
pub(crate) fn is_inert(path: &Path) -> bool {
    const NAMES: [&str; 8] = [
        ".gitignore",
        ".editorconfig",
        ".clang-format",
        ".pre-commit-config.yaml",
        "CODEOWNERS",
        "COPYING",
        "LICENSE",
        "NOTICE",
    ];
    const EXTENSIONS: [&str; 6] = ["md", "rst", "png", "jpg", "gif", "svg"];
    let named = |name: &&str| path.file_name() == Some(name.as_ref());
    NAMES.iter().any(named)
        || EXTENSIONS.iter().any(|extension| path.extension() == Some(extension.as_ref()))
        || [".github", "docs"].iter().any(|folder| path.starts_with(folder))
}
