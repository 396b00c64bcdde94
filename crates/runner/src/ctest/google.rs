//! Which ctest tests are GoogleTest programs, and which of those may be divided.

use std::path::PathBuf;

use rocsift_ctest::Entry;

use super::{Listed, plain, resources};
use crate::{GoogleTest, Launch, gtest, text};

/// With these, ctest promises something of the test as one process.
const WHOLE_WITH: [&str; 7] = [
    "DEPENDS",
    "FIXTURES_CLEANUP",
    "FIXTURES_REQUIRED",
    "FIXTURES_SETUP",
    "RESOURCE_LOCK",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
];

/// How the cases of a test that runs whole can be seen.
#[derive(Clone, Copy)]
pub(super) enum Sight {
    None,
    /// Only in its output. `ending` says whether it is meant to reach its last case.
    Banners {
        ending: bool,
        is_direct: bool,
    },
    /// In its event stream, if we start it ourselves.
    Events,
}

pub(super) fn sight(listed: &Listed, entry: &Entry) -> Sight {
    let cwd = entry.cwd(&listed.program.root);
    let is_gtest = |word: &str| listed.linkages.of(&cwd.join(text::to_path(word))).is_some();
    // A shell's command is one word.
    let starts = |word: &String| word.split([' ', ';']).any(|it| it.contains('/') && is_gtest(it));
    let mut words = entry.command.iter().enumerate();
    let at = words
        .position(|(at, word)| (at == 0 || word.contains('/')) && is_gtest(word) || starts(word));
    // These expect a failure, or may.
    let is_inverted = entry.command.first().is_some_and(|word| text::file_name(word) == "not");
    match at {
        _ if entry.is_on("WILL_FAIL") || is_inverted => Sight::None,
        Some(_) if entry.property("PASS_REGULAR_EXPRESSION").is_some() => {
            Sight::Banners { ending: false, is_direct: false }
        }
        // One connection for each of 100,000 discovered cases would use up the ports.
        Some(0) if !gtest::names_one_case(&entry.command) => Sight::Events,
        None if !entry.skips_on_banner() => Sight::None,
        _ => Sight::Banners { ending: true, is_direct: at == Some(0) },
    }
}

/// The program of a test whose definition allows its cases to run apart.
pub(super) fn divisible_program(listed: &Listed, test: usize) -> Option<PathBuf> {
    let entry = &listed.listing.entries[test];
    let is_whole = entry.placeholder
        || ["RUN_SERIAL", "DISABLED"].iter().any(|key| entry.is_on(key))
        || WHOLE_WITH.iter().any(|key| entry.property(key).is_some_and(|value| !value.is_empty()))
        || listed.relations.is_depended_on(entry)
        || gtest::names_one_case(&entry.command)
        || !resources::are_only_gpus(entry);
    if is_whole || !listed.program.options.is_plain() || !plain::has_plain_properties(entry) {
        return None;
    }
    let program = text::to_path(entry.command.first()?);
    let launch = plain::launch(entry, Launch::in_suite(&listed.program.suite, &program))?;
    let program = rocsift_inventory::absolute(&entry.cwd(&listed.program.root), program);
    GoogleTest::is_divisible(&launch).then_some(program)
}
