//! `build_mode.env` and `build_targets.txt`.

use std::path::Path;
use std::str::FromStr;

use rocsift_pipeline::Error;

use crate::files;

/// How much of a project is to be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Everything.
    Full,
    /// Some targets.
    Selective,
    /// Nothing.
    None,
}

impl Mode {
    /// Its name in files and on the command line.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Selective => "selective",
            Self::None => "none",
        }
    }

    /// Writes both files into `dir`. Only a selective build lists its `targets`.
    pub fn write(self, dir: &Path, targets: &[String]) -> Result<(), Error> {
        let name = self.as_str();
        let words = if self == Self::Selective { targets.join(" ") } else { name.into() };
        files::write(&dir.join("build_targets.txt"), &format!("{words}\n"))?;
        files::write(&dir.join("build_mode.env"), &format!("SMART_BUILD_MODE={name}\n"))
    }
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut modes = [Self::Full, Self::Selective, Self::None].into_iter();
        modes.find(|mode| mode.as_str() == text).ok_or("expected full, selective or none")
    }
}
