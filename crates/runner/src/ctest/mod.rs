//! The adapter for CMake's ctest.

mod alone;
mod console;
mod google;
mod hooks;
mod json;
mod listing;
mod options;
mod plain;
mod probe;
mod program;
mod relations;
mod resources;
mod uses;
mod worker;
mod wrappers;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use rocsift_ctest::Listing;
use rocsift_inventory::Inventory;
use rocsift_syntax::cmake as syntax;

use self::hooks::Hooks;
use self::probe::Probed;
use self::program::Program;
use self::relations::Relations;
use self::resources::Resources;
use self::worker::CtestWorker;
pub use self::wrappers::{LitWrapper, lit_wrappers};
use crate::gtest::Linkages;
use crate::kind::Definition;
use crate::{
    Adapter, Case, Constraints, Context, Error, GpuDemands, Kind, Launch, Suite, Tree, Worker,
    gtest, mpi, text,
};

pub(crate) const DEFINITION: Definition = Definition {
    default_dir: "{build}",
    adapter: |suite, tree| Box::new(Ctest::new(suite, tree)),
    discover: |search| {
        search.suites_in(Kind::Ctest, &search.folders_with(&[rocsift_ctest::TEST_FILE]))
    },
};

/// ctest enforces a test's `TIMEOUT`. We step in this much later, in case it cannot.
const BACKSTOP: f64 = 65.0;

const GENERATED_SPEC: &str = "GENERATED_RESOURCE_SPEC_FILE";

pub(crate) struct Ctest {
    suite: Suite,
    tree: Tree,
    listed: Option<Listed>,
}

/// What the latest listing found.
struct Listed {
    program: Program,
    listing: Listing,
    relations: Relations,
    hooks: Hooks,
    resources: Resources,
    linkages: Linkages,
    probed: OnceLock<Probed>,
}

impl Ctest {
    fn new(suite: &Suite, tree: &Tree) -> Self {
        Self { suite: suite.clone(), tree: tree.clone(), listed: None }
    }

    fn read(&mut self, is_built: bool) -> Result<Inventory, Error> {
        let program = Program::new(&self.suite, &self.tree)?;
        if !program.root.join(rocsift_ctest::TEST_FILE).exists() && !self.suite.allow_empty {
            return Err(Error::Invalid(format!(
                "suite `{}`: {} has no CTestTestfile.cmake; configure the project with tests enabled, \
                 or correct the suite's `dir`",
                self.suite.name,
                program.root.display()
            )));
        }
        let (listing, hooks) = listing::list(&program, &self.tree, is_built)?;
        let relations = Relations::of(&listing.entries);
        let mut inventory = uses::inventory(&listing, &relations, &hooks, &program, &self.tree);
        listing::widen(&mut inventory, &listing, &self.tree);
        let (hooks, resources) = (Hooks::new(hooks), resources_of(&program, &listing));
        let (linkages, probed) = Default::default();
        self.listed =
            Some(Listed { program, listing, relations, hooks, resources, linkages, probed });
        Ok(inventory)
    }
}

impl Listed {
    fn probed(&self) -> &Probed {
        self.probed.get_or_init(|| probe::probe(self))
    }

    /// The lines that set the variables which the project's test files set.
    fn preamble(&self) -> String {
        let set = |(name, value): &(String, String)| {
            rocsift_ctest::call("set", [&*format!("ENV{{{name}}}"), value])
        };
        self.listing.environment.iter().map(set).collect()
    }
}

fn resources_of(program: &Program, listing: &Listing) -> Resources {
    let path = |file: &str| (!file.is_empty()).then(|| program.root.join(text::to_path(file)));
    let given = program.options.resource_spec.as_ref().or(listing.resource_spec.as_ref());
    let mut generated = listing.entries.iter().filter_map(|it| path(it.property(GENERATED_SPEC)?));
    (given.and_then(|file| path(file)).map(Resources::given))
        .or_else(|| generated.next().map(Resources::generated))
        .unwrap_or_default()
}

impl Adapter for Ctest {
    fn list(&mut self) -> Result<Inventory, Error> {
        self.read(false)
    }

    fn list_built(&mut self) -> Result<Inventory, Error> {
        self.read(true)
    }

    fn version(&self) -> Option<String> {
        let launch = Launch::runner(&self.suite, "ctest").arg("--version");
        let said = launch.capture(&self.tree.cancel, Some(Duration::from_secs(60))).ok()?.stdout;
        Some(String::from_utf8_lossy(&said).lines().next()?.replace(" version", ""))
    }

    fn constraints(&self, test: usize) -> Constraints {
        let Some(listed) = &self.listed else { return Constraints::default() };
        let entry = &listed.listing.entries[test];
        let number = |key| entry.property(key)?.parse::<f64>().ok().filter(|&number| number > 0.0);
        let others_than_itself =
            |tests: Vec<usize>| tests.into_iter().filter(|&other| other != test).collect();
        let mut constraints = Constraints {
            after: others_than_itself(listed.relations.predecessors(entry)),
            requires: others_than_itself(listed.relations.setups(entry)),
            cleans_up: others_than_itself(listed.relations.cleaned_up(entry)),
            locks: entry.items("RESOURCE_LOCK").collect(),
            serial: entry.is_on("RUN_SERIAL"),
            processors: number("PROCESSORS").map_or(1, |count| count as usize),
            ranks: mpi::ranks(&entry.command),
            timeout: number("TIMEOUT")
                .filter(|_| {
                    entry.property("TIMEOUT_AFTER_MATCH").is_none()
                        && !listed.program.options.repeats()
                })
                .and_then(|limit| Duration::try_from_secs_f64(limit + BACKSTOP).ok()),
            cost: number("COST"),
            ..Constraints::default()
        };
        if entry.is_on("DISABLED") {
            // It is skipped, whatever becomes of its fixtures.
            constraints.requires.clear();
        }
        listed.resources.constrain(entry, &mut constraints);
        if entry.property(GENERATED_SPEC).is_some() {
            // It describes the GPUs that it sees.
            constraints.most_gpus = usize::MAX;
        }
        constraints
    }

    fn gpu_demands(&self, test: usize) -> GpuDemands {
        let entry = self.listed.as_ref().map(|listed| &listed.listing.entries[test]);
        let Some(entry) = entry else {
            return GpuDemands::default();
        };
        GpuDemands { architectures: resources::architectures(entry), xnack: entry.xnack() }
    }

    fn divisible_program(&self, test: usize) -> Option<PathBuf> {
        google::divisible_program(self.listed.as_ref()?, test)
    }

    fn definition(&self, test: usize) -> Vec<String> {
        let Some(Listed { listing, program, hooks, .. }) = &self.listed else { return Vec::new() };
        let entry = &listing.entries[test];
        // These tell only where the test was declared, and how long it took.
        let matters = |(key, _): &&(String, String)| !["COST", "DEF_SOURCE_LINE"].contains(&&**key);
        let settings = entry.properties.iter().filter(matters).chain(&listing.environment);
        let start = [text::of(entry.cwd(&program.root)), entry.command.len().to_string()];
        (start.into_iter().chain(entry.command.iter().cloned()))
            .chain(settings.map(|(name, value)| format!("{name}={value}")))
            .chain(hooks.commands())
            .collect()
    }

    fn repeat(&self, case: Case<'_>) -> Launch {
        let Some(listed) = &self.listed else { return Launch::runner(&self.suite, "ctest") };
        let entry = &listed.listing.entries[case.test];
        // A test's own variables and arguments may be secrets, so as a rule ctest supplies them.
        if let (Some(name), [program, args @ ..]) = (case.name, &entry.command[..])
            && args.iter().all(|arg| arg.starts_with("--gtest_"))
            && entry.properties.iter().all(|(key, _)| !key.starts_with("ENVIRONMENT"))
        {
            let launch = Launch::in_suite(&self.suite, text::to_path(program)).args(args);
            return launch.dir(entry.cwd(&listed.program.root)).arg(gtest::filter(&[name.into()]));
        }
        let mut pattern = String::from('^');
        for c in entry.name.chars() {
            pattern.extend(r"\^$.[]|()?*+".contains(c).then_some('\\').into_iter().chain([c]));
        }
        let launch = listed.program.launch().envs(case.name.map(|name| ("GTEST_FILTER", name)));
        let launch = launch.args(["--output-on-failure", "-R"]);
        launch.arg(text::to_path(&(pattern + "$"))).args(&listed.program.options.running)
    }

    fn open<'a>(&'a self, context: &Context<'a>) -> Result<Box<dyn Worker + 'a>, Error> {
        let listed = self.listed.as_ref();
        let listed =
            listed.ok_or_else(|| Error::Invalid("list the suite before running it".into()))?;
        Ok(Box::new(CtestWorker::open(listed, context)?))
    }

    fn end(&self, context: &Context<'_>) -> Result<(), Error> {
        let Some((listed, probed)) =
            self.listed.as_ref().and_then(|it| Some((it, it.probed.get()?)))
        else {
            return Ok(());
        };
        listed.hooks.end(&probed.environment, &listed.program.root, &context.cancel)
    }
}
