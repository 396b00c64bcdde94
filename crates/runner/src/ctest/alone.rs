//! Runs one test through ctest, from a test file that holds only that test.
//!
//! No name is matched, so none can be missed, and ctest's cost per test does not grow with the
//! size of the suite.

use std::path::Path;
use std::time::Duration;

use rocsift_ctest::{Entry, GTEST_SKIP, TEST_FILE, call};

use super::console::{Console, NAME};
use super::program::write;
use super::resources::Grant;
use super::{Listed, plain};
use crate::gtest::whole::Trust;
use crate::{Context, Error, Outcome, text};

/// The scheduler has seen to these, and ctest would look for the other tests that they name.
const SCHEDULED: [&str; 6] = [
    "DEPENDS",
    "FIXTURES_CLEANUP",
    "FIXTURES_REQUIRED",
    "FIXTURES_SETUP",
    "GENERATED_RESOURCE_SPEC_FILE",
    "WORKING_DIRECTORY",
];

/// ctest keeps all of a test's output in memory, so the test writes past it, to our pipe.
const PAST_CTEST: [&str; 3] = ["/bin/sh", "-c", r#"exec "$0" "$@" >>/proc/$PPID/fd/2 2>&1"#];

/// With `ending`, the output is read as a GoogleTest program's. It says whether the program is
/// meant to reach its last case, and whether it is the test itself.
pub(super) fn run(
    listed: &Listed,
    context: &Context<'_>,
    (entry, grant): (&Entry, &Grant<'_>),
    limit: Option<Duration>,
    ending: Option<(bool, bool)>,
) -> Result<Outcome, Error> {
    write(&context.scratch.join(TEST_FILE), &test_file(listed, entry, &context.forced))?;
    let launch = listed.probed().ctest.clone().env_remove("CTEST_OUTPUT_ON_FAILURE").split();
    let mut launch = launch.args(["-V", "--no-tests=error", "--test-dir"]).arg(&context.scratch);
    if let Some(specification) = grant.specification() {
        let file = context.scratch.join("resources.json");
        write(&file, &specification)?;
        launch = launch.arg("--resource-spec-file").arg(file);
    }
    let mut console = Console::new(ending.is_some());
    let end = context.run(launch.args(&listed.program.options.running), limit, &mut console)?;
    let banners = console.banners.take().zip(ending);
    let outcome = console.outcome(end);
    let exit = outcome.message.as_deref() == Some("Failed");
    Ok(match banners {
        Some((banners, (ending, is_direct))) => {
            banners.refine(outcome, Trust { ending, exit, is_direct })
        }
        None => outcome,
    })
}

fn test_file(listed: &Listed, entry: &Entry, forced: &[(String, String)]) -> String {
    let cwd = entry.cwd(&listed.program.root);
    let is_ours = |property: &(&str, &str)| {
        SCHEDULED.contains(&property.0) || *property == GTEST_SKIP && entry.skips_on_banner()
    };
    let properties = entry.properties.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    let mut properties: Vec<_> = properties.filter(|property| !is_ours(property)).collect();
    let redirect = !needs_output(&properties) && can_redirect(listed, entry, &cwd);
    let cwd = text::of(cwd);
    properties.push(("WORKING_DIRECTORY", &cwd));
    // Modifications come after ENVIRONMENT, and these come last among them.
    let forced = forced.iter().map(|(name, value)| format!("{name}=set:{value}"));
    let changes = entry.items("ENVIRONMENT_MODIFICATION").chain(forced);
    let changes = changes.map(|change| change.replace(';', "\\;")).collect::<Vec<_>>().join(";");
    properties.retain(|(key, _)| *key != "ENVIRONMENT_MODIFICATION");
    properties.push(("ENVIRONMENT_MODIFICATION", &changes));

    let command = PAST_CTEST.into_iter().filter(|_| redirect);
    let command = command.chain(entry.command.iter().map(String::as_str));
    let properties = properties.into_iter().flat_map(|(key, value)| [key, value]);
    listed.preamble()
        + &call("add_test", [NAME].into_iter().chain(command))
        + &call("set_tests_properties", [NAME, "PROPERTIES"].into_iter().chain(properties))
}

/// Whether a shell in between would start the same program in the same environment.
fn can_redirect(listed: &Listed, entry: &Entry, cwd: &Path) -> bool {
    let settings = entry.items("ENVIRONMENT").chain(entry.items("ENVIRONMENT_MODIFICATION"));
    let own: Vec<_> = settings.map(|it| it.split('=').next().unwrap_or("").to_owned()).collect();
    let inherited = std::env::vars_os().map(|(name, _)| text::of(name));
    let of_project = listed.listing.environment.iter().map(|(name, _)| name);
    let of_project = of_project.chain(listed.program.suite.env.keys()).chain(&own).cloned();
    let is_found = |word: &String| {
        let is_alike = word.contains('/')
            || !cwd.join(text::to_path(word)).exists() && !own.iter().any(|name| name == "PATH");
        is_alike && plain::find(word, cwd, &listed.probed().environment).is_some()
    };
    entry.command.first().is_some_and(is_found)
        && Path::new("/proc/self/fd").is_dir()
        && inherited.chain(of_project).all(|name| survives_shell(&name))
}

/// Whether ctest must see the output or the program's own start to judge the test.
fn needs_output(properties: &[(&str, &str)]) -> bool {
    properties.iter().any(|(key, _)| {
        key.ends_with("_REGULAR_EXPRESSION") || ["TIMEOUT_AFTER_MATCH", "WILL_FAIL"].contains(key)
    })
}

fn survives_shell(name: &str) -> bool {
    name != "LD_PRELOAD" && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
