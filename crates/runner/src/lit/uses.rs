//! Says what each lit test uses.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocsift_inventory::{Inventory, Test, Use, absolute};
use rustc_hash::FxHashMap;

use super::driver::{Config, Entry, Format, Listing};
use super::extract::Extract;
use super::script::{self, Script};
use super::shared::Shared;
use super::tools;
use super::words::{Reading, Words};
use crate::Tree;
use crate::mentions::files::{self, maybe};
use crate::mentions::{Mentions, text};

/// How many tests' commands are in memory at once.
const BATCH: usize = 1024;

pub(super) fn inventory(listing: &Listing, suite: &Path, tree: &Tree) -> Inventory {
    let mut mentions = Mentions::new(tree);
    let shared = shared(listing, &mut mentions);
    let is_config = |file: &&PathBuf| listing.config_names.iter().any(|name| file.ends_with(name));
    let deleted_configs: Vec<_> = tree.deleted.iter().filter(is_config).collect();
    let mut words = Words::new(mentions);
    let source = |entry: &Entry| listing.configs[entry.config].source(entry);
    let sources: Vec<_> = listing.tests.iter().map(source).collect();
    let mut tests =
        listing.tests.iter().zip(&sources).zip(extracts(listing, &sources, suite, tree));
    while let batch @ [_, ..] = &tests.by_ref().take(BATCH).collect::<Vec<_>>()[..] {
        let scripts = batch.par_iter().map(|((entry, source), extract)| {
            let config = &listing.configs[entry.config];
            let substitutions = &listing.substitutions[config.substitutions];
            match config.format {
                Format::Google => Some(Script::default()),
                _ => Some(script::read(source, extract.as_ref()?, config, substitutions)),
            }
        });
        for (((entry, source), _), script) in batch.iter().zip(scripts.collect::<Vec<_>>()) {
            let config = &listing.configs[entry.config];
            let mut uses =
                own_uses(&mut words, entry, source, config, &shared[entry.config], script);
            let above = deleted_configs
                .iter()
                .filter(|file| file.parent().is_some_and(|folder| source.starts_with(folder)));
            uses.extend(above.map(|file| Use::Path((*file).clone())));
            words.mentions.inventory.tests.push(Test::new(listing.name(entry), uses));
        }
    }
    if let Some(&root) = listing.roots.first() {
        confine(&mut words.mentions, &shared[root].every_tool);
    }
    let mut inventory = words.mentions.inventory;
    let tools = shared
        .iter()
        .map(|shared| if let Use::Group(id) = shared.every_tool { Some(id) } else { None });
    inventory.declared_outputs = tools.collect::<Option<_>>().unwrap_or_default();
    inventory.declared_outputs.dedup();
    inventory.retired = super::deleted::retired(listing, &deleted_configs, tree);
    let mut problems: Vec<_> = listing.configs.iter().flat_map(|config| &config.problems).collect();
    problems.sort_unstable();
    problems.dedup();
    let warning = |problem| format!("{problem}; its tests depend on every tool of their suite");
    inventory.warnings.extend(problems.into_iter().map(warning));
    inventory
}

/// The build tree, its `bin` and its `lib` also hold the outputs of every other project of the
/// build. Where a helper script names one, it means the suite's own tools.
fn confine(mentions: &mut Mentions, every_tool: &Use) {
    let Mentions { inventory, files, .. } = mentions;
    let Some(build) = files.tree.build.as_deref().filter(|_| *every_tool != Use::AnyOutput) else {
        return;
    };
    for used in inventory.groups.iter_mut().flat_map(|group| &mut group.uses) {
        let inner = if let Use::Maybe(inner) = used { inner } else { used };
        if let Use::Path(path) = inner
            && ["", "bin", "lib"].iter().any(|name| *path == build.join(name))
            && files.entry(path) == Some(files::Entry::Folder)
            && files.tree.project != build
        {
            *inner = every_tool.clone();
        }
    }
}

/// For each configuration, what its tests share.
fn shared(listing: &Listing, mentions: &mut Mentions) -> Vec<Shared> {
    let homes = listing.roots.iter().map(|&root| text::to_path(&listing.configs[root].home));
    let folders: Vec<PathBuf> =
        homes.flat_map(|home| home.ancestors().map(Path::to_owned).collect::<Vec<_>>()).collect();
    let mut groups = FxHashMap::default();
    for (folder, tools) in tools::by_folder(&folders, &mentions.files) {
        groups.insert(folder, mentions.inventory.add_group("every tool of the suite", tools));
    }
    let shared = listing.configs.iter().map(|config| {
        let home = text::to_path(&config.home);
        let group = home.ancestors().find_map(|folder| groups.get(folder));
        Shared::new(config, listing, group.map_or(Use::AnyOutput, |&id| Use::Group(id)), mentions)
    });
    shared.collect()
}

/// For each test, what its file says. A GoogleTest program is not read.
fn extracts(
    listing: &Listing,
    sources: &[PathBuf],
    suite: &Path,
    tree: &Tree,
) -> Vec<Option<Extract>> {
    let is_text = |entry: &Entry| listing.configs[entry.config].format != Format::Google;
    let texts = listing.tests.iter().zip(sources).filter(|(entry, _)| is_text(entry));
    let files: Vec<_> = texts.map(|(_, source)| source.as_path()).collect();
    let mut extracts = Extract::of_all(&files, suite, &tree.scratch).into_iter();
    listing.tests.iter().map(|entry| is_text(entry).then(|| extracts.next())??).collect()
}

fn own_uses(
    words: &mut Words,
    entry: &Entry,
    source: &Path,
    config: &Config,
    shared: &Shared,
    script: Option<Script>,
) -> Vec<Use> {
    let mut cwd = absolute(&text::to_path(&config.exec_root), text::to_path(&entry.path));
    cwd.pop();
    let mut test =
        Reading { source, config: entry.config, shared, cwd, scope: shared.scope.clone() };
    test.scope.uses.extend([shared.group.clone(), Use::Path(source.to_owned())]);
    let Some(script) = script else {
        // The build makes it, or the format made its name up from a file or a folder above it.
        let real = source.ancestors().find(|path| words.mentions.files.entry(path).is_some());
        test.scope.uses.extend(real.map(|path| maybe(Use::Path(path.to_owned()))));
        test.scope.uses.push(shared.every_tool.clone());
        return test.scope.finish();
    };
    for command in &script.commands {
        words.command(&mut test, command, 0);
    }
    test.scope.uses.extend(words.included(source, &script.included));
    if config.features.iter().any(|feature| script.conditions.contains(feature)) {
        let needs = config.feature_needs.iter();
        test.scope.uses.extend(needs.map(|output| maybe(Use::Path(text::to_path(output)))));
    }
    test.scope.finish()
}
