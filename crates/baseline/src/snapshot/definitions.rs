//! ctest's tests as the configure step defined them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rocsift_ctest::{DeclaredTest, declared_ctest_tests};
use rocsift_ninja::Manifest;
use rocsift_syntax::{cmake, secret, text};
use serde::{Deserialize, Serialize};

use super::compare::{DifferenceKind, FileChange, StepChange, TestChange};
use super::detail::{describe, needs_folder};
use super::place::Place;
use super::written::Found;
use crate::disk;
use crate::error::Error;

const INSTALL_RULES: &str = "the install rules changed";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Definitions {
    /// By name, the definition of each test with that name: its command, then its properties.
    tests: BTreeMap<String, BTreeSet<Vec<String>>>,
    /// By program, the arguments with which its tests are listed once it is built.
    discoveries: BTreeMap<String, Vec<String>>,
    /// A digest of the install rules.
    install: String,
    /// One of the components that they belong to. The first release stored none.
    #[serde(default)]
    components: Option<String>,
    /// The time limit of the tests that have none of their own. The first release stored none.
    #[serde(default)]
    timeout: Option<String>,
}

impl Definitions {
    pub(super) fn capture(
        found: &Found,
        manifest: &Manifest,
        config: Option<&str>,
        place: &Place,
    ) -> Result<Self, Error> {
        let discoveries = discoveries(&found.discoveries, manifest, place);
        let mut tests = BTreeMap::<_, BTreeSet<_>>::new();
        if manifest.build_dir().join("CTestTestfile.cmake").exists() {
            let declared = declared_ctest_tests(manifest.build_dir(), config);
            let declared = declared.map_err(|error| Error::Tests { message: error.to_string() })?;
            for test in declared {
                tests
                    .entry(place.relocate(&test.name))
                    .or_default()
                    .insert(definition(&test, place));
            }
        }
        let (install, components) = install_digests(&found.install_scripts, place);
        let settings = disk::text(&manifest.build_dir().join("DartConfiguration.tcl"));
        let timeout = settings.lines().find_map(|line| line.strip_prefix("TimeOut:"));
        let timeout = Some(timeout.unwrap_or_default().trim().to_owned());
        Ok(Self { tests, discoveries, install, components: Some(components), timeout })
    }

    pub(super) fn conceal(&mut self) {
        for definitions in self.tests.values_mut() {
            *definitions = definitions.iter().map(|definition| concealed(definition)).collect();
        }
        self.discoveries.values_mut().for_each(|words| *words = concealed(words));
    }

    /// `gone` are the folders that only the base's configure step makes.
    pub(super) fn compare(&self, today: &Self, place: &Place, gone: &[String]) -> Vec<TestChange> {
        let (then, now) = (self.setups(), today.setups());
        let removed = self.tests.keys().filter(|name| !today.tests.contains_key(*name));
        let removed: BTreeMap<_, _> =
            removed.map(|it| (secret::conceal(it), it.as_str())).collect();
        let lost_source = |definition: &[String]| {
            let fixtures =
                ["FIXTURES_REQUIRED", "FIXTURES_CLEANUP"].map(|it| items(definition, it));
            let mut setups = fixtures.into_iter().flatten().flat_map(|fixture| {
                let of = then.range((fixture, "")..).take_while(move |it| it.0 == fixture);
                of.filter(|it| !now.contains(*it)).map(|&(_, test)| test)
            });
            let awaited = items(definition, "DEPENDS").find_map(|it| removed.get(it).copied());
            setups.next().or(awaited).map(|it| place.restore(it))
        };
        let change = |name: &String, new: &Vec<String>| {
            let detail = match self.tests.get(name) {
                None => "the test is new".into(),
                Some(old) if !old.contains(new) => {
                    let gone = old.iter().find(|old| !today.tests[name].contains(*old));
                    gone.map_or("the test is new".into(), |old| describe(&words(old), &words(new)))
                }
                Some(_) if self.installs_unlike(today) && installs(new) => INSTALL_RULES.into(),
                Some(_)
                    if self.timeout.is_some()
                        && self.timeout != today.timeout
                        && items(new, "TIMEOUT").next().is_none() =>
                {
                    "the default time limit changed".into()
                }
                Some(_) => match lost_source(new) {
                    Some(source) => format!("{source} no longer runs before it"),
                    None => needs_folder(new.iter().map(String::as_str), gone)?,
                },
            };
            Some(TestChange { name: place.restore(name), detail })
        };
        today
            .tests
            .iter()
            .flat_map(|(name, all)| all.iter().filter_map(|new| change(name, new)))
            .collect()
    }

    /// A change to the script that installs the project, for whatever runs that.
    pub(super) fn compare_install_rules(&self, today: &Self, place: &Place) -> Option<FileChange> {
        self.installs_unlike(today).then(|| FileChange {
            path: place.build().join("cmake_install.cmake"),
            change: DifferenceKind::Changed,
            packaging: true,
            detail: INSTALL_RULES.into(),
        })
    }

    fn installs_unlike(&self, today: &Self) -> bool {
        self.install != today.install
            || self.components.is_some() && self.components != today.components
    }

    /// Each fixture with each test that sets it up.
    fn setups(&self) -> BTreeSet<(&str, &str)> {
        let tests = self.tests.iter().flat_map(|(name, all)| all.iter().map(move |it| (name, it)));
        tests
            .flat_map(|(name, it)| items(it, "FIXTURES_SETUP").map(move |it| (it, &**name)))
            .collect()
    }

    /// The programs whose tests are now listed in another way.
    pub(super) fn compare_discoveries(&self, today: &Self, place: &Place) -> Vec<StepChange> {
        let change = |(program, new): (&String, &Vec<String>)| {
            let detail = match self.discoveries.get(program) {
                None => "its tests are now discovered".into(),
                Some(old) if old == new => return None,
                Some(old) => {
                    format!("in the discovery of its tests, {}", describe(&words(old), &words(new)))
                }
            };
            Some(StepChange {
                output: place.path(program),
                change: DifferenceKind::Changed,
                phony: false,
                detail,
            })
        };
        today.discoveries.iter().filter_map(change).collect()
    }
}

/// The items of a property.
fn items<'d>(definition: &'d [String], property: &str) -> impl Iterator<Item = &'d str> {
    let values =
        definition.iter().filter_map(move |it| it.strip_prefix(property)?.strip_prefix(' '));
    values.flat_map(|value| value.split(';'))
}

fn words(list: &[String]) -> Vec<&str> {
    list.iter().map(String::as_str).collect()
}

/// A property keeps its name. The word that tells [`installs`] of an installation is kept apart.
fn concealed(definition: &[String]) -> Vec<String> {
    let items = |value: &str| value.split(';').map(secret::conceal).collect::<Vec<_>>().join(";");
    let conceal = |word: &String| match word.split_once(' ') {
        Some((name, value)) if name.chars().all(|c| c.is_ascii_uppercase() || c == '_') => {
            format!("{name} {}", items(value))
        }
        _ => secret::conceal(word).into_owned(),
    };
    let mut words: Vec<_> = definition.iter().map(conceal).collect();
    if installs(definition) && !installs(&words) {
        words.push("(installs)".into());
    }
    words
}

fn definition(test: &DeclaredTest, place: &Place) -> Vec<String> {
    let mut properties: Vec<_> = test.properties.iter().collect();
    properties.sort_by_key(|(name, _)| name);
    let folder = ("WORKING_DIRECTORY".to_owned(), text::of(&test.dir));
    if !properties.iter().any(|(name, _)| *name == folder.0) {
        properties.push(&folder);
    }
    let properties = properties.iter().map(|(name, value)| format!("{name} {value}"));
    test.command.iter().cloned().chain(properties).map(|word| place.portable(&word)).collect()
}

/// Files each script's words under the programs that it names, or else under those of the steps
/// that write the list which it includes.
fn discoveries(
    scripts: &[PathBuf],
    manifest: &Manifest,
    place: &Place,
) -> BTreeMap<String, Vec<String>> {
    let mut found = BTreeMap::<_, BTreeSet<Vec<String>>>::new();
    for script in scripts {
        let statements = cmake::statements(&disk::text(script));
        let args: Vec<String> =
            statements.into_iter().flat_map(|statement| statement.args).collect();
        let producer = |arg: &String| {
            let node = manifest.node(text::to_path(&place.name(&text::to_path(arg))))?;
            manifest.producer(node).filter(|step| step.rule().contains("_LINKER"))
        };
        for program in args.iter().filter(|arg| arg.starts_with('/')).filter_map(producer) {
            let words = args.iter().map(|arg| place.portable(arg)).collect();
            found.entry(place.name(manifest.path(program.outputs()[0]))).or_default().insert(words);
        }
    }
    found
        .into_iter()
        .map(|(program, scripts)| (program, scripts.into_iter().flatten().collect()))
        .collect()
}

/// A digest of the rules, and one of the rules with their components.
fn install_digests(scripts: &[PathBuf], place: &Place) -> (String, String) {
    let (mut rules, mut placed, mut component) = (BTreeSet::new(), BTreeSet::new(), String::new());
    for statement in scripts.iter().flat_map(|script| cmake::statements(&disk::text(script))) {
        let rule = place.portable(&statement.args.join(" "));
        match statement.command.as_str() {
            "if" if rule.starts_with("CMAKE_INSTALL_COMPONENT STREQUAL") => component = rule,
            "if" | "endif" => {}
            // Each new folder brings a script that installs nothing.
            _ if rule.ends_with("/cmake_install.cmake")
                || rule.contains("install_local_manifest") => {}
            _ => {
                placed.extend(rule.starts_with("INSTALL ").then(|| format!("{component} {rule}")));
                rules.insert(rule);
            }
        }
    }
    let digest = |lines| disk::digest(Vec::<String>::from_iter(lines).join("\n"));
    (digest(rules), digest(placed))
}

/// Whether a test's command seems to install or package the project.
fn installs(definition: &[String]) -> bool {
    definition
        .iter()
        .any(|word| word.to_ascii_lowercase().contains("install") || word.ends_with("cpack"))
}
