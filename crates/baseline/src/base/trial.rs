//! One configure run in a fresh scratch folder, or its remembered result.
//!
//! The scratch folder repeats the absolute paths of the repository and the build tree, so a
//! relative path from one to the other is the same there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_change::State;
use serde::{Deserialize, Serialize};

use super::outside::{self, Folders};
use super::recipe::Recipe;
use super::{Job, confine};
use crate::cache::Cache;
use crate::declarations::is_cmakes_own;
use crate::error::{At, Error};
use crate::snapshot::{Place, SCHEMA};
use crate::{BuildTree, Project, Snapshot, disk};

/// The version of a stored [`Outcome`].
const FORMAT: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sources {
    Base,
    Today,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    /// A hash of each of the cache's options and checks, also after a failure.
    pub(super) values: BTreeMap<String, String>,
    /// A hash of what `FetchContent_Declare` was told about each dependency.
    dependencies: BTreeMap<String, String>,
    /// The names of the snapshot's files that the run itself wrote. The others were copied in.
    pub(super) written: BTreeSet<String>,
    pub(super) snapshot: Option<Snapshot>,
    #[serde(skip)]
    pub(super) failure: Option<Error>,
}

impl Outcome {
    pub(super) fn into_snapshot(self) -> Result<Snapshot, Error> {
        self.snapshot.ok_or_else(|| {
            self.failure.unwrap_or(Error::NoRecipe { why: "it left no manifest".into() })
        })
    }

    /// The base was given today's dependencies, which is only right if it asks for the same.
    pub(super) fn check_dependencies(&self, today: Self) -> Result<(), Error> {
        for (name, details) in &self.dependencies {
            match (today.dependencies.get(name), &today.failure) {
                (Some(now), _) if now != details => {
                    return Err(Error::Dependency { name: name.clone() });
                }
                (None, Some(_)) => return today.failure.map_or(Ok(()), Err),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Job<'_> {
    pub(super) fn trial(&self, sources: Sources, recipe: &Recipe) -> Result<Outcome, Error> {
        let local = self.local_inputs();
        let key = self.key(sources, recipe, &local);
        let is_whole = |outcome: &Outcome| outcome.snapshot.as_ref().is_none_or(Snapshot::is_sound);
        if let Some(outcome) = self.store.get(&key).filter(is_whole) {
            return Ok(outcome);
        }
        let log = self.store.log(&key);
        let outside = self.written_outside("");
        let mut outcome = self.configure(sources, recipe, &outside, &log)?;
        if outcome.failure.is_some() && self.project.configure.is_none() {
            // It may have been kept from writing to a folder that reading the code did not show.
            let more = self.written_outside(&disk::text(&log));
            if more != outside {
                let again =
                    self.configure(sources, recipe, &more, &self.store.log(&format!("{key}-2")))?;
                outcome = if again.failure.is_none() { again } else { outcome };
            }
        }
        if outcome.failure.is_none() {
            self.store.put(&key, &outcome)?;
        }
        Ok(outcome)
    }

    /// Puts the sources in place, with the local files and fetched dependencies that they need.
    pub(super) fn lay_out(
        &self,
        sources: Sources,
        outside: &Folders,
        mirror: &Place,
    ) -> Result<(), Error> {
        match sources {
            Sources::Base => {
                self.repository.check_out(&self.revision.commit, &mirror.repository())?;
                for (path, text) in &self.revision.edits {
                    let copy = mirror.copy_of(path);
                    rocsift_sys::remove(&copy).at(&copy)?;
                    text.iter().try_for_each(|text| rocsift_sys::write(&copy, text)).at(&copy)?;
                }
            }
            Sources::Today => {
                self.repository.copy_work_tree(self.tree.dir(), &mirror.repository())?
            }
        }
        for path in self.local_inputs().iter().chain(&self.fetched_sources()) {
            let copy = mirror.copy_of(path);
            if copy.symlink_metadata().is_err() {
                rocsift_sys::copy_tree(path, &copy).at(path)?;
            }
        }
        outside::lay_out(outside, mirror)
    }

    fn configure(
        &self,
        sources: Sources,
        recipe: &Recipe,
        outside: &Folders,
        log: &Path,
    ) -> Result<Outcome, Error> {
        let scratch = self.store.scratch(&self.place.repository())?;
        let mirror = &self.place.mirrored(scratch.path(), &self.revision.commit);
        self.lay_out(sources, outside, mirror)?;
        let laid_out = SystemTime::now();
        let trace = mirror.scratch().join("fetch-content.trace");
        let mut command = self.command(recipe, outside, mirror)?;
        if self.project.configure.is_none() && !self.fetched_sources().is_empty() {
            command.args(["--trace-expand", "--trace-source=FetchContent.cmake"]);
            command.arg(format!("--trace-redirect={}", trace.display()));
        }
        let stand_ins = outside.iter().filter(|(name, _)| *name != "FETCHCONTENT_BASE_DIR");
        let stand_ins: Vec<_> = stand_ins.map(|(_, path)| mirror.copy_of(path)).collect();
        let result =
            confine::run(command, scratch.path(), log, &self.project.signal)?.and_then(|()| {
                self.capture(mirror, &stand_ins)
                    .map_err(|error| mirror.relocate(&error.to_string()))
            });
        let what = match sources {
            Sources::Base => format!("the base, {:.12},", self.revision.commit),
            Sources::Today => "a copy of the work tree".into(),
        };
        let (snapshot, failure) = match result {
            Ok(snapshot) => (Some(snapshot), None),
            Err(why) => (None, Some(Error::Configure { what, why, log: log.into() })),
        };
        let cache = Cache::read(&mirror.build())?;
        let values = cache.options().chain(cache.checks());
        let values =
            values.map(|(name, it)| (name.to_owned(), disk::digest(mirror.portable(&it.value))));
        Ok(Outcome {
            values: values.collect(),
            dependencies: dependencies(&mirror.portable(&disk::text(&trace))),
            written: snapshot.as_ref().map(|it| it.written_after(laid_out)).unwrap_or_default(),
            snapshot,
            failure,
        })
    }

    fn capture(&self, mirror: &Place, outside: &[PathBuf]) -> Result<Snapshot, Error> {
        let tree = BuildTree::open(&mirror.build())?;
        let config = self.tree.configuration(self.project.config.as_deref())?;
        let project = Project {
            commit: Some(self.revision.commit.clone()),
            config: config.map(str::to_owned),
            ..self.project.clone()
        };
        let repository = rocsift_change::Repository::discover(&mirror.repository())?;
        Snapshot::capture_at(
            mirror.clone(),
            &repository,
            &tree,
            &tree.read(config)?,
            &project,
            outside,
        )
    }

    /// Names a result by all that went into it.
    fn key(&self, sources: Sources, recipe: &Recipe, local: &[PathBuf]) -> String {
        let (repository, build) = (self.place.repository(), self.place.build());
        let counts = |input: &&PathBuf| {
            let input = self.real_spelling(input);
            let is_outside = !input.starts_with(&repository) && !input.starts_with(&build);
            let describes_compiler =
                input.starts_with(&build) && disk::name_of(&input).ends_with("Compiler.cmake");
            describes_compiler
                || !is_cmakes_own(&input, &self.cache) && (is_outside || sources == Sources::Today)
        };
        let presets = self
            .tree
            .preset_files()
            .into_iter()
            .filter(|_| sources == Sources::Today)
            .collect::<Vec<_>>();
        let files = self.inputs.iter().filter(counts).chain(local).chain(&presets);
        let contents: Vec<String> =
            files.map(|path| disk::digest(rocsift_sys::read(path).unwrap_or_default())).collect();
        let edited = self.status.iter().filter(|entry| entry.state != State::Ignored);
        let commit = match sources {
            Sources::Base => format!("{:?}", self.revision),
            Sources::Today => {
                let times = edited.map(|it| (&it.path, rocsift_sys::last_change(&it.path)));
                format!("{:?}", (&self.project.commit, Vec::from_iter(times)))
            }
        };
        let tools = (
            (SCHEMA, FORMAT),
            env!("CARGO_PKG_VERSION"),
            self.cache.get("CMAKE_COMMAND"),
            self.cache.version(),
        );
        let places = (
            repository,
            build,
            self.tree.source_dir(),
            &self.project.source,
            self.fetched_sources(),
        );
        let preset = recipe.preset.as_ref().map(|preset| &preset.name);
        let kind = (
            self.cache.get("CMAKE_GENERATOR"),
            self.tree.manifest_file(self.project.config.as_deref()).ok(),
        );
        let how = (&self.project.configure, preset, &recipe.options, kind);
        let label = if sources == Sources::Base { "base" } else { "today" };
        format!("{label}-{}", disk::digest(format!("{:?}", (commit, tools, places, how, contents))))
    }

    /// The inputs that git ignores. They are the user's set-up and no part of the change.
    fn local_inputs(&self) -> Vec<PathBuf> {
        let ignored = |path: &PathBuf| {
            self.status.iter().any(|it| it.state == State::Ignored && path.starts_with(&it.path))
        };
        let is_local = |path: &PathBuf| {
            let is_written =
                path.starts_with(self.tree.dir()) || self.declarations.writes(&disk::name_of(path));
            path.is_file()
                && (ignored(path) && !is_written || path.ends_with("CMakeUserPresets.json"))
        };
        let inputs = self.inputs.iter().map(|input| self.real_spelling(input));
        inputs.chain(self.tree.preset_files()).filter(is_local).collect()
    }

    /// The folders that FetchContent filled.
    pub(super) fn fetched_sources(&self) -> Vec<PathBuf> {
        let base_dir = self.cache.path("FETCHCONTENT_BASE_DIR");
        base_dir.map(|dir| disk::fetched(&self.real_spelling(&dir))).unwrap_or_default()
    }
}

/// Picks each dependency's details out of a trace of FetchContent.
fn dependencies(trace: &str) -> BTreeMap<String, String> {
    let declarations = trace.split("set_property(GLOBAL PROPERTY _FetchContent_").skip(1);
    let details = declarations.filter_map(|rest| {
        let (name, details) = rest.split_once(' ')?;
        Some((
            name.strip_suffix("_savedDetails")?.to_owned(),
            disk::digest(details.split("]==])").next()?.lines().next()?),
        ))
    });
    details.collect()
}
