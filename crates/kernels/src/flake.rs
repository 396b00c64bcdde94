//! Asks Nix what a kernel's flake offers.

use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::variant::is_system;
use crate::{Error, Lane};

/// Only names are asked for, so no derivation is evaluated.
const QUERY: &str = r#"packages:
    let names = set: if packages ? ${set} then builtins.attrNames packages.${set} else null;
    in { backendCi = names "backendCi"; backendCiTests = names "backendCiTests"; ciTests = names "ciTests"; }"#;

/// The names in three of a flake's package sets. Older builders lack some of the sets.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Flake {
    pub(crate) backend_ci: Option<Vec<String>>,
    pub(crate) backend_ci_tests: Option<Vec<String>>,
    pub(crate) ci_tests: Option<Vec<String>>,
}

impl Flake {
    pub(crate) fn evaluate(dir: &Path, lane: &Lane) -> Result<Self, Error> {
        let broken = |message| Error::Flake { path: dir.join("flake.nix"), message };
        if !is_system(&lane.system) {
            return Err(broken(format!("{:?} is not a system like x86_64-linux", lane.system)));
        }
        // The flake is named `.`, because Nix would read `#` or `?` in its path as syntax.
        let output = Command::new(&lane.nix)
            .args(["--extra-experimental-features", "nix-command flakes"])
            .args(["eval", "--json", "--no-write-lock-file"])
            .args([&format!(".#packages.{}", lane.system), "--apply", QUERY])
            .current_dir(dir)
            .stdin(Stdio::null())
            .output();
        let cure = "install Nix, or give --variants";
        let output =
            output.map_err(|cause| Error::Program { program: lane.nix.clone(), cause, cure })?;
        if !output.status.success() {
            return Err(broken(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
        }
        serde_json::from_slice(&output.stdout).map_err(|cause| broken(cause.to_string()))
    }
}
