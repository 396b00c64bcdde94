//! What a `build.toml` of any generation says about ROCm.
//!
//! Unknown keys are allowed, and an unknown backend or language is taken to serve ROCm, so that a
//! later edition is tested rather than skipped.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Table, Value};

use crate::Error;

const OTHER_BACKENDS: [&str; 8] = ["cann", "cpu", "cuda", "metal", "neuron", "npu", "tpu", "xpu"];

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
    rocm: Rocm,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Hub {
    repo_id: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Rocm {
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
    backend: Option<String>,
    language: Option<String>,
    universal: bool,
    pyext: Vec<String>,
    #[serde(alias = "rocm_archs")]
    rocm_archs: Option<Vec<String>>,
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

    pub(crate) fn has_rocm_build(&self) -> bool {
        if let Some(backends) = &self.general.backends {
            return backends.iter().any(|backend| !is_other_backend(backend));
        }
        self.general.universal
            || self.torch.as_ref().is_some_and(|torch| torch.universal)
            || self.torch_noarch.is_some()
            || self.rocm_kernels().next().is_some()
    }

    /// The GPUs that it is limited to. One section without a list lifts the limit.
    pub(crate) fn rocm_archs(&self) -> Option<Vec<String>> {
        let sections = self.rocm_kernels().map(|(_, section)| section).chain(&self.torch_noarch);
        let lists: Vec<_> =
            sections.map(|section| section.rocm_archs.clone()).collect::<Option<_>>()?;
        let mut archs = (!lists.is_empty()).then(|| lists.concat())?;
        archs.sort();
        archs.dedup();
        Some(archs)
    }

    /// The sections in a ROCm build, with their headings.
    pub(crate) fn rocm_sections(&self) -> impl Iterator<Item = (String, &Section)> {
        let frameworks = [
            ("torch", &self.torch),
            ("torch-noarch", &self.torch_noarch),
            ("tvm-ffi", &self.tvm_ffi),
        ];
        let frameworks = frameworks
            .into_iter()
            .filter_map(|(name, section)| Some((name.into(), section.as_ref()?)));
        frameworks
            .chain(self.rocm_kernels().map(|(name, section)| (format!("kernel.{name}"), section)))
    }

    /// The sources of the other sections, each with its backend.
    pub(crate) fn other_sources(&self) -> impl Iterator<Item = (&Path, &str)> {
        let others =
            self.kernel.values().filter_map(|section| Some((section, section.other_backend()?)));
        others.flat_map(|(section, backend)| section.src.iter().map(move |path| (&**path, backend)))
    }

    /// Whether such files in the Python package are shipped.
    pub(crate) fn ships(&self, extension: &str) -> bool {
        matches!(extension, "py" | "pyi")
            || self.rocm_sections().any(|(_, section)| section.pyext.iter().any(|e| e == extension))
    }

    /// The repo-ids of the kernels that its ROCm build uses.
    pub(crate) fn dependencies(&self) -> impl Iterator<Item = &str> {
        let general = self.general.kernel_depends.iter().chain(&self.general.rocm.kernel_depends);
        let sections = self.rocm_sections().flat_map(|(_, section)| &section.kernel_depends);
        general.chain(sections).map(
            |(Dependency::Plain(id) | Dependency::Pinned { repo_id: id })| {
                id.split(['@', '=']).next().unwrap_or(id)
            },
        )
    }

    /// The file without what concerns only other backends.
    pub(crate) fn rocm_view(&self) -> Table {
        let mut table = self.table.clone();
        if let Some(Value::Table(kernels)) = table.get_mut("kernel") {
            kernels.retain(|name, _| self.kernel[name].other_backend().is_none());
        }
        if let Some(Value::Table(general)) = table.get_mut("general") {
            general.retain(|key, _| !is_other_backend(key.split('-').next().unwrap_or(key)));
            general.insert("backends".into(), self.has_rocm_build().into());
        }
        table
    }

    fn rocm_kernels(&self) -> impl Iterator<Item = (&String, &Section)> {
        self.kernel.iter().filter(|(_, section)| section.other_backend().is_none())
    }
}

impl Section {
    /// The backend of a `[kernel.NAME]` table that is surely not built for ROCm.
    fn other_backend(&self) -> Option<&str> {
        // The first generation has `cuda`, the default, `cuda-hipify` and `metal`. Edition 6 has
        // `cpp-cuda`, `cpp-rocm` and so on.
        let of_language =
            self.language.as_deref().map_or(Some("cuda"), |name| name.rsplit('-').next());
        self.backend.as_deref().or(of_language).filter(|backend| is_other_backend(backend))
    }
}

pub(crate) fn is_other_backend(name: &str) -> bool {
    OTHER_BACKENDS.contains(&name)
}
