//! What a `build.toml` of any generation says about each backend.
//!
//! Unknown keys are allowed, and an unknown backend or language is taken to serve all, so that a
//! later edition is tested rather than skipped.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Table, Value};

use crate::{Backend, Error};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Manifest {
    general: General,
    torch: Option<Section>,
    torch_noarch: Option<Section>,
    tvm_ffi: Option<Section>,
    #[serde(default)]
    kernel: BTreeMap<String, Section>,
    #[serde(skip)]
    table: Table,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct General {
    name: String,
    backends: Option<Vec<String>>,
    #[serde(default)]
    universal: bool,
    #[serde(default)]
    hub: Hub,
    #[serde(default)]
    kernel_depends: Vec<Dependency>,
    #[serde(default)]
    rocm: PerBackend,
    #[serde(default)]
    cuda: PerBackend,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Hub {
    repo_id: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct PerBackend {
    kernel_depends: Vec<Dependency>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected a repo-id, or a table with one")]
enum Dependency {
    Plain(String),
    #[serde(rename_all = "kebab-case")]
    Pinned {
        repo_id: String,
    },
}

/// A `[kernel.NAME]` table, or a framework's.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Section {
    pub(crate) src: Vec<PathBuf>,
    pub(crate) include: Vec<PathBuf>,
    #[serde(alias = "cxx_flags")]
    cxx_flags: Vec<String>,
    #[serde(alias = "cuda_flags")]
    cuda_flags: Vec<String>,
    #[serde(alias = "hip_flags")]
    hip_flags: Vec<String>,
    backend: Option<String>,
    language: Option<String>,
    universal: bool,
    pyext: Vec<String>,
    #[serde(alias = "rocm_archs")]
    rocm_archs: Option<Vec<String>>,
    #[serde(alias = "cuda_capabilities")]
    cuda_capabilities: Option<Vec<String>>,
    kernel_depends: Vec<Dependency>,
}

impl Manifest {
    pub(crate) fn parse(bytes: &[u8], path: &Path) -> Result<Self, Error> {
        let error = |at: usize, message: &str| {
            let line = 1 + bytes.iter().take(at).filter(|&&byte| byte == b'\n').count();
            Error::Manifest { path: path.to_owned(), line, message: message.trim().to_owned() }
        };
        let text = str::from_utf8(bytes)
            .map_err(|cause| error(cause.valid_up_to(), "this is not UTF-8; save it as UTF-8"))?;
        let invalid = |cause: toml::de::Error| {
            error(cause.span().map_or(0, |span| span.start), cause.message())
        };
        Ok(Self { table: text.parse().map_err(invalid)?, ..toml::from_str(text).map_err(invalid)? })
    }

    pub(crate) fn name(&self) -> &str {
        &self.general.name
    }

    pub(crate) fn repo_id(&self) -> Option<&str> {
        self.general.hub.repo_id.as_deref()
    }

    pub(crate) fn has_build(&self, backend: Backend) -> bool {
        if let Some(backends) = &self.general.backends {
            return backends.iter().any(|name| !backend.excludes(name));
        }
        self.general.universal
            || self.torch.as_ref().is_some_and(|torch| torch.universal)
            || self.torch_noarch.is_some()
            || self.kernels(backend).next().is_some()
    }

    /// The GPUs that it is limited to. One section without a list lifts the limit.
    pub(crate) fn targets(&self, backend: Backend) -> Option<Vec<String>> {
        let sections = self.kernels(backend).map(|(_, section)| section).chain(&self.torch_noarch);
        let lists: Vec<_> =
            sections.map(|section| section.targets(backend)).collect::<Option<_>>()?;
        let mut archs = (!lists.is_empty()).then(|| lists.concat())?;
        archs.sort();
        archs.dedup();
        Some(archs)
    }

    /// The sections in a build, with their headings.
    pub(crate) fn sections(&self, backend: Backend) -> impl Iterator<Item = (String, &Section)> {
        let frameworks = [
            ("torch", &self.torch),
            ("torch-noarch", &self.torch_noarch),
            ("tvm-ffi", &self.tvm_ffi),
        ];
        let frameworks = frameworks
            .into_iter()
            .filter_map(|(name, section)| Some((name.into(), section.as_ref()?)));
        frameworks
            .chain(self.kernels(backend).map(|(name, section)| (format!("kernel.{name}"), section)))
    }

    /// The sources of the other sections, each with its backend.
    pub(crate) fn other_sources(&self, backend: Backend) -> impl Iterator<Item = (&Path, &str)> {
        let others = self
            .kernel
            .values()
            .filter_map(move |section| Some((section, section.other_backend(backend)?)));
        others.flat_map(|(section, backend)| section.src.iter().map(move |path| (&**path, backend)))
    }

    /// Whether such files in the Python package are shipped.
    pub(crate) fn ships(&self, backend: Backend, extension: &str) -> bool {
        matches!(extension, "py" | "pyi")
            || self
                .sections(backend)
                .any(|(_, section)| section.pyext.iter().any(|e| e == extension))
    }

    /// The repo-ids of the kernels that a build uses.
    pub(crate) fn dependencies(&self, backend: Backend) -> impl Iterator<Item = &str> {
        let own = match backend {
            Backend::Rocm => &self.general.rocm,
            Backend::Cuda => &self.general.cuda,
        };
        let general = self.general.kernel_depends.iter().chain(&own.kernel_depends);
        let sections = self.sections(backend).flat_map(|(_, section)| &section.kernel_depends);
        general.chain(sections).map(
            |(Dependency::Plain(id) | Dependency::Pinned { repo_id: id })| {
                id.split(['@', '=']).next().unwrap_or(id)
            },
        )
    }

    /// The file without what concerns only other backends.
    pub(crate) fn view(&self, backend: Backend) -> Table {
        let mut table = self.table.clone();
        if let Some(Value::Table(kernels)) = table.get_mut("kernel") {
            kernels.retain(|name, _| self.kernel[name].other_backend(backend).is_none());
        }
        if let Some(Value::Table(general)) = table.get_mut("general") {
            general.retain(|key, _| !backend.excludes(key.split('-').next().unwrap_or(key)));
            general.insert("backends".into(), self.has_build(backend).into());
        }
        table
    }

    fn kernels(&self, backend: Backend) -> impl Iterator<Item = (&String, &Section)> {
        self.kernel.iter().filter(move |(_, section)| section.other_backend(backend).is_none())
    }
}

impl Section {
    /// The values that its compilers' flags give to an option, attached or in the next word.
    pub(crate) fn values_of<'s>(&'s self, option: &'s str) -> impl Iterator<Item = &'s str> {
        let flags = [&self.cxx_flags, &self.cuda_flags, &self.hip_flags].into_iter().flatten();
        let words: Vec<_> = flags.flat_map(|flag| flag.split_whitespace()).collect();
        (0..words.len()).filter_map(move |at| match words[at].strip_prefix(option)? {
            "" => words.get(at + 1).copied(),
            value => Some(value),
        })
    }

    /// The backend of a `[kernel.NAME]` table that is surely not built for this one.
    fn other_backend(&self, backend: Backend) -> Option<&str> {
        // The first generation has `cuda`, the default, `cuda-hipify` and `metal`. Edition 6 has
        // `cpp-cuda`, `cpp-rocm` and so on.
        let of_language =
            self.language.as_deref().map_or(Some("cuda"), |name| name.rsplit('-').next());
        self.backend.as_deref().or(of_language).filter(|name| backend.excludes(name))
    }

    fn targets(&self, backend: Backend) -> Option<Vec<String>> {
        // `9.0a` is sm_90a, and `8.0+PTX` also runs on all that is later.
        let cuda = |capability: &String| match capability.replace('.', "").split_once("+PTX") {
            Some((version, _)) => format!("compute_{version}"),
            None => format!("sm_{}", capability.replace('.', "")),
        };
        match backend {
            Backend::Rocm => self.rocm_archs.clone(),
            Backend::Cuda => Some(self.cuda_capabilities.as_ref()?.iter().map(cuda).collect()),
        }
    }
}
