//! The Torch that a variant must match.

use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::str::FromStr;

use crate::Error;

/// Prints a JSON line last, whatever Torch itself prints. The current folder is taken off the
/// search path, where a folder named `torch` could stand in for the real one.
const QUERY: &str = r#"
import sys
sys.path = [entry for entry in sys.path if entry]
import importlib.util, json
found = None
if importlib.util.find_spec("torch"):
    import torch
    hip = getattr(getattr(torch, "version", None), "hip", None)
    cxx11 = getattr(torch, "compiled_with_cxx11_abi", lambda: None)()
    found = [str(torch.__version__), hip, cxx11]
print("\n" + json.dumps(found))
"#;

/// A release of Torch. It parses from text such as `2.9` or `2.9.1+rocm6.4`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Torch {
    pub(crate) version: Version,
    pub(crate) rocm: Option<Version>,
    pub(crate) cxx11: Option<bool>,
}

impl Torch {
    /// Asks an interpreter for its Torch, if it has one. Importing Torch takes some seconds.
    pub fn installed(python: &Path) -> Result<Option<Self>, Error> {
        let output = Command::new(python).args(["-c", QUERY]).stdin(Stdio::null()).output();
        let cure = "install Python, or give --torch";
        let output =
            output.map_err(|cause| Error::Program { program: python.into(), cause, cure })?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let answer = stdout.lines().rev().find_map(|line| serde_json::from_str(line).ok());
        let found: Option<(String, Option<String>, Option<bool>)> =
            answer.filter(|_| output.status.success()).ok_or_else(|| {
                Error::BrokenTorch(String::from_utf8_lossy(&output.stderr).trim().into())
            })?;
        let Some((version, hip, cxx11)) = found else { return Ok(None) };
        let torch: Self = version.parse()?;
        let rocm = hip.as_deref().and_then(Version::dotted).or(torch.rocm);
        Ok(Some(Self { rocm, cxx11, ..torch }))
    }
}

impl FromStr for Torch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let version = |part| Version::dotted(part).ok_or_else(|| Error::TorchVersion(text.into()));
        let (release, local) = text.trim().split_once('+').unwrap_or((text.trim(), ""));
        // Nightly wheels have labels such as `rocmsdk20260801`, which give no version.
        let rocm = local.strip_prefix("rocm").and_then(Version::dotted);
        Ok(Self { version: version(release)?, rocm, cxx11: None })
    }
}

impl fmt::Display for Torch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.version)?;
        self.rocm.map_or(Ok(()), |rocm| write!(f, "+rocm{rocm}"))
    }
}

/// A major and a minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(u32, u32);

impl Version {
    /// Reads a version whose dot was left out.
    pub(crate) fn flattened(digits: &str, major_digits: usize) -> Option<Self> {
        let (major, minor) = digits.split_at_checked(major_digits)?;
        let version = Self(major.parse().ok()?, minor.parse().ok()?);
        digits.bytes().all(|byte| byte.is_ascii_digit()).then_some(version)
    }

    fn dotted(text: &str) -> Option<Self> {
        let (major, rest) = text.split_once('.')?;
        let minor = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
