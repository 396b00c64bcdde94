//! The names of build variants, and the choice among them.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use crate::torch::Version;
use crate::{Error, Lane, Torch};

/// A build of a kernel that can serve ROCm, such as `torch29-cxx11-rocm64-x86_64-linux`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    name: String,
    form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Form {
    Compiled { framework: Framework, version: Version, rocm: Version, system: String },
    Noarch,
    Universal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Framework {
    Torch {
        cxx11: Option<bool>,
    },
    /// Its version is the oldest Torch that it serves.
    StableAbi,
    TvmFfi,
}

impl Variant {
    /// The best of `names` for a lane: the newest Torch, then the oldest ROCm, among those for its
    /// system and its Torch. Other backends' names are passed over.
    ///
    /// If none fits and a name that mentions ROCm is not understood, that is an error, since a new
    /// form of name must not pass for a kernel without a ROCm build.
    pub fn choose(names: &[impl AsRef<str>], lane: &Lane) -> Result<Option<Self>, Error> {
        let names = names.iter().map(|name| name.as_ref().trim());
        let variants = names.clone().filter_map(|name| name.parse::<Self>().ok());
        let best =
            variants.filter(|variant| variant.fits(lane)).max_by(|a, b| a.rank().cmp(&b.rank()));
        if best.is_none() {
            for name in names.filter(|name| name.to_ascii_lowercase().contains("rocm")) {
                name.parse::<Self>()?;
            }
        }
        Ok(best)
    }

    /// Its name, which holds only letters, digits, `-` and `_`.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn fits(&self, lane: &Lane) -> bool {
        let Form::Compiled { framework, version, rocm, system } = &self.form else { return true };
        let serves = |torch: &Torch| match *framework {
            Framework::Torch { cxx11 } => {
                *version == torch.version && cxx11.zip(torch.cxx11).is_none_or(|(a, b)| a == b)
            }
            Framework::StableAbi => *version <= torch.version,
            Framework::TvmFfi => true,
        };
        let on_rocm = |torch: &Torch| torch.rocm.is_none_or(|wanted| wanted == *rocm);
        *system == lane.system
            && lane.torch.as_ref().is_none_or(|torch| serves(torch) && on_rocm(torch))
    }

    /// Greater is better. The name settles ties, so that the order of a list never matters.
    fn rank(&self) -> impl Ord + use<'_> {
        let (class, detail) = match self.form {
            Form::Universal => (0, None),
            Form::Noarch => (1, None),
            Form::Compiled { framework, version, rocm, .. } => {
                let old_abi = framework == Framework::Torch { cxx11: Some(false) };
                let class = if framework == Framework::TvmFfi { 2 } else { 3 };
                (class, Some((version, Reverse(rocm), !old_abi)))
            }
        };
        (class, detail, &self.name)
    }
}

impl FromStr for Variant {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let form = match name {
            "torch-rocm" => Some(Form::Noarch),
            "torch-universal" => Some(Form::Universal),
            _ => compiled(name),
        };
        Ok(Self { name: name.into(), form: form.ok_or_else(|| Error::Variant(name.into()))? })
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

fn compiled(name: &str) -> Option<Form> {
    let (head, tail) = name.split_once("-rocm")?;
    let (head, cxx11) = match head.rsplit_once('-') {
        Some((head, "cxx11")) => (head, Some(true)),
        Some((head, "cxx98")) => (head, Some(false)),
        _ => (head, None),
    };
    let (framework, version) = head.split_at(head.find(|c: char| c.is_ascii_digit())?);
    let framework = match framework {
        "torch" => Framework::Torch { cxx11 },
        "torch-stable-abi" => Framework::StableAbi,
        "tvm-ffi" => Framework::TvmFfi,
        _ => return None,
    };
    let (rocm, system) = tail.split_once('-')?;
    // 714 is 7.14, but 100 is 10.0.
    let major_digits = if rocm.len() >= 3 && rocm.starts_with('1') { 2 } else { 1 };
    let (version, rocm) =
        (Version::flattened(version, 1)?, Version::flattened(rocm, major_digits)?);
    is_system(system).then(|| Form::Compiled { framework, version, rocm, system: system.into() })
}

/// Whether this is spelled like `x86_64-linux`.
pub(crate) fn is_system(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    name.split_once('-').is_some_and(|(processor, os)| is_word(processor) && is_word(os))
}
