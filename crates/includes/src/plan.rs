//! Turns units into jobs: one pass of the preprocessor each, with its whole search path.

use std::hash::Hash;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::bytes::{self, absolute, digest};
use crate::command::{Compile, Kind, Language, Setting, Unit, compiler_name, scope_marker};
use crate::compiler::{self, Compiler, Pass, Place, Remembered, UNKNOWN_TARGET};
use crate::disk::Links;
use crate::lex::Dialect;
use crate::record::Search;

pub(crate) struct Job {
    pub unit: usize,
    pub compile: Arc<Compile>,
    pub setup: Arc<Setup>,
    pub route: Arc<Route>,
    /// Equal for jobs that read the same from the same tree.
    pub key: u128,
}

impl Job {
    pub(crate) fn dialect(&self) -> Dialect {
        self.setup.dialect.with(Dialect::STRICT_LAYOUT, self.compile.strict_layout)
    }

    /// Whether comments and layout may matter. An assembler has comments of its own, and a program
    /// that neither has a compiler's name nor answers like one may be something else.
    pub(crate) fn is_verbatim(&self) -> bool {
        let driver = &self.compile.driver;
        self.compile.verbatim
            || self.compile.unclear
            || matches!(driver.language, Language::Assembly | Language::PreprocessedAssembly)
            || self.setup.pass.blind
                && driver.program.last().and_then(|it| compiler_name(it)).is_none()
    }
}

/// A compiler's pass, shared by the jobs that use it.
pub(crate) struct Setup {
    pub pass: Pass,
    pub compiler: Arc<Compiler>,
    dialect: Dialect,
    pub digest: u128,
}

/// A search path of real folders, shared likewise.
pub(crate) struct Route {
    pub search: Search<Vec<u8>>,
    pub digest: u128,
}

pub(crate) struct Plan {
    /// In the order of their units.
    pub jobs: Vec<Job>,
    /// For each unit.
    pub targets: Vec<Vec<String>>,
    pub warnings: Vec<String>,
    /// Whether there is a new answer to remember.
    pub asked: bool,
}

impl Plan {
    pub(crate) fn new(units: &[Unit], links: &Links, remembered: &mut Remembered) -> Self {
        let mut drivers = IndexSet::<_, FxBuildHasher>::default();
        let driver_of = Vec::from_iter(units.iter().map(|it| drivers.insert_full(&it.0.driver).0));
        let drivers = Vec::from_iter(drivers);
        let (profiles, asked) = compiler::profiles(&drivers, remembered);
        let warnings = distinct(profiles.iter().filter_map(|profile| profile.warning.clone()));
        let setups: Vec<Vec<_>> = (profiles.into_iter().zip(drivers))
            .map(|(profile, driver)| {
                let compiler = Arc::new(profile.compiler(driver));
                let setup = |pass: Pass| {
                    let (dialect, compiler) = (pass.dialect(driver), compiler.clone());
                    Arc::new(Setup { dialect, digest: digest(&pass), pass, compiler })
                };
                profile.passes.into_iter().map(setup).collect()
            })
            .collect();
        let mut plan = Self { jobs: Vec::new(), targets: Vec::new(), warnings, asked };
        let mut routes = FxHashMap::default();
        for (unit, (Unit(compile), driver)) in units.iter().zip(driver_of).enumerate() {
            let folders: Vec<_> =
                compile.settings.iter().filter(|it| it.kind.is_folder()).collect();
            let shared = (folders, bytes::parent(bytes::of(&compile.source)), driver);
            let routes: &Vec<_> = routes.entry(shared).or_insert_with(|| {
                setups[driver]
                    .iter()
                    .map(|setup| Arc::new(Route::new(compile, &setup.pass, links)))
                    .collect()
            });
            for (setup, route) in setups[driver].iter().zip(routes) {
                let key = digest(&(compile, setup.digest, route.digest));
                let (compile, setup, route) = (compile.clone(), setup.clone(), route.clone());
                plan.jobs.push(Job { unit, compile, setup, route, key });
            }
            let code = setups[driver].iter().flat_map(|setup| setup.pass.code.iter().cloned());
            plan.targets.push(distinct(code));
        }
        plan
    }
}

/// Each item once, in order.
fn distinct<T: Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    Vec::from_iter(IndexSet::<T, FxBuildHasher>::from_iter(items))
}

impl Kind {
    fn is_folder(self) -> bool {
        !matches!(
            self,
            Self::Define | Self::Undefine | Self::Include | Self::Macros | Self::Precompiled
        )
    }
}

/// The unit's settings that apply to this pass.
pub(crate) fn settings<'a>(
    compile: &'a Compile,
    pass: &'a Pass,
) -> impl Iterator<Item = &'a Setting> + Clone {
    compile.settings.iter().filter(|setting| applies(setting, pass) == Some(true))
}

/// `None` if that is not known.
pub(crate) fn applies(setting: &Setting, pass: &Pass) -> Option<bool> {
    let Some(scope) = &setting.only else { return Some(true) };
    let Some(marker) = scope_marker(scope) else {
        return Some((scope == "device") == pass.target.is_some());
    };
    let is_answered = !pass.blind && pass.target.as_deref() != Some(UNKNOWN_TARGET);
    is_answered.then(|| pass.macros.contains_key(marker.as_bytes()))
}

impl Route {
    fn new(compile: &Compile, pass: &Pass, links: &Links) -> Self {
        let mut followed = Vec::new();
        let mut real = |folder: &[u8]| {
            let real = links.follow(bytes::of(&absolute(&compile.driver.directory, folder)));
            followed.extend(real.links);
            real.path
        };
        let mut expand = |places: &[Place]| {
            let folders = places.iter().flat_map(|place| folders_at(place, compile, pass));
            folders.map(|(folder, system)| (real(&folder), system)).collect::<Vec<_>>()
        };
        let (quoted, angled) = (expand(&pass.quoted), expand(&pass.angled));
        let data = expand(&[Place::Flags(Kind::DataFolder)]).into_iter().map(|it| it.0).collect();
        // A system folder keeps its place even if `-I` names it earlier.
        let is_system =
            |folder: &Vec<u8>| angled.iter().any(|(other, system)| *system && other == folder);
        let keep = |list: &[(Vec<u8>, bool)], all: bool| {
            let kept = list.iter().filter(|(folder, system)| all || *system || !is_system(folder));
            distinct(kept.map(|(folder, _)| folder.clone()))
        };
        let mut folders = keep(&quoted, pass.macros.contains_key(&b"__clang__"[..]));
        let first_angled = folders.len();
        folders.extend(keep(&angled, false));
        folders.extend(distinct(pass.absent.iter().map(|folder| real(folder))));
        let (directory, source_folder) =
            (real(b""), real(bytes::parent(bytes::of(&compile.source))));
        let links = distinct(followed.into_iter());
        let search = Search { folders, first_angled, data, directory, source_folder, links };
        Self { digest: digest(&search), search }
    }
}

/// The folders in one stretch of the search path, and whether they are system folders.
fn folders_at(place: &Place, compile: &Compile, pass: &Pass) -> Vec<(Vec<u8>, bool)> {
    match place {
        Place::Folder { path, system } => vec![(path.clone(), *system)],
        Place::Flags(kind) => {
            let system = matches!(kind, Kind::SystemFolder | Kind::AfterFolder);
            let named = settings(compile, pass).filter(|setting| setting.kind == *kind);
            named
                .map(|setting| (in_sysroot(&setting.value, &compile.driver.flags), system))
                .collect()
        }
    }
}

/// Replaces a leading `=` or `$SYSROOT`.
fn in_sysroot(folder: &[u8], flags: &[Vec<u8>]) -> Vec<u8> {
    let Some(rest) = folder.strip_prefix(b"=").or(folder.strip_prefix(b"$SYSROOT")) else {
        return folder.to_vec();
    };
    let value = |name: &str| {
        let at = flags.iter().rposition(|flag| flag.starts_with(name.as_bytes()))?;
        match &flags[at][name.len()..] {
            [] => flags.get(at + 1).map(Vec::as_slice),
            [b'=', joined @ ..] | joined => Some(joined),
        }
    };
    [value("-isysroot").or(value("--sysroot")).unwrap_or_default(), rest].concat()
}
