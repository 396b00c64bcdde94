//! The machine that tests are planned for, and why a kernel may be of no concern to it.

use std::fmt;
use std::path::PathBuf;

use rocsift_gpu_detect::TargetId;

use crate::Torch;
use crate::manifest::Manifest;

/// A ROCm lane of a CI. The default one has any GPU and any Torch, on this machine's processor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lane {
    /// Its GPUs. If there are none, no kernel is skipped for its targets.
    pub gpus: Vec<TargetId>,
    /// Whether it is known to have no GPU, so that every kernel is skipped.
    pub cpu_only: bool,
    /// The backends that were asked for. If there are some, `rocm` must be one.
    pub backends: Vec<String>,
    /// The variants to choose from. If there are none, each kernel is asked for its own.
    pub variants: Vec<String>,
    /// The Torch that the variant must match.
    pub torch: Option<Torch>,
    /// Nix's name for its system, such as `x86_64-linux`.
    pub system: String,
    /// The `nix` program.
    pub nix: PathBuf,
}

impl Default for Lane {
    fn default() -> Self {
        Self {
            gpus: Vec::new(),
            cpu_only: false,
            backends: Vec::new(),
            variants: Vec::new(),
            torch: None,
            system: format!("{}-linux", std::env::consts::ARCH),
            nix: "nix".into(),
        }
    }
}

/// Why a kernel is not tested on a lane.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skip {
    /// ROCm is not among the backends that were asked for.
    NotRequested,
    /// The kernel has a `.skip-pr-ci` file.
    OptedOut,
    /// Its `build.toml` declares no ROCm build.
    NoRocmBuild,
    /// Its flake has no `backendCi.rocm`.
    NotInFlake,
    /// The lane has no GPU.
    NoGpu,
    /// It is built only for other GPUs.
    OtherGpus {
        /// The targets that it lists.
        targets: Vec<String>,
        /// The lane's GPUs.
        gpus: Vec<TargetId>,
    },
    /// Its flake pins a builder from before `ciTests`.
    OldBuilder,
    /// None of its variants is for ROCm on this system, with this Torch if one was given.
    NoVariant(Option<Torch>),
}

impl Lane {
    /// What can be told without knowing the kernel's variants.
    pub(crate) fn skip(&self, manifest: &Manifest) -> Option<Skip> {
        let mut backends = given(&self.backends).peekable();
        if backends.peek().is_some() && !backends.any(|name| name.eq_ignore_ascii_case("rocm")) {
            return Some(Skip::NotRequested);
        }
        if !manifest.has_rocm_build() {
            return Some(Skip::NoRocmBuild);
        }
        if self.cpu_only {
            return Some(Skip::NoGpu);
        }
        let targets = manifest.rocm_archs()?;
        let misses = !self.gpus.is_empty() && !self.gpus.iter().any(|gpu| fits(&targets, gpu));
        misses.then(|| Skip::OtherGpus { targets, gpus: self.gpus.clone() })
    }

    pub(crate) fn listed_variants(&self) -> Vec<&str> {
        given(&self.variants).collect()
    }
}

/// A target that is not understood may be this GPU.
pub(crate) fn fits(targets: &[String], gpu: &TargetId) -> bool {
    targets.iter().any(|it| it.parse::<TargetId>().ok().is_none_or(|target| target.may_run_on(gpu)))
}

/// Workflows pass `--backends "$BACKENDS"`, so an empty item is no item.
fn given(items: &[String]) -> impl Iterator<Item = &str> {
    items.iter().map(|item| item.trim()).filter(|item| !item.is_empty())
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRequested => write!(f, "rocm is not among the requested backends"),
            Self::OptedOut => write!(f, "it has a .skip-pr-ci file"),
            Self::NoRocmBuild => write!(f, "its build.toml has no ROCm build"),
            Self::NotInFlake => write!(f, "its flake has no ROCm build"),
            Self::NoGpu => write!(f, "this lane has no GPU"),
            Self::OtherGpus { targets, gpus } => {
                let mut gpus: Vec<_> = gpus.iter().map(TargetId::to_string).collect();
                gpus.dedup();
                let targets = if targets.is_empty() { "no GPU".into() } else { targets.join(", ") };
                write!(f, "it targets {targets}, not {}", gpus.join(" or "))
            }
            Self::OldBuilder => write!(f, "its flake has no ciTests; run `nix flake update` there"),
            Self::NoVariant(None) => write!(f, "it has no ROCm variant for this system"),
            Self::NoVariant(Some(torch)) => write!(f, "it has no ROCm variant for Torch {torch}"),
        }
    }
}
