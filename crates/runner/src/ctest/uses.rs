//! Says what each ctest test uses.

use std::path::Path;

use rocsift_inventory::{Inventory, Test, Use};
use rustc_hash::FxHashSet;

use super::discovery::Discovery;
use super::entry::Entry;
use super::read::Listing;
use super::relations::Relations;
use super::syntax;
use crate::Tree;
use crate::mentions::files::maybe;
use crate::mentions::{Mentions, Scope, shell, text};

pub(super) fn inventory(
    listing: &Listing,
    relations: &Relations,
    hooks: &[String],
    program: &super::Program,
    tree: &Tree,
) -> Inventory {
    let mut mentions = Mentions::new(tree);
    let root = &program.root;
    let mut shared = Scope::new(root);
    for (name, value) in
        program.suite.env.iter().chain(listing.environment.iter().map(|(n, v)| (n, v)))
    {
        mentions.variable(&mut shared, name, value);
    }
    let settings = ["CTestCustom.cmake", "CTestCustom.ctest"].map(|name| root.join(name));
    shared.uses.extend(settings.into_iter().filter(|file| file.exists()).map(Use::Path));
    for command in hooks.iter().flat_map(|commands| syntax::list(commands)) {
        mentions.command(&mut shared, &shell::commands(&command).concat());
    }
    // Code that only ctest can follow may read files to make up its tests.
    let puzzling: FxHashSet<_> = listing.puzzles.iter().map(|(file, _)| file).collect();

    for (position, entry) in listing.entries.iter().enumerate() {
        let discovery = entry.discovery.map(|index| &listing.discoveries[index]);
        let mut scope = shared.clone();
        own_uses(&mut mentions, &mut scope, entry, root);
        for file in entry.sources.iter().filter(|file| puzzling.contains(file)) {
            mentions.path(&mut scope, file.to_path_buf());
        }
        scope.uses.extend(relations.sources(entry).into_iter().map(Use::Test));
        let mut companions = relations.companions(entry);
        match discovery.filter(|_| entry.placeholder) {
            Some(discovery) if !discovery.is_understood() => {
                scope.uses.extend(unknown_program(&mentions, discovery));
                // Its cases may require any fixture.
                scope.uses.extend(relations.all_setups().map(Use::Test));
                companions.extend(relations.all_setups());
            }
            None if entry.command.is_empty() => scope.uses.push(Use::AnyOutput),
            _ => {}
        }
        companions.retain(|&other| other != position);
        let mut test = Test::new(&entry.name, scope.finish());
        test.companions = companions;
        test.placeholder = entry.placeholder;
        test.origin = discovery.filter(|_| !entry.placeholder).map(|origin| origin.name.clone());
        mentions.inventory.tests.push(test);
    }
    let mut inventory = mentions.inventory;
    inventory.warnings.extend(warnings(listing));
    inventory
}

fn own_uses(mentions: &mut Mentions, scope: &mut Scope, entry: &Entry, root: &Path) {
    scope.cwd = entry.dir.to_path_buf();
    // In an installed tree a test's own folder is no input just because ctest starts it there.
    if entry.cwd(root) != *entry.dir {
        mentions.enter(scope, &text::of(entry.cwd(root)));
    }
    for setting in entry.items("ENVIRONMENT").chain(entry.items("ENVIRONMENT_MODIFICATION")) {
        mentions.setting(scope, &setting);
    }
    for file in entry.items("REQUIRED_FILES") {
        scope.uses.push(Use::Path(scope.resolve(&file)));
    }
    for file in entry.items("_CMAKE_TEST_BUILD_DEPENDS") {
        mentions.word(scope, &file);
    }
    mentions.command(scope, &entry.command);
    scope.uses.extend(entry.sources.iter().map(|file| Use::Path(file.to_path_buf())));
    scope.uses.push(Use::AnyOutputUnlessNamed);
}

/// What stands for a program that only its target's name and its list of cases point to.
fn unknown_program(mentions: &Mentions, discovery: &Discovery) -> Vec<Use> {
    let target = discovery.target();
    let mut uses = vec![maybe(Use::Name(target.to_owned()))];
    uses.extend(discovery.cases.clone().map(Use::Path));
    uses.extend(mentions.files.is_target(target).then(|| Use::Target(target.to_owned())));
    uses
}

fn warnings(listing: &Listing) -> Vec<String> {
    let puzzle = listing.puzzles.first().map(|(file, line)| {
        format!(
            "{}:{line}: only ctest can follow this, so the tests come from its listing; any that \
             it shows without a command depend on every build output",
            file.display()
        )
    });
    let failures = listing.discoveries.iter().filter_map(|discovery| {
        Some(format!(
            "{} did not list its cases: {}",
            discovery.target(),
            discovery.failure.as_ref()?
        ))
    });
    puzzle.into_iter().chain(failures).collect()
}
