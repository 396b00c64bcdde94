//! What a configure step decided, in a form that can be stored and compared.

pub(crate) mod compare;
mod definitions;
mod detail;
mod files;
mod place;
mod reach;
mod steps;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rocsift_change::{Repository, State};
use rocsift_ninja::Manifest;
use rocsift_syntax::secret;
use serde::{Deserialize, Serialize};

pub(crate) use self::place::Place;
use self::written::Survey;
use crate::cache::Cache;
use crate::declarations::Declarations;
use crate::error::{At, Error};
use crate::{BuildTree, Project, configure_inputs, disk};

/// The version of the stored form.
pub(crate) const SCHEMA: u32 = 1;
const MOST_STAMPED_COMMITS: usize = 200;

/// The steps, configure-time files and test definitions of one build tree.
#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    schema: u32,
    commit: Option<String>,
    /// A file that differed from `commit`.
    edited: Option<String>,
    settings: BTreeMap<String, Setting>,
    place: Place,
    steps: steps::Steps,
    pub(crate) files: files::Files,
    #[serde(default)]
    empty_folders: BTreeSet<String>,
    tests: definitions::Definitions,
    /// The first release stored values as they were.
    #[serde(default, rename = "concealed")]
    is_concealed: bool,
}

/// A part of the configuration.
#[derive(Debug, Serialize, Deserialize)]
struct Setting {
    value: String,
    /// Known to be the user's choice, so a change to the project cannot explain another value.
    given: bool,
}

impl Snapshot {
    /// Records a build tree as it is, whether it has been built and tested or not.
    pub fn capture(
        tree: &BuildTree,
        manifest: &Manifest,
        project: &Project,
    ) -> Result<Self, Error> {
        let repository = Repository::discover(&project.repository)?;
        let place = place_of(tree, project, &repository)?;
        Self::capture_at(place, &repository, tree, manifest, project, &[])
    }

    /// `outside` are the stand-ins for the user's own folders that a scratch tree writes to.
    pub(crate) fn capture_at(
        place: Place,
        repository: &Repository,
        tree: &BuildTree,
        manifest: &Manifest,
        project: &Project,
        outside: &[PathBuf],
    ) -> Result<Self, Error> {
        let cache = Cache::read(tree.dir())?;
        let config = tree.configuration(project.config.as_deref())?;
        let inputs = configure_inputs(manifest);
        let declarations = Declarations::read(&inputs, &cache);
        let status = repository.status(tree.dir())?;
        // An untracked log or report does not make the build another one.
        let edited = status.iter().find(|entry| {
            entry.state == State::Edited
                || entry.state == State::Untracked && manifest.node(&entry.path).is_some()
        });
        let found =
            Survey { place: &place, manifest, declarations: &declarations, status: &status }
                .run(&repository.files()?, outside);
        let files = files::Files::capture(&found, &place);
        Ok(Self {
            schema: SCHEMA,
            commit: project.commit.clone(),
            edited: edited.filter(|_| !place.is_scratch()).map(|entry| place.name(&entry.path)),
            settings: settings(&cache, config, &declarations, &place),
            steps: steps::Steps::capture(manifest, &place)?,
            tests: definitions::Definitions::capture(&found, manifest, config, &place)?,
            files,
            empty_folders: found.empty_folders.iter().map(|path| place.name(path)).collect(),
            place,
            is_concealed: false,
        }
        .concealed())
    }

    /// With a hash in place of all that may be a secret, since snapshots and reasons get uploaded.
    fn concealed(mut self) -> Self {
        if !std::mem::replace(&mut self.is_concealed, true) {
            // The others are our own words, such as "the generator".
            for (_, setting) in self.settings.iter_mut().filter(|(name, _)| !name.contains(' ')) {
                setting.value = secret::conceal(&setting.value).into_owned();
            }
            self.steps.conceal();
            self.files.conceal();
            self.tests.conceal();
        }
        self
    }

    /// The names of its files that were written after `time`. Its tree must still exist.
    pub(crate) fn written_after(&self, time: SystemTime) -> BTreeSet<String> {
        let names = self.files.names();
        names
            .filter(|name| rocsift_sys::last_change(&self.place.path(name)) > Some(time))
            .cloned()
            .collect()
    }

    /// Stores the snapshot. `path` holds either all of it or what it held before.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        disk::write_packed(path, self).at(path)
    }

    /// Reads what [`Self::write`] stored.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::decode(&rocsift_sys::read(path).at(path)?, &path.display().to_string())
    }

    /// Decodes the bytes that [`Self::write`] stored.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::decode(bytes, "the data")
    }

    fn decode(bytes: &[u8], name: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            schema: u32,
        }
        let bad = |why: String| Error::Snapshot { name: name.to_owned(), why };
        let json = disk::unpack(bytes).map_err(|error| bad(error.to_string()))?;
        let Header { schema } =
            serde_json::from_slice(&json).map_err(|error| bad(error.to_string()))?;
        if schema != SCHEMA {
            return Err(bad(format!(
                "it has format {schema}, and this release reads format {SCHEMA}"
            )));
        }
        let snapshot: Self =
            serde_json::from_slice(&json).map_err(|error| bad(error.to_string()))?;
        if !snapshot.is_sound() {
            return Err(bad("its steps refer to entries that it lacks, or to too many".into()));
        }
        Ok(snapshot.concealed())
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.steps.is_sound()
    }

    /// The commit that was checked out.
    pub fn commit(&self) -> Option<&str> {
        self.commit.as_deref()
    }

    /// Why this snapshot cannot stand for `commit`, a full id, in `today`'s configuration.
    pub fn mismatch(&self, commit: &str, today: &Self) -> Option<String> {
        let short = |id: &str| id.chars().take(12).collect::<String>();
        match (self.commit(), &self.edited) {
            (None, _) => Some("the snapshot was made before any commit".into()),
            (Some(own), _) if own != commit => Some(format!(
                "the snapshot is of commit {}, and the base is {}",
                short(own),
                short(commit)
            )),
            (_, Some(file)) => Some(format!(
                "the snapshot was made with uncommitted changes to {}",
                file.trim_start_matches("{source}/")
            )),
            _ => self.other_setting(today),
        }
    }

    fn other_setting(&self, today: &Self) -> Option<String> {
        let names: BTreeSet<&String> = self.settings.keys().chain(today.settings.keys()).collect();
        names.into_iter().find_map(|name| {
            let sides = [self.settings.get(name), today.settings.get(name)];
            let [then, now] = sides.map(|setting| setting.map_or("", |setting| &setting.value));
            let differs = then != now && sides.iter().flatten().any(|setting| setting.given);
            let [then, now] = [then, now].map(secret::without_hashes);
            differs.then(|| format!("the snapshot has another configuration: {name} is `{then}` there and `{now}` here"))
        })
    }
}

/// The user's own build tree and repository.
pub(crate) fn place_of(
    tree: &BuildTree,
    project: &Project,
    repository: &Repository,
) -> Result<Place, Error> {
    // A stamp names the commit of the last configure step, which HEAD may since have left.
    let recent = repository.checkouts_since(SystemTime::UNIX_EPOCH).commits;
    let commits = recent.into_iter().take(MOST_STAMPED_COMMITS).chain(project.commit.clone());
    let commits = BTreeSet::from_iter(commits).into_iter().collect();
    Ok(Place::new(tree.dir(), repository.root(), &Cache::read(tree.dir())?, commits))
}

fn settings(
    cache: &Cache,
    config: Option<&str>,
    declarations: &Declarations,
    place: &Place,
) -> BTreeMap<String, Setting> {
    const HARMLESS: [&str; 2] = ["CMAKE_MAKE_PROGRAM", "CMAKE_EXPORT_COMPILE_COMMANDS"];
    let options = cache.options().filter(|(name, _)| !HARMLESS.contains(name));
    let options = options.map(|(name, entry)| {
        let given = declarations.is_given(name, entry);
        (name, Setting { value: place.portable(&entry.value), given })
    });
    let tools = [
        ("CMake's version", cache.version()),
        ("the generator", cache.get("CMAKE_GENERATOR").unwrap_or_default().to_owned()),
        ("the configuration", config.unwrap_or_default().to_owned()),
    ];
    let tools = tools.map(|(name, value)| (name, Setting { value, given: true }));
    options.chain(tools).map(|(name, setting)| (name.to_owned(), setting)).collect()
}
