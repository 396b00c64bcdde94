//! What each test file depends on: its imports, the `conftest.py` files above it, the plugins,
//! and pytest's configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use rocsift_inventory::{Inventory, Test, Use, absolute};
use rocsift_references::{Reader, Scope};

use super::config::{Config, FILE_NAMES};
use super::files::{TestFile, is_python};
use super::ini;
use super::packaging::Packaging;
use crate::{Suite, Tree};

/// What lets a `conftest.py` reach tests outside its own folder.
const GLOBAL_HOOKS: [&str; 6] = [
    "pytest_collection_finish",
    "pytest_collection_modifyitems",
    "pytest_configure",
    "pytest_plugins",
    "pytest_runtest_protocol",
    "pytest_sessionstart",
];

pub(super) fn inventory(
    suite: &Suite,
    tree: &Tree,
    config: &Config,
    files: &[TestFile],
) -> Inventory {
    let folders = files.iter().flat_map(|file| folders_above(&file.path, config, tree));
    let conftests: BTreeSet<_> =
        folders.map(|folder| folder.join("conftest.py")).chain(early_conftests(config)).collect();
    let modules = files.iter().map(|file| &file.path).filter(|path| is_python(path));
    let modules: Vec<_> = modules.chain(&conftests).cloned().collect();

    let packaging = Packaging::of(&tree.project, &config.dir);
    let (mut reader, mut scope) = reader(suite, tree, config, &packaging, &modules);
    reader.import_together(&mut scope, &modules);

    let mut shared = configuration(suite, tree, config);
    for module in plugins(suite, config, &packaging) {
        shared.push(reader.module(&scope, &module));
    }
    // A wrapper such as `python3 run_tests.py` runs code of its own.
    let mut wrapper = scope.clone();
    for script in suite.program.iter().map(|word| absolute(&suite.dir, word)) {
        if is_python(&script) {
            reader.path(&mut wrapper, script);
        }
    }
    shared.extend(wrapper.finish());
    let mut by_folder = BTreeMap::new();
    for conftest in &conftests {
        let used = reader.imported(&scope, conftest);
        let text = ini::read(conftest).unwrap_or_default();
        if GLOBAL_HOOKS.iter().any(|hook| text.contains(hook)) {
            shared.push(used.clone());
        } else if !text.is_empty() {
            // pytest imports every conftest.py before it runs any test.
            let mut acting = reader.python.acting_on_import(conftest);
            let is_felt = !acting.is_empty() || text.contains("pytest_addoption");
            acting.extend(is_felt.then(|| conftest.clone()));
            shared.extend(acting.into_iter().map(Use::Path));
        }
        by_folder.insert(conftest.parent(), used);
    }
    // The plugins that one test file asks for serve all the others.
    for file in files.iter().filter(|it| is_python(&it.path)) {
        for plugin in reader.python.plugins_of(&file.path) {
            shared.push(reader.module(&scope, &plugin));
        }
    }
    let shared =
        Use::Group(reader.inventory.add_group("pytest's configuration and plugins", shared));

    for file in files {
        let mut uses = vec![match is_python(&file.path) {
            true => reader.imported(&scope, &file.path),
            false => Use::Path(file.path.clone()),
        }];
        if file.has_doctests {
            uses.push(reader.doctests(&scope, &file.path));
        }
        let folders = folders_above(&file.path, config, tree);
        uses.extend(folders.filter_map(|folder| by_folder.get(&Some(folder)).cloned()));
        uses.push(shared.clone());
        let mut test = Test::new(&file.name, uses);
        // With `--doctest-modules` any module is a test, and other code may still import it.
        test.file = (!file.has_doctests).then(|| file.path.clone());
        reader.inventory.tests.push(test);
    }
    reader.inventory
}

/// The folders whose `conftest.py` may apply to a file.
fn folders_above<'a>(
    file: &'a Path,
    config: &'a Config,
    tree: &'a Tree,
) -> impl Iterator<Item = &'a Path> {
    let cut = config.file.as_deref().and_then(Path::parent).unwrap_or(&config.rootdir);
    let given = config.values("--confcutdir").last().map(|folder| absolute(&config.dir, folder));
    // pytest leaves out only the folders above the cut.
    let is_above = move |folder: &Path| {
        let cut = given.as_deref().unwrap_or(cut);
        cut.starts_with(folder) && folder != cut && !folder.starts_with(&tree.project)
    };
    file.ancestors().skip(1).take_while(move |folder| !is_above(folder))
}

/// pytest loads these at its start, even where no test lies below them.
fn early_conftests(config: &Config) -> Vec<PathBuf> {
    let folders = super::files::entries(&config.dir).unwrap_or_default().into_iter();
    let named =
        |it: &PathBuf| it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"test"));
    folders.filter(named).map(|it| it.join("conftest.py")).filter(|it| it.is_file()).collect()
}

/// The folders that pytest may import these modules, and the project's packages, from.
pub(super) fn search_path(config: &Config, tree: &Tree, modules: &[PathBuf]) -> Vec<PathBuf> {
    let base = config.file.as_deref().and_then(Path::parent).unwrap_or(&config.rootdir);
    let mut roots: Vec<_> =
        config.setting("pythonpath", "").iter().map(|it| absolute(base, it)).collect();
    let folders: BTreeSet<_> =
        modules.iter().filter(|it| it.exists()).filter_map(|it| it.parent()).collect();
    for folder in folders {
        let outside = folder.ancestors().find(|folder| !folder.join("__init__.py").exists());
        roots.extend(outside.map(Path::to_owned));
    }
    roots.extend([config.dir.clone(), config.rootdir.clone()]);
    roots.extend(
        [&config.rootdir, &tree.project]
            .map(|it| it.join("src"))
            .into_iter()
            .filter(|it| it.is_dir()),
    );
    roots
}

fn reader(
    suite: &Suite,
    tree: &Tree,
    config: &Config,
    packaging: &Packaging,
    modules: &[PathBuf],
) -> (Reader, Scope) {
    let inherited = variable(suite, "PYTHONPATH");
    let inherited = inherited.split(':').filter(|folder| !folder.is_empty());
    let mut roots: Vec<_> = inherited.map(|folder| absolute(&suite.dir, folder)).collect();
    // Installed packages are no part of a change, and far too many to read.
    roots.retain(|root| !root.ends_with("site-packages") && !root.ends_with("dist-packages"));
    roots.extend(search_path(config, tree, modules));
    let (mut reader, mut scope) = (tree.reader(), Scope::new(&suite.dir, &suite.dir));
    scope.extend_python_path(roots);
    reader.python.add_working_dir(&suite.dir);
    packaging.aliases.iter().for_each(|(word, module)| reader.python.add_alias(word, module));
    packaging.packages.iter().for_each(|(name, folder)| reader.python.add_package(name, folder));
    (reader, scope)
}

/// The modules that pytest imports by name, and those that its settings and variables may name.
fn plugins(suite: &Suite, config: &Config, packaging: &Packaging) -> BTreeSet<String> {
    let mut modules = BTreeSet::from(["sitecustomize".to_owned()]);
    modules.extend(packaging.plugins.iter().cloned());
    modules.extend(config.values("-p").filter(|name| !name.starts_with("no:")).map(str::to_owned));
    modules.extend(variable(suite, "PYTEST_PLUGINS").split(',').map(|name| name.trim().to_owned()));
    let runner = suite.program.iter().skip_while(|word| *word != "-m").nth(1);
    modules.extend(runner.cloned());

    let is_about_files =
        |key: &str| key.starts_with("python") || key.ends_with("paths") || key == "addopts";
    let settings =
        config.settings.iter().filter(|(key, _)| !is_about_files(key) && *key != "markers");
    let mut values: Vec<_> = settings.flat_map(|(_, value)| value.words()).collect();
    values.extend(custom_values(suite, config).chain(config.values("-W")).map(str::to_owned));
    let words = values.iter().flat_map(|value| value.split([':', '=', ',']));
    modules.extend(words.filter(|word| word.contains('.')).map(str::to_owned));
    modules.retain(|name| name.split('.').all(is_identifier));
    modules
}

/// The configuration files, present or not, and the paths in the suite's arguments and variables.
fn configuration(suite: &Suite, tree: &Tree, config: &Config) -> Vec<Use> {
    let folders = config.ancestor.ancestors().take_while(|it| it.starts_with(&tree.project));
    let candidates = folders.flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)));
    let mut uses: Vec<_> = candidates.chain(config.file.clone()).map(Use::Path).collect();

    let wrapper = suite.program.iter().map(String::as_str).filter(|word| word.contains(['/', '.']));
    for word in
        custom_values(suite, config).chain(wrapper).flat_map(|value| value.split([':', ',']))
    {
        let path = absolute(&suite.dir, word);
        let mut unseen = tree.outputs.iter().chain(&tree.deleted);
        let is_known = path.exists() || unseen.any(|file| file.starts_with(&path));
        let is_ours =
            path.starts_with(&tree.project) || tree.build.iter().any(|it| path.starts_with(it));
        if !word.is_empty() && is_known && is_ours {
            // A folder may be a search path, or where results go.
            let is_folder = path.is_dir();
            uses.push(if is_folder { Use::Path(path).maybe() } else { Use::Path(path) });
        }
    }
    uses
}

/// Values that only the project's own code gives a meaning to.
fn custom_values<'a>(suite: &'a Suite, config: &'a Config) -> impl Iterator<Item = &'a str> {
    let arguments = config.arguments.iter().filter(|argument| argument.is_custom());
    let is_search_path = |name: &str| matches!(name, "PATH" | "PYTHONPATH" | "LD_LIBRARY_PATH");
    let variables = suite.env.iter().filter(move |(name, _)| !is_search_path(name));
    arguments
        .map(|argument| &argument.value)
        .chain(variables.map(|(_, value)| value))
        .map(String::as_str)
}

fn variable(suite: &Suite, name: &str) -> String {
    suite.env.get(name).cloned().or_else(|| env::var(name).ok()).unwrap_or_default()
}

fn is_identifier(word: &str) -> bool {
    word.starts_with(|c: char| !c.is_ascii_digit())
        && word.chars().all(|c| c.is_alphanumeric() || c == '_')
}
