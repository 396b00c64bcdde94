//! What all tests of one configuration use.

use std::path::{Path, PathBuf};

use rocsift_inventory::Use;
use rocsift_references::{Reader, Scope};

use super::driver::{Config, Format, Listing};
use crate::{Tree, text};

pub(super) struct Shared {
    /// Stands for whatever cannot be resolved.
    pub(super) every_tool: Use,
    /// What each test starts with: the configuration's files and its environment.
    pub(super) scope: Scope,
}

impl Shared {
    pub(super) fn new(
        config: &Config,
        listing: &Listing,
        every_tool: Use,
        tree: &Tree,
        reader: &mut Reader,
    ) -> Self {
        let label = config.configs.last().unwrap_or(&config.home);
        let mut scope = Scope::new(text::to_path(label), text::to_path(&config.exec_root));
        scope.whole_build = Some(every_tool.clone()).filter(|it| *it != Use::AnyOutput);
        // The libraries that a test opens are in its RUN lines.
        for (name, value) in config.environment.iter().filter(|it| !it.0.ends_with("LIBRARY_PATH"))
        {
            reader.variable(&mut scope, name, value);
        }
        let mut uses = std::mem::take(&mut scope.uses);
        uses.extend(files(config, listing, tree, reader));
        let noticed = tree.came_or_went.iter().filter(|it| notices(config, it));
        uses.extend(noticed.map(|path| Use::Path(path.clone()).maybe()));
        if config.format == Format::Other || !config.problems.is_empty() {
            uses.push(every_tool.clone());
        }
        if !config.problems.is_empty() {
            uses.extend(tree.deleted.iter().map(|file| Use::Path(file.clone()).maybe()));
        }
        scope.uses.push(Use::Group(reader.inventory.add_group(label, uses)));
        Self { every_tool, scope }
    }
}

/// The driver saw what loading the configuration read, so its calls open nothing.
fn files(config: &Config, listing: &Listing, tree: &Tree, reader: &mut Reader) -> Vec<Use> {
    let package = text::to_path(&listing.package);
    let paths = |texts: &[String]| texts.iter().map(|file| text::to_path(file)).collect::<Vec<_>>();
    let mut files = [&config.configs, &config.read, &config.needs].map(|it| paths(it)).concat();
    files.extend([package.clone(), text::to_path(&listing.program)]);
    let is_own = |module: &PathBuf| {
        !module.starts_with(&package) && module.iter().all(|part| part != "site-packages")
    };
    let modules: Vec<_> = paths(&config.modules).into_iter().filter(is_own).collect();
    files.extend(modules.iter().cloned());
    files.retain(|file| reader.is_ours(file) && !file.starts_with(&tree.scratch));

    // A format of the project's own runs its code for each test.
    let mut scope = Scope::new(text::to_path(&config.home), text::to_path(&config.exec_root));
    if config.format == Format::Other {
        let code = modules.into_iter().chain(paths(&config.configs));
        for module in code.filter(|module| files.contains(module)) {
            reader.path(&mut scope, module);
        }
    }
    for file in
        paths(&config.handed).into_iter().filter(|it| is_own(it) && !it.starts_with(&tree.scratch))
    {
        if reader.is_ours(&file) {
            reader.path(&mut scope, file);
        }
    }
    files.into_iter().map(Use::Path).chain(scope.finish()).collect()
}

/// Whether a configuration would see a file or a folder come or go.
fn notices(config: &Config, path: &Path) -> bool {
    let holds = |paths: &[String], path: &Path| paths.binary_search(&text::of(path)).is_ok();
    holds(&config.asked, path) || path.parent().is_some_and(|it| holds(&config.listed, it))
}
