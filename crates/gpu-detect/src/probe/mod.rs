//! Finds the GPUs: asks rocminfo or else the kernel, then applies the environment.

mod child;
mod error;
mod kfd;
mod paste;
mod rocminfo;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use rustix::fs::{Access, access};

pub use self::error::ProbeError;
use crate::Machine;
use crate::visibility::{self, Pinning};

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// Finds the GPUs that a process with a given environment may use.
///
/// Probe once and share the result: the driver admits a limited number of processes.
#[derive(Clone)]
pub struct Probe {
    env: BTreeMap<OsString, OsString>,
    timeout: Duration,
    root: PathBuf,
}

/// What ROCr shows, before HIP's filter.
#[derive(Default)]
struct Listing {
    machine: Machine,
    skipped_node: bool,
}

impl Probe {
    /// A probe in this process's environment, with a time limit of 30 seconds.
    pub fn new() -> Self {
        Self { env: env::vars_os().collect(), timeout: Duration::from_secs(30), root: "/".into() }
    }

    /// Sets variables, such as those of a test suite: `HSA_XNACK` changes the answer.
    #[must_use]
    pub fn env<K: AsRef<OsStr>, V: AsRef<OsStr>>(
        mut self,
        overrides: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let owned = |(name, value): (K, V)| (name.as_ref().to_owned(), value.as_ref().to_owned());
        self.env.extend(overrides.into_iter().map(owned));
        self
    }

    /// Forgets every variable so far, the inherited ones included.
    #[must_use]
    pub fn env_clear(mut self) -> Self {
        self.env.clear();
        self
    }

    /// Sets how long rocminfo may take.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Looks for `/opt/rocm`, `/sys` and `/dev` under another folder.
    #[must_use]
    pub fn root(mut self, root: impl Into<PathBuf>) -> Self {
        self.root = root.into();
        self
    }

    /// Runs rocminfo once, or reads the kernel's topology where it is not installed.
    pub fn run(&self) -> Result<Machine, ProbeError> {
        let program = self.find_rocminfo();
        let listing = match &program {
            Some(program) => self.ask(program)?,
            None => kfd::read(self)?,
        };
        Ok(Machine { rocm_version: self.rocm_version(program.as_deref()), ..self.finish(listing) })
    }

    /// Reads saved output of rocminfo, also with colours, CRLF, a prompt or a CI log's timestamps.
    ///
    /// rocminfo has already applied `ROCR_VISIBLE_DEVICES`; HIP's list is applied here.
    pub fn parse(&self, saved: &[u8]) -> Result<Machine, ProbeError> {
        Ok(self.finish(rocminfo::parse(&paste::clean(saved))?))
    }

    fn ask(&self, program: &Path) -> Result<Listing, ProbeError> {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env);
        let output = child::run(command, self.timeout)
            .map_err(|cause| ProbeError::CannotRun { program: program.to_owned(), cause })?
            .ok_or(ProbeError::Hang(self.timeout))?;
        let stderr = paste::clean(&output.stderr);
        let failed = |status: String| ProbeError::Failed { status, said: last_line(&stderr) };
        match rocminfo::parse(&paste::clean(&output.stdout)) {
            Ok(listing) if output.status.success() => Ok(listing),
            Ok(_) => Err(failed(output.status.to_string())),
            Err(vague @ (ProbeError::CutOff(_) | ProbeError::NotRocminfo)) => {
                let crash = (!output.status.success()).then(|| failed(output.status.to_string()));
                Err(error::diagnose(&stderr).or(crash).unwrap_or(vague))
            }
            Err(error) => Err(error),
        }
    }

    fn finish(&self, listing: Listing) -> Machine {
        let mut machine = listing.machine;
        let listed = machine.gpus.len();
        for (index, gpu) in machine.gpus.iter_mut().enumerate() {
            gpu.index = Some(index);
        }
        let rocr = self.var(visibility::ROCR);
        machine.pinning = Pinning::choose(rocr.as_deref(), listed, listing.skipped_node);
        if let Some(list) = rocr.filter(|_| listed == 0) {
            machine.warnings.push(format!("{}={list:?} may hide every GPU", visibility::ROCR));
        }
        let hip = visibility::HIP.into_iter().find_map(|name| Some((name, self.var(name)?)));
        if let Some((name, list)) = hip {
            machine.gpus = visibility::hip_filter(&list, &machine.gpus);
            let shown = machine.gpus.len();
            if listed > 0 && shown < list.split(',').count() {
                machine.warnings.push(format!(
                    "{name}={list:?} leaves {shown} of {listed} GPUs: its entries count from 0 \
                     among the GPUs that rocminfo lists, and a bad one ends the list"
                ));
            }
        }
        machine.gfx_override = self.var(OVERRIDE);
        machine.warnings.extend(self.override_warnings());
        machine
    }

    fn override_warnings(&self) -> impl Iterator<Item = String> {
        let is_override = |name: &OsStr| name.as_encoded_bytes().starts_with(OVERRIDE.as_bytes());
        self.env.iter().filter(move |(name, _)| is_override(name)).map(|(name, value)| {
            let (name, value) = (name.display(), value.display());
            format!("{name}={value} is set, so the architecture may not be the hardware's own")
        })
    }

    fn var(&self, name: &str) -> Option<String> {
        self.env.get(OsStr::new(name)).map(|value| value.to_string_lossy().into_owned())
    }

    fn installations(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.env.get(OsStr::new("ROCM_PATH")).filter(|path| !path.is_empty());
        named.map(PathBuf::from).into_iter().chain([self.root.join("opt/rocm")])
    }

    fn find_rocminfo(&self) -> Option<PathBuf> {
        let on_path = self.env.get(OsStr::new("PATH")).into_iter().flat_map(env::split_paths);
        on_path
            .filter(|dir| !dir.as_os_str().is_empty())
            .chain(self.installations().map(|root| root.join("bin")))
            .map(|dir| dir.join("rocminfo"))
            .find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok())
    }

    /// Prefers the installation that rocminfo belongs to, since several can stand side by side.
    fn rocm_version(&self, rocminfo: Option<&Path>) -> Option<String> {
        let real = rocminfo.and_then(|path| path.canonicalize().ok());
        let own = real.and_then(|path| Some(path.ancestors().nth(2)?.to_owned()));
        let roots = own.into_iter().chain(self.installations());
        let files = roots.map(|root| root.join(".info/version")).filter(|file| file.is_file());
        files
            .filter_map(|file| fs::read_to_string(file).ok())
            .find_map(|text| text.split_whitespace().next().map(str::to_owned))
    }
}

impl Default for Probe {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Probe {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The environment may hold secrets.
        formatter.debug_struct("Probe").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

fn last_line(text: &str) -> String {
    text.lines().rfind(|line| !line.is_empty()).unwrap_or("no message").to_owned()
}
