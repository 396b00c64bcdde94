//! Starts the project's lit with our driver inside it, and reads what the driver lists.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::SITE_CONFIGS;
use super::substitution::Substitution;
use crate::text;
use crate::{End, Error, Launch, Suite, Tree, gpu_variables};

const SOURCES: [(&str, &str); 8] = [
    ("__init__.py", include_str!("driver/__init__.py")),
    ("configs.py", include_str!("driver/configs.py")),
    ("finding.py", include_str!("driver/finding.py")),
    ("listing.py", include_str!("driver/listing.py")),
    ("loading.py", include_str!("driver/loading.py")),
    ("patterns.py", include_str!("driver/patterns.py")),
    ("serving.py", include_str!("driver/serving.py")),
    ("unbuilt.py", include_str!("driver/unbuilt.py")),
];

const SITE_CONFIG: &str = "import os, sys
folder = os.path.dirname(__file__)
sys.path.append(folder)
import rocsift_lit
rocsift_lit.main(lit_config, folder)
";

/// A configuration may probe the machine, but not for ever.
const LISTING_LIMIT: Duration = Duration::from_secs(1800);

/// What the driver found. Paths are absolute.
#[derive(Default, Deserialize)]
pub(super) struct Listing {
    pub(super) tests: Vec<Entry>,
    pub(super) configs: Vec<Config>,
    /// The positions of the configurations of whole suites.
    pub(super) roots: Vec<usize>,
    pub(super) substitutions: Vec<Vec<Substitution>>,
    /// The deleted files that would be tests if they were there.
    pub(super) deleted_tests: Vec<String>,
    pub(super) config_names: Vec<String>,
    /// lit's own code, and the script that started it.
    pub(super) package: String,
    pub(super) program: String,
}

#[derive(Deserialize)]
pub(super) struct Entry {
    pub(super) config: usize,
    /// Relative to the suite's source root. Empty for a suite that could not be listed.
    pub(super) path: String,
    /// Stands for its parallelism group.
    pub(super) lock: Option<String>,
}

/// A suite's configuration, as the local ones above some folder leave it.
#[derive(Deserialize)]
pub(super) struct Config {
    pub(super) suite: String,
    /// The folder in which lit finds the suite.
    pub(super) home: String,
    pub(super) source_root: String,
    pub(super) exec_root: String,
    pub(super) format: Format,
    /// The files that were loaded, in order.
    pub(super) configs: Vec<String>,
    pub(super) read: Vec<String>,
    /// The paths that it asks about, and the folders that it lists. Both are sorted.
    pub(super) asked: Vec<String>,
    pub(super) listed: Vec<String>,
    pub(super) modules: Vec<String>,
    /// The files that it hands to a program, which is not watched.
    pub(super) handed: Vec<String>,
    /// The build outputs that it runs, or cannot load without.
    pub(super) needs: Vec<String>,
    /// The features that depend on whether `feature_needs` are built.
    pub(super) features: Vec<String>,
    pub(super) feature_needs: Vec<String>,
    /// All its features, and whether it rules its tests out, where every GPU is visible.
    pub(super) available: Vec<String>,
    pub(super) unsupported: bool,
    /// The errors that loading went past.
    pub(super) problems: Vec<String>,
    pub(super) preamble: Vec<String>,
    pub(super) substitutions: usize,
    /// How often substitutions are applied to their own results.
    pub(super) passes: usize,
    /// Its variables, other than those inherited.
    pub(super) environment: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Format {
    Shell,
    Google,
    /// The project's own, which may do anything.
    Other,
}

impl Listing {
    pub(super) fn name(&self, entry: &Entry) -> String {
        let path = if entry.path.is_empty() { "(not loaded)" } else { &entry.path };
        format!("{} :: {path}", self.configs[entry.config].suite)
    }
}

impl Config {
    pub(super) fn source(&self, entry: &Entry) -> PathBuf {
        rocsift_inventory::absolute(&text::to_path(&self.source_root), text::to_path(&entry.path))
    }
}

pub(super) fn list(suite: &Suite, tree: &Tree) -> Result<Listing, Error> {
    check_site_configs(suite)?;
    let folder = crate::private_folder(&tree.scratch)?;
    let texts = |paths: &[PathBuf]| paths.iter().map(text::of).collect::<Vec<_>>();
    let request =
        json!({"task": "list", "outputs": texts(&tree.outputs), "deleted": texts(&tree.deleted)});
    let launch = launch(suite, tree, folder.path(), request)?;
    let done = launch.capture(&tree.cancel, Some(LISTING_LIMIT))?;
    let answer = text::read(&folder.path().join("answer.json"), 1 << 30);
    let listing = answer.ok().and_then(|answer| serde_json::from_str(&answer).ok());
    listing.filter(|_| done.end == End::Exited(0)).ok_or_else(|| {
        let message = format!("lit {} without listing {}", done.end, suite.dir.display());
        Error::runner(message, &done.stderr)
    })
}

/// lit would wait for a FIFO, and go past a broken link as if the suite were not there.
fn check_site_configs(suite: &Suite) -> Result<(), Error> {
    let given = split_arguments(suite).1.into_iter().map(|path| suite.dir.join(path));
    let folders = given.chain([suite.dir.clone()]);
    let mut files = folders.flat_map(|folder| SITE_CONFIGS.map(|name| folder.join(name)));
    match files.find(|file| file.symlink_metadata().is_ok() && !file.is_file()) {
        Some(file) => Err(Error::io(&file)(io::Error::other("it is not a regular file"))),
        None => Ok(()),
    }
}

/// Puts the driver and a request into `folder`, and gives the command that carries it out.
pub(super) fn launch(
    suite: &Suite,
    tree: &Tree,
    folder: &Path,
    mut request: Value,
) -> Result<Launch, Error> {
    let own = suite.env.keys().cloned();
    request["forwarded"] = gpu_variables().map(text::of).chain(own).collect();
    request["moves"] = json!(tree.relocation(&suite.dir).moves());
    let package = folder.join("rocsift_lit");
    let sources = SOURCES.map(|(name, source)| (package.join(name), source.to_owned()));
    let site =
        (folder.join(format!("{}.site.cfg.py", config_prefix(suite))), SITE_CONFIG.to_owned());
    for (file, contents) in
        sources.into_iter().chain([site, (folder.join("request.json"), request.to_string())])
    {
        rocsift_sys::write(&file, text::encode(&contents)).map_err(Error::io(&file))?;
    }
    // lit wants its paths side by side, and loads the first one first.
    let (options, paths) = split_arguments(suite);
    let launch = runner(suite, tree).env("PYTHONDONTWRITEBYTECODE", "1");
    Ok(launch.args(options).arg(folder).args(paths))
}

/// The suite's program, or else the build's own `llvm-lit`, or else an installed lit.
pub(super) fn runner(suite: &Suite, tree: &Tree) -> Launch {
    let built = tree.build.iter().map(|build| build.join("bin/llvm-lit"));
    let search = Launch::in_suite(suite, "").var("PATH").unwrap_or_default();
    let installed = ["lit", "llvm-lit"]
        .into_iter()
        .filter(|name| std::env::split_paths(&search).any(|folder| folder.join(name).is_file()));
    let mut programs =
        built.filter(|program| program.is_file()).chain(installed.map(PathBuf::from));
    Launch::runner(suite, programs.next().unwrap_or_else(|| "lit".into()))
}

/// The suite's options, and the paths that it gives in place of its own folder.
pub(crate) fn split_arguments(suite: &Suite) -> (Vec<&String>, Vec<&String>) {
    const WITH_VALUE: &str = "-D --param --path --filter --filter-out --xfail --xfail-not -o \
        --output --xunit-xml-output --config-prefix --unsupported --unsupported-not \
        --resultdb-output --time-trace-output --vg-arg --order -j --workers --threads --timeout";
    let (mut options, mut paths) = (Vec::new(), Vec::new());
    let mut previous = "";
    for arg in &suite.args {
        let may_be_value = previous.starts_with("--") && !previous.contains('=');
        let is_value = WITH_VALUE.split(' ').any(|option| option == previous)
            || may_be_value && !arg.contains('/') && !suite.dir.join(arg).exists();
        if is_value || arg.starts_with('-') { &mut options } else { &mut paths }.push(arg);
        previous = arg;
    }
    (options, paths)
}

fn config_prefix(suite: &Suite) -> &str {
    let attached = suite.args.iter().find_map(|arg| arg.strip_prefix("--config-prefix="));
    let apart = suite.args.windows(2).find(|pair| pair[0] == "--config-prefix");
    attached.or(apart.map(|pair| pair[1].as_str())).unwrap_or("lit")
}
