//! pytest: listed by file without importing anything, and run through a bundled plugin.

mod config;
mod files;
mod home;
mod ini;
mod options;
mod packaging;
mod uses;
mod worker;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, iter};

use rocsift_inventory::{Inventory, Use};

use self::config::Config;
use self::files::TestFile;
use crate::kind::Definition;
use crate::{Adapter, Case, Context, Error, Kind, Launch, Suite, Tree, Worker};

pub(crate) const DEFINITION: Definition = Definition {
    default_dir: ".",
    adapter: |suite, tree| Box::new(Pytest::new(suite, tree)),
    discover: |search| discover(search.tree).into_iter().collect(),
};

/// The suite that pytest's own configuration files describe, if there are any.
fn discover(tree: &Tree) -> Option<Suite> {
    let usual = ["tests", "test", "python", "python/tests", "python/test"];
    iter::once(tree.project.clone())
        .chain(usual.map(|folder| tree.project.join(folder)))
        .find(|folder| config::is_configured(folder))
        .map(|folder| Suite::new("pytest", Kind::Pytest, folder))
}

pub(crate) struct Pytest {
    suite: Suite,
    tree: Tree,
    /// From the latest listing.
    config: Config,
    files: Vec<TestFile>,
    /// Known once a worker has started, since listing starts no process.
    version: OnceLock<String>,
    /// Whether the workers have left `--junitxml`, `--cov` or the like to the end.
    owes_reports: AtomicBool,
}

impl Pytest {
    fn new(suite: &Suite, tree: &Tree) -> Self {
        let (config, files, version, owes_reports) = Default::default();
        Self { suite: suite.clone(), tree: tree.clone(), config, files, version, owes_reports }
    }

    /// The runner, with no argument yet.
    fn launch(&self) -> Launch {
        let mut launch = Launch::runner(&self.suite, "pytest");
        let path = launch.var("PATH").unwrap_or_default();
        let is_on_path = env::split_paths(&path).any(|folder| folder.join("pytest").is_file());
        if self.suite.program.is_empty() && !is_on_path {
            launch = Launch::in_suite(&self.suite, "python3").args(["-m", "pytest"]);
        }
        match &self.config.cleaned_addopts {
            Some(addopts) => launch.env("PYTEST_ADDOPTS", addopts),
            None => launch,
        }
    }
}

impl Adapter for Pytest {
    fn list(&mut self) -> Result<Inventory, Error> {
        self.config = Config::of(&self.suite)?;
        self.files = files::find(&self.config, &self.tree)?;
        let mut inventory = uses::inventory(&self.suite, &self.tree, &self.config, &self.files);
        inventory.retired = files::retired(&self.config, &self.tree);
        if self.config.has_coverage_threshold() {
            run_together(&mut inventory);
        }
        inventory.warnings.extend(self.config.warnings.iter().cloned());
        Ok(inventory)
    }

    fn version(&self) -> Option<String> {
        self.version.get().map(|version| format!("pytest {version}"))
    }

    fn carries_over(&self) -> bool {
        true
    }

    fn repeat(&self, case: Case<'_>) -> Launch {
        // The suite's own paths would be run as well.
        let launch = self.launch().args(options::without_paths(&self.suite.args));
        let Some(file) = self.files.get(case.test) else { return launch };
        let (name, within) = match case.name.and_then(|id| id.split_once("::")) {
            Some((name, within)) => (name, Some(within)),
            None => (file.name.as_str(), None),
        };
        let is_own = name == file.name || name.is_empty();
        let path = if is_own { file.path.clone() } else { self.config.rootdir.join(name) };
        let relative = path.strip_prefix(&self.suite.dir).ok();
        // `./` keeps a name from being read as an option.
        let mut id =
            relative.map_or(path.clone(), |it| PathBuf::from(".").join(it)).into_os_string();
        if let Some(within) = within {
            id.push(format!("::{within}"));
        }
        launch.arg(id)
    }

    fn open<'a>(&'a self, context: &Context<'a>) -> Result<Box<dyn Worker + 'a>, Error> {
        Ok(Box::new(worker::Session::new(self, context.clone())))
    }

    fn end(&self, context: &Context<'_>) -> Result<(), Error> {
        match self.owes_reports.swap(false, Ordering::Relaxed) {
            true => worker::Session::new(self, context.clone()).write_reports(),
            false => Ok(()),
        }
    }
}

/// Makes each file bring in all others. So does one that was deleted.
fn run_together(inventory: &mut Inventory) {
    let count = inventory.tests.len();
    for (position, test) in inventory.tests.iter_mut().enumerate() {
        test.companions.extend(if position == 0 { 1..count } else { 0..1 });
        test.uses.extend(inventory.retired.iter().cloned().map(Use::Path));
    }
}

#[cfg(test)]
mod tests {
    use rocsift_testkit::Scratch;

    use super::*;

    #[test]
    fn only_pytests_own_configuration_makes_a_suite() {
        let project = Scratch::with(&[("pyproject.toml", "[tool.ruff]"), ("tox.ini", "[tox]")]);
        let found = || discover(&Tree::new(project.root(), "/unused")).map(|suite| suite.dir);
        assert_eq!(found(), None);
        project.write("python/setup.cfg", "[tool:pytest]");
        assert_eq!(found(), Some(project.path("python")));
        project.write("pytest.ini", "");
        assert_eq!(found(), Some(project.root().to_owned()));
    }
}
