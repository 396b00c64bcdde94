//! Which kernels a change touches.

use std::collections::VecDeque;
use std::fmt;
use std::path::{Path, PathBuf};

use rocsift_inventory::absolute;

use crate::kernel::{MANIFEST, same_name};
use crate::roles::{Roles, is_inert};
use crate::{Backend, Kernel, Repository, Role, Skip};

/// The kernels that a change touches on one backend, and the files that touch none.
#[derive(Debug)]
#[non_exhaustive]
pub struct Selection<'a> {
    /// The touched kernels, by name.
    pub kernels: Vec<Selected<'a>>,
    /// The changed files that matter to no kernel's build, with the reason.
    pub spared: Vec<(PathBuf, Role)>,
    pub(crate) repository: &'a Repository,
    backend: Backend,
    change: Change,
}

#[derive(Clone, Debug)]
enum Change {
    Paths(Vec<PathBuf>),
    Everything(String),
}

impl Selection<'_> {
    /// The same change's selection for a backend, if that is not this one's.
    pub(crate) fn redone_for(&self, backend: Backend) -> Option<Self> {
        (backend != self.backend).then(|| self.repository.judge(self.change.clone(), backend))
    }

    /// The same change's selection for a backend.
    #[must_use]
    pub fn on(self, backend: Backend) -> Self {
        self.redone_for(backend).unwrap_or(self)
    }
}

/// A touched kernel.
#[derive(Debug)]
#[non_exhaustive]
pub struct Selected<'a> {
    /// The kernel.
    pub kernel: &'a Kernel,
    /// What touches it. Never empty.
    pub causes: Vec<Cause>,
    /// [`Skip::OptedOut`] if it has a `.skip-pr-ci` file.
    pub skip: Option<Skip>,
}

/// What touches a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// This changed file, which has this role.
    File(PathBuf, Role),
    /// This kernel, which it depends on, is touched or removed.
    Dependency(String),
    /// Every kernel was asked for, for this reason.
    Everything(String),
}

impl Repository {
    /// The kernels that these changed paths touch on ROCm. Paths start from the repository's root, and a
    /// renamed file is given under both its names.
    pub fn select(&self, changed: &[PathBuf]) -> Selection<'_> {
        self.judge(Change::Paths(changed.to_vec()), Backend::default())
    }

    /// Every kernel, as when the change is not known.
    pub fn select_all(&self, reason: &str) -> Selection<'_> {
        self.judge(Change::Everything(reason.into()), Backend::default())
    }

    fn judge(&self, change: Change, backend: Backend) -> Selection<'_> {
        let mut spared = Vec::new();
        let causes = match &change {
            Change::Paths(changed) => self.causes(changed, backend, &mut spared),
            Change::Everything(why) => {
                vec![vec![Cause::Everything(why.clone())]; self.kernels().len()]
            }
        };
        let touched = self.kernels().iter().zip(causes).filter(|(_, causes)| !causes.is_empty());
        let kernels = touched.map(|(kernel, causes)| Selected {
            kernel,
            causes,
            skip: kernel.opts_out().then_some(Skip::OptedOut),
        });
        Selection { kernels: kernels.collect(), spared, repository: self, backend, change }
    }

    /// What touches each kernel.
    fn causes(
        &self,
        changed: &[PathBuf],
        backend: Backend,
        spared: &mut Vec<(PathBuf, Role)>,
    ) -> Vec<Vec<Cause>> {
        let mut changed: Vec<_> = changed.iter().map(|path| absolute(&self.root, path)).collect();
        changed.sort();
        changed.dedup();
        let removed = self.removed_kernels(&changed);
        let judges: Vec<_> =
            self.kernels().iter().map(|kernel| Roles::new(kernel, backend)).collect();
        // One kernel may link to a module that another imports.
        let is_shared_module = |path: &Path| {
            path.extension().is_some_and(|it| it == "py")
                && !self.kernels().iter().any(|kernel| path.starts_with(kernel.dir()))
        };
        let mut causes = vec![Vec::new(); judges.len()];
        for path in &changed {
            let mut roles: Vec<_> = judges.iter().map(|judge| judge.of(path)).collect();
            let name = self.relative(path);
            if roles.iter().all(Option::is_none) {
                roles.fill(Some(self.outside_role(path, &removed)));
            } else if is_shared_module(path) {
                roles.iter_mut().for_each(|role| _ = role.get_or_insert(Role::Unexplained));
            }
            if !roles.iter().flatten().any(Role::matters) {
                spared
                    .extend(roles.iter().flatten().next().map(|role| (name.into(), role.clone())));
            }
            for (causes, role) in causes.iter_mut().zip(roles) {
                causes
                    .extend(role.filter(Role::matters).map(|role| Cause::File(name.into(), role)));
            }
        }
        self.add_dependents(&mut causes, &removed, backend);
        causes
    }

    /// The folders that the change deleted, manifest and all.
    fn removed_kernels<'a>(&self, changed: &'a [PathBuf]) -> Vec<&'a Path> {
        let manifests = changed.iter().filter(|path| path.ends_with(MANIFEST) && !path.exists());
        let dirs = manifests.filter_map(|path| path.parent());
        let dirs =
            dirs.filter_map(|dir| if dir.ends_with("src") { dir.parent() } else { Some(dir) });
        dirs.filter(|dir| !self.kernels().iter().any(|kernel| kernel.dir().starts_with(dir)))
            .collect()
    }

    fn outside_role(&self, path: &Path, removed: &[&Path]) -> Role {
        if removed.iter().any(|dir| path.starts_with(dir)) {
            Role::RemovedKernel
        } else if is_inert(self.relative(path)) {
            Role::Inert
        } else {
            Role::Unexplained
        }
    }

    fn add_dependents(&self, causes: &mut [Vec<Cause>], removed: &[&Path], backend: Backend) {
        for (kernel, causes) in self.kernels().iter().zip(&mut *causes) {
            let names = removed.iter().map(|dir| self.relative(dir).to_string_lossy());
            let used = names
                .filter(|name| kernel.manifest.dependencies(backend).any(|id| same_name(id, name)));
            causes.extend(used.map(|name| Cause::Dependency(name.into())));
        }

        // A change to a kernel's tests changes nothing for the kernels that use it.
        let spreads =
            |causes: &[Cause]| causes.iter().any(|c| !matches!(c, Cause::File(_, Role::Test)));
        let mut pending: VecDeque<_> =
            (0..causes.len()).filter(|&at| spreads(&causes[at])).collect();
        while let Some(used) = pending.pop_front().map(|at| &self.kernels()[at]) {
            for (at, user) in self.kernels().iter().enumerate() {
                if user.manifest.dependencies(backend).any(|id| used.answers_to(id)) {
                    pending.extend((!spreads(&causes[at])).then_some(at));
                    causes[at].push(Cause::Dependency(used.name().into()));
                }
            }
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path, role) => write!(f, "{} is {role}", path.display()),
            Self::Dependency(kernel) => write!(f, "it depends on {kernel}"),
            Self::Everything(reason) => f.write_str(reason),
        }
    }
}
