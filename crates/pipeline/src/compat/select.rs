//! `select`: puts a stored map, in place of the build graph, before the selector.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocsift_baseline::{BuildTree, configure_inputs};
use rocsift_change::{Query, Repository};
use rocsift_depgraph::{Links, is_c_family, last_change};
use rocsift_depmap::{DependencyMap, Origin, Pattern, TestsToRun};
use rocsift_inventory::{Inventory, Test, Use};
use rocsift_ninja::Manifest;
use rocsift_selector::{
    Catalog, Change, ChangedFile, Decision, Hardware, Lane, Selection, Standing, Suite, Widening,
};
use rustc_hash::FxHashSet;

use super::anchor::Anchored;
use super::ctest::{self, Tests};
use super::{base_name, folder_of, relative};
use crate::analysis::hidden::Scripts;
use crate::config::FILE_NAME;
use crate::project::real;
use crate::{Config, Error, Observer, Progress};

/// What narrows a selection, and where its parts lie.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SelectOptions {
    /// Whether to keep only the executables whose names start with `test_`.
    pub test_prefix: bool,
    /// Whether to keep only the executables that a ctest test runs.
    pub ctest_only: bool,
    /// The build tree. By default the map's folder.
    pub build_dir: Option<PathBuf>,
    /// The project's folder in the repository, where the map does not show it.
    pub folder: Option<PathBuf>,
}

/// What a change calls for.
#[derive(Debug)]
#[non_exhaustive]
pub struct Selected {
    /// The executables and the tests.
    pub tests: TestsToRun,
    /// The reasons why everything is selected. Usually there are none.
    pub widened: Vec<Widening>,
}

/// Selects for the commits from the merge base of `base` and `head` up to `head`. `map` was read
/// from `map_file`.
pub fn select(
    map: &DependencyMap,
    map_file: &Path,
    [base, head]: [&str; 2],
    options: &SelectOptions,
    observer: Observer<'_>,
) -> Result<Selected, Error> {
    let setting = Setting::find(map, map_file, options)?;
    let mut query = Query::new(base);
    query.head = Some(head.into());
    let diff = setting.repository.change(&query)?;

    let mut change = setting.change(&diff);
    let (executables, widened) = setting.affected_executables(&change);
    let mut selected = TestsToRun::default();
    selected.changed_files = setting.changed_files(&diff, !widened.is_empty());
    let is_kept = |name: &&str| !options.test_prefix || base_name(name).starts_with("test_");

    if !setting.build_dir.join("CTestTestfile.cmake").exists() {
        observer(Progress::Warning(&format!(
            "{} has no ctest tests, so each executable is taken for a test of its name; pass \
             --build-dir",
            setting.build_dir.display()
        )));
        selected.executables = executables.into_iter().filter(is_kept).map(Into::into).collect();
        let names = selected.executables.iter().map(|name| base_name(name).into());
        selected.tests = names.map(Pattern::Name).collect();
        return Ok(Selected { tests: selected, widened });
    }

    let Setting { project, build_dir, manifest, .. } = &setting;
    let listed = Tests::list(project, build_dir, manifest.as_ref(), map.executables())?;
    listed.inventory.warnings.iter().for_each(|warning| observer(Progress::Warning(warning)));
    change.widenings.clone_from(&widened);
    change.files.extend(executables.iter().map(|name| built(ctest::path_of(build_dir, name))));
    let mut needed: BTreeSet<_> = if options.ctest_only { BTreeSet::new() } else { executables };
    let adding_cases = setting.may_gain_cases(&diff);
    for position in setting.running(&listed.inventory, &change).0 {
        let (test, named) = (&listed.inventory.tests[position], &listed.executables[position]);
        if !named.is_empty() && !named.iter().any(is_kept) {
            continue;
        }
        needed.extend(named);
        selected.tests.insert(Pattern::Name(test.name.clone()));
        let may_gain = test.origin.is_some() && named.iter().any(|it| adding_cases.contains(it));
        if (test.placeholder || may_gain) && selected.tests.insert(ctest::unlisted_cases(test)) {
            observer(Progress::Warning(&format!(
                "the cases of {} are known only once it is built, so the regex matches any; \
                 select again after the build for their names",
                named.first().unwrap_or(&test.name.as_str())
            )));
        }
    }
    selected.executables = needed.into_iter().filter(is_kept).map(Into::into).collect();
    Ok(Selected { tests: selected, widened })
}

/// A map, and all that is at hand around it.
struct Setting<'m> {
    map: &'m DependencyMap,
    files: Anchored<'m>,
    repository: Repository,
    project: PathBuf,
    config: Config,
    build_dir: PathBuf,
    manifest: Option<Manifest>,
}

impl<'m> Setting<'m> {
    fn find(map: &'m DependencyMap, file: &Path, options: &SelectOptions) -> Result<Self, Error> {
        let build_dir = real(options.build_dir.as_deref().unwrap_or(folder_of(file)))?;
        let tree = BuildTree::open(&build_dir).ok();
        let source = tree.as_ref().and_then(BuildTree::source_dir).map(Path::to_owned);
        let repository = repository(source.as_deref())?;
        let top = repository.root();
        let folder = options.folder.as_ref().map(|folder| top.join(folder));
        let above =
            source.iter().flat_map(|dir| dir.ancestors()).take_while(|it| it.starts_with(top));
        let others = (folder.iter().cloned().chain(above.map(Into::into))).chain([
            build_dir.join(".."),
            ".".into(),
            "..".into(),
        ]);
        let files = Anchored::new(map, top, &build_dir, others);

        let project = match map.origin() {
            Origin::Parse { project: Some(_) } => Some(files.anchor.clone()),
            _ => folder.or(source).or_else(|| Some(files.anchor.clone())),
        };
        let project = project.filter(|dir| dir.starts_with(top)).unwrap_or_else(|| top.into());
        let manifest = tree.and_then(|tree| Manifest::load(tree.dir(), "build.ninja").ok());
        let config = Config::load(&project)?;
        Ok(Self { map, files, repository, project, config, build_dir, manifest })
    }

    /// The diff, with what a map cannot vouch for even where it lists the file.
    fn change(&self, diff: &rocsift_change::Change) -> Change<'_> {
        let mut links = Links::default();
        let inputs = self.manifest.iter().flat_map(configure_inputs);
        let inputs: FxHashSet<_> = inputs.flat_map(|path| links.names(&path)).collect();
        let is_script = |path: &&PathBuf| {
            path.starts_with(self.repository.root())
                && (path.ends_with("CMakeLists.txt") || path.extension() == Some("cmake".as_ref()))
        };
        let reading =
            Scripts::reading(&inputs.iter().filter(is_script).cloned().collect::<Vec<_>>());
        // A folder beside the project that the build reads from is no other project.
        let known = self.files.names.keys().chain(&inputs);
        let used: FxHashSet<_> = known.filter_map(|path| self.sibling(path)).collect();

        let mut change = Change::new(&self.project, Vec::new());
        change.widenings.extend(diff.doubt.clone().map(|why| Widening::UnknownChange { why }));
        for file in &diff.files {
            let is_mapped = self.files.names.contains_key(&file.path);
            let is_configured = inputs.contains(&file.path) || reading.naming(&file.path).is_some();
            let is_stray =
                self.sibling(&file.path).filter(|it| used.contains(it)).is_some_and(|it| {
                    !is_mapped && !self.config.rules.is_prose(&Change::relative(it, &file.path))
                });
            if file.path == self.project.join(FILE_NAME) {
                change.widenings.push(Widening::Configuration);
            } else if is_configured || file.is_folder || is_stray {
                let path = relative(&self.project, &file.path);
                change.widenings.push(Widening::Unexplained { path });
            }
            let path = file.path.clone();
            change.files.push(if is_mapped { built(path) } else { ChangedFile::new(path) });
        }
        change
    }

    /// The outermost folder that holds `path` and not the project.
    fn sibling<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let outside = path.ancestors().take_while(|folder| !self.project.starts_with(folder));
        outside.last().filter(|_| !path.starts_with(&self.project))
    }

    /// Each executable stands before the selector as a test that uses its files.
    fn affected_executables(&self, change: &Change<'_>) -> (BTreeSet<&'m str>, Vec<Widening>) {
        let names = change.files.iter().filter_map(|file| self.files.names.get(&file.path));
        // `file(COPY)` leaves no trace but a file of the same name in the build tree.
        let changed: FxHashSet<_> = change.files.iter().map(|file| file.path.file_name()).collect();
        let is_copy = |path: &Path| {
            changed.contains(&path.file_name())
                && path.starts_with(&self.build_dir)
                && !self.project.starts_with(&self.build_dir)
        };
        let copies = self.files.names.iter().filter(|(path, _)| is_copy(path));
        let names = names.chain(copies.map(|(_, names)| names));
        let mapped = self.map.affected_by(names.flatten().copied());
        let mut inventory = Inventory::default();
        inventory.tests.extend(self.map.executables().iter().map(|name| {
            let is_mapped = mapped.binary_search(&name.as_str()).is_ok();
            Test::new(base_name(name), is_mapped.then_some(Use::AnyOutput).into_iter().collect())
        }));
        let (running, widened) = self.running(&inventory, change);
        (running.into_iter().map(|position| &*self.map.executables()[position]).collect(), widened)
    }

    /// The positions of the tests that run, and the reasons if that is all of them.
    fn running(&self, inventory: &Inventory, change: &Change<'_>) -> (Vec<usize>, Vec<Widening>) {
        let catalog = Catalog::new(None, vec![Suite::new("ctest", inventory)]);
        let selection = Selection::new(&catalog, change, &self.config.rules);
        let needs = catalog.needs(&self.config.rules, &Default::default());
        let choices = selection.decide(&Lane::new(Hardware::Any), &needs, None);
        let running = (0..choices.len()).filter(|&it| choices[it].decision != Decision::Unaffected);
        let mut widened = selection.widenings().to_vec();
        let mut seen = FxHashSet::default();
        widened.retain(|why| seen.insert(why.to_string()));
        (running.collect(), widened)
    }

    /// The executables that were built before an edit to a line which may declare a test case.
    fn may_gain_cases(&self, diff: &rocsift_change::Change) -> FxHashSet<&'m str> {
        let declarations = |text: Option<Vec<u8>>| -> Vec<String> {
            let text = String::from_utf8_lossy(&text.unwrap_or_default()).into_owned();
            let lines =
                text.lines().filter(|line| line.contains("TEST") || line.contains("SCENARIO"));
            lines.map(|line| line.split('{').next().unwrap_or(line).into()).collect()
        };
        let mut outdated = FxHashSet::default();
        for file in diff.files.iter().filter(|file| is_c_family(&file.path)) {
            if let Some(names) = self.files.names.get(&file.path)
                && declarations(diff.old_contents(file)) != declarations(diff.new_contents(file))
            {
                let edited = last_change(&file.path);
                let executables = self.map.affected_by(names.iter().copied()).into_iter();
                outdated.extend(
                    executables
                        .filter(|it| last_change(&ctest::path_of(&self.build_dir, it)) < edited),
                );
            }
        }
        outdated
    }

    /// Relative to the repository, or to the project that the map names. Other projects' files
    /// are then listed only if they may matter.
    fn changed_files(&self, diff: &rocsift_change::Change, is_widened: bool) -> BTreeSet<String> {
        let top = self.repository.root();
        let is_named = matches!(self.map.origin(), Origin::Parse { project: Some(_) });
        let name = |path: &PathBuf| match path.starts_with(&self.project) {
            true if is_named => Some(relative(&self.project, path)),
            false if is_named && !is_widened && !self.files.names.contains_key(path) => None,
            _ => Some(relative(top, path)),
        };
        diff.files.iter().filter_map(|file| name(&file.path)).collect()
    }
}

/// The repository of the current folder, as for git, or else that of the sources.
fn repository(source: Option<&Path>) -> Result<Repository, rocsift_change::Error> {
    match (Repository::discover(".".as_ref()), source.and_then(|it| Repository::discover(it).ok()))
    {
        (Ok(here), Some(there)) if here.root() == there.root() => Ok(there),
        // Found from the build tree, it would be doubted for tracking nothing there.
        (Ok(here), _) => Repository::discover(here.root()),
        (Err(error), there) => there.ok_or(error),
    }
}

/// A file that the build reads or makes, and that therefore needs no other explanation.
fn built(path: PathBuf) -> ChangedFile {
    let mut file = ChangedFile::new(path);
    file.standing = Standing::Step;
    file
}
