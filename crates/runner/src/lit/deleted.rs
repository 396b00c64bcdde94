//! Explains deleted tests and their inputs, which would otherwise select everything.

use std::path::{Path, PathBuf};

use rocsift_inventory::{Inventory, Use};

use super::driver::Listing;
use crate::Tree;
use crate::mentions::text;

/// Only a test can vouch for a file, so each is given to the one test that lies nearest.
pub(super) fn explain(
    inventory: &mut Inventory,
    listing: &Listing,
    configs: &[&PathBuf],
    tree: &Tree,
) {
    let tests: Vec<_> = listing.deleted_tests.iter().map(|test| text::to_path(test)).collect();
    let lost_a_test = |folder: &Path| {
        let mut gone = tests.iter().chain(configs.iter().copied());
        gone.any(|file| file.parent() == Some(folder))
    };
    // Any other file may have been read by a test that does not name it.
    let went_with_its_test = |file: &Path| {
        let inputs = file.ancestors().find(|folder| folder.ends_with("Inputs"));
        let mut vanished = file.ancestors().skip(1).take_while(|folder| !folder.exists());
        inputs.and_then(Path::parent).is_some_and(lost_a_test) || vanished.any(lost_a_test)
    };
    let retired =
        tree.deleted.iter().filter(|file| tests.contains(file) || went_with_its_test(file));
    let mut retired = retired.peekable();
    if retired.peek().is_none() {
        return;
    }
    let sources = listing.tests.iter().map(|test| listing.configs[test.config].source(test));
    let mut sources: Vec<_> = sources.zip(0..).collect();
    sources.sort_unstable();
    for file in retired {
        let nearest = file.ancestors().find_map(|folder| {
            let first = sources.get(sources.partition_point(|(source, _)| source < folder))?;
            first.0.starts_with(folder).then_some(first.1)
        });
        let in_suite = listing
            .configs
            .iter()
            .any(|config| file.starts_with(text::to_path(&config.source_root)));
        if let Some(test) =
            nearest.filter(|_| in_suite).and_then(|at: usize| inventory.tests.get_mut(at))
        {
            test.uses.push(Use::Path(file.clone()));
        }
    }
}
