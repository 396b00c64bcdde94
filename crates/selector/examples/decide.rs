//! Decides on two tests of a project that has no build tree: `decide [CHANGED_FILE...]`.
#![expect(clippy::print_stdout, reason = "an example")]

use std::collections::BTreeMap;
use std::path::Path;

use rocsift_inventory::{Inventory, Test, Use};
use rocsift_selector::{Catalog, Change, ChangedFile, Lane, Rules, Selection, Suite};

fn main() {
    let project = Path::new("/project");
    let mut inventory = Inventory::default();
    for name in ["gemm", "conv"] {
        inventory.tests.push(Test::new(name, vec![Use::Path(project.join(name))]));
    }
    let files = std::env::args().skip(1).map(|path| ChangedFile::new(project.join(path)));
    let change = Change::new(project, files.collect());

    let (catalog, rules) =
        (Catalog::new(None, vec![Suite::new("demo", &inventory)]), Rules::default());
    let needs = catalog.needs(&rules, &BTreeMap::new());
    let choices = Selection::new(&catalog, &change, &rules).decide(&Lane::default(), &needs, None);
    for (test, choice) in inventory.tests.iter().zip(choices) {
        println!("{}: {:?}, {}", test.name, choice.decision, choice.reason);
    }
}
