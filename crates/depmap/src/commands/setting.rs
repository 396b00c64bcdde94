//! Puts a stored map, in place of the build graph, before the selector.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocsift_baseline::{BuildTree, Lookups, configure_inputs};
use rocsift_change::Repository;
use rocsift_depgraph::Links;
use rocsift_inventory::{Inventory, Test, Use};
use rocsift_ninja::Manifest;
use rocsift_pipeline::{Config, Error};
use rocsift_selector::{
    Catalog, Change, ChangedFile, Decision, Hardware, Lane, Selection, Standing, Suite, Widening,
};
use rocsift_syntax::kinds::{is_c_family, is_listfile};
use rocsift_sys::last_change;
use rustc_hash::FxHashSet;

use super::anchor::Anchored;
use super::{SelectOptions, base_name, ctest, folder_of, real, relative};
use crate::{DependencyMap, Origin};

/// A map, and all that is at hand around it.
pub(super) struct Setting<'m> {
    map: &'m DependencyMap,
    files: Anchored<'m>,
    pub(super) repository: Repository,
    pub(super) project: PathBuf,
    config: Config,
    pub(super) build_dir: PathBuf,
    pub(super) manifest: Option<Manifest>,
}

impl<'m> Setting<'m> {
    pub(super) fn find(
        map: &'m DependencyMap,
        file: &Path,
        options: &SelectOptions,
    ) -> Result<Self, Error> {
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
    pub(super) fn change(&self, diff: &rocsift_change::ChangeSet) -> Change<'_> {
        let mut links = Links::default();
        let inputs = self.manifest.iter().flat_map(configure_inputs);
        let inputs: FxHashSet<_> = inputs.flat_map(|path| links.names(&path)).collect();
        let is_script =
            |path: &&PathBuf| path.starts_with(self.repository.root()) && is_listfile(path);
        let lookups =
            Lookups::of(&inputs.iter().filter(is_script).cloned().collect::<Vec<_>>(), &[]);
        // A folder beside the project that the build reads from is no other project.
        let known = self.files.names.keys().chain(&inputs);
        let used: FxHashSet<_> = known.filter_map(|path| self.sibling(path)).collect();

        let mut change = Change::new(&self.project, Vec::new());
        change.widenings.extend(diff.doubt.clone().map(|why| Widening::UnknownChange { why }));
        for file in &diff.files {
            let is_mapped = self.files.names.contains_key(&file.path);
            let is_configured = inputs.contains(&file.path) || lookups.may_read(&file.path, false);
            let is_stray =
                self.sibling(&file.path).filter(|it| used.contains(it)).is_some_and(|it| {
                    !is_mapped && !self.config.rules().is_prose(&Change::relative(it, &file.path))
                });
            if file.path == self.project.join(Config::FILE_NAME) {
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
    pub(super) fn affected_executables(
        &self,
        change: &Change<'_>,
    ) -> (BTreeSet<&'m str>, Vec<Widening>) {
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
    pub(super) fn running(
        &self,
        inventory: &Inventory,
        change: &Change<'_>,
    ) -> (Vec<usize>, Vec<Widening>) {
        let catalog = Catalog::new(None, vec![Suite::new("ctest", inventory)]);
        let selection = Selection::new(&catalog, change, self.config.rules());
        let needs = catalog.needs(self.config.rules(), &Default::default());
        let choices = selection.decide(&Lane::new(Hardware::Any), &needs, None);
        let running = (0..choices.len()).filter(|&it| choices[it].decision != Decision::Unaffected);
        let mut widened = selection.widenings().to_vec();
        let mut seen = FxHashSet::default();
        widened.retain(|why| seen.insert(why.to_string()));
        (running.collect(), widened)
    }

    /// The executables that were built before an edit to a line which may declare a test case.
    pub(super) fn may_gain_cases(&self, diff: &rocsift_change::ChangeSet) -> FxHashSet<&'m str> {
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
    pub(super) fn changed_files(
        &self,
        diff: &rocsift_change::ChangeSet,
        is_widened: bool,
    ) -> BTreeSet<String> {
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
pub(super) fn built(path: PathBuf) -> ChangedFile {
    let mut file = ChangedFile::new(path);
    file.standing = Standing::Step;
    file
}
