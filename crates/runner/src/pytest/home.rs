//! The plugin's own folder, and the command that makes pytest load it.

use std::ffi::OsString;
use std::path::Path;

use serde_json::json;

use super::Pytest;
use crate::{Context, Error, Launch};

const PLUGIN: &str = "rocsift_pytest";
const WATCH_PLUGIN: &str = "rocsift_watch";
/// The folder for pytest's cache, beside the plugin.
const CACHE: &str = "cache";

const SOURCES: [(&str, &str); 10] = [
    ("__init__.py", include_str!("plugin/__init__.py")),
    ("channel.py", include_str!("plugin/channel.py")),
    ("collection.py", include_str!("plugin/collection.py")),
    ("driver.py", include_str!("plugin/driver.py")),
    ("forks.py", include_str!("plugin/forks.py")),
    ("options.py", include_str!("plugin/options.py")),
    ("relations.py", include_str!("plugin/relations.py")),
    ("reporter.py", include_str!("plugin/reporter.py")),
    ("shared.py", include_str!("plugin/shared.py")),
    ("verdicts.py", include_str!("plugin/verdicts.py")),
];

/// It is removed when this is dropped.
pub(super) struct Home(rocsift_sys::TempDir);

impl Home {
    pub(super) fn new(context: &Context<'_>) -> Result<Self, Error> {
        let scratch = &context.scratch;
        // A colon would split the folder's name in `PYTHONPATH`.
        let has_colon = scratch.as_os_str().as_encoded_bytes().contains(&b':');
        let home =
            if has_colon { rocsift_sys::scratch() } else { rocsift_sys::scratch_in(scratch) };
        let home = home.map_err(Error::io(scratch))?;
        let plugin = SOURCES.map(|(name, source)| (format!("{PLUGIN}/{name}"), source));
        let watch = (format!("{WATCH_PLUGIN}.py"), include_str!("watch.py"));
        for (name, source) in plugin.into_iter().chain([watch]) {
            let file = home.path().join(name);
            rocsift_sys::write(&file, source).map_err(Error::io(&file))?;
        }
        Ok(Self(home))
    }

    pub(super) fn clear_cache(&self) -> Result<(), Error> {
        let cache = self.0.path().join(CACHE);
        rocsift_sys::remove(&cache).map_err(Error::io(&cache))
    }

    pub(super) fn launch(
        &self,
        adapter: &Pytest,
        context: &Context<'_>,
        is_reporter: bool,
    ) -> Launch {
        let folder = self.0.path();
        let request = json!({
            "shared": encode(&context.shared),
            "planned": context.tests.len(),
            "listed": adapter.files.len(),
            "retries": context.retries,
            "reporter": is_reporter,
            "forks": context.watch.is_some() && !is_reporter && context.tests.len() > 1,
            "project": encode(&adapter.tree.project),
        });

        let launch = adapter.launch().env("ROCSIFT_PYTEST", request.to_string());
        let mut launch = launch.channel();
        if context.watch.is_some() {
            launch = launch.args(["-p", WATCH_PLUGIN]);
        }
        launch = launch.args(["-p", PLUGIN]);
        let mut search_path = launch.var("PYTHONPATH").unwrap_or_default();
        if !search_path.is_empty() {
            search_path.push(":");
        }
        search_path.push(folder);
        if !adapter.config.disables("cacheprovider") {
            let mut setting = OsString::from("cache_dir=");
            setting.push(folder.join(CACHE));
            launch = launch.arg("-o").arg(setting);
        }
        // Parameters taken from a set must get the same ids in every worker.
        if launch.var("PYTHONHASHSEED").is_none_or(|seed| seed == "random") {
            launch = launch.env("PYTHONHASHSEED", "0");
        }
        // Left by an xdist run around us, these make a `conftest.py` undo the GPU pin.
        let launch =
            launch.env_remove("PYTEST_XDIST_WORKER").env_remove("PYTEST_XDIST_WORKER_COUNT");
        launch.env("PYTHONPATH", search_path).args(&adapter.suite.args)
    }
}

/// One character for each byte, since JSON cannot carry every path.
pub(super) fn encode(path: &Path) -> String {
    path.as_os_str().as_encoded_bytes().iter().copied().map(char::from).collect()
}
