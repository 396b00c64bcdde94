//! Joins the bundles of shards and lanes into one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rocsift_sys::SharedFolder;

use crate::coverage::{self, commonest};
use crate::ledger::Ledger;
use crate::stored::{self, Runs};
use crate::{Bundle, Error, Report, Run, files, logs, text, write};

/// How to merge. The default asks for no lane in particular.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Merge {
    /// Lanes that must be there. Nothing else can tell that all of a lane's bundles are missing.
    pub expected: Vec<String>,
    /// Lanes whose failures and missing shards are shown but leave the verdict green, besides
    /// those whose runs all have the field `blocking=false`.
    pub non_blocking: Vec<String>,
}

impl Merge {
    /// Merges `inputs` into `out`. An input is a bundle, merged or not, or a folder of bundles.
    ///
    /// A missing, unfinished, duplicated or foreign shard makes the verdict red. It is an error
    /// only if a bundle is damaged, or there is none at all.
    pub fn write(&self, inputs: &[PathBuf], out: &Path) -> Result<Report, Error> {
        let (mut bundles, mut unfinished, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        let mut folders = BTreeSet::new();
        for dir in inputs.iter().flat_map(|input| bundle_folders(input, out)) {
            if !stored::is_bundle(&dir) {
                unfinished.push(dir.display().to_string());
                continue;
            }
            let mut found = stored::read_runs(&dir)?;
            let folder = log_folder(&found.runs, &mut folders);
            found.runs.to_mut().iter_mut().for_each(|bundle| move_logs(bundle, &folder));
            bundles.append(found.runs.to_mut());
            unfinished.append(found.unfinished.to_mut());
            sources.push((dir, folder));
        }
        if bundles.is_empty() {
            let path = inputs.first().map_or(out, PathBuf::as_path);
            let cure = "no bundle to merge; give the --out folders of finished runs";
            return Err(Error::bundle(path, cure));
        }
        bundles.sort_by_cached_key(|it| (it.run.lane(), it.run.shard.map(|shard| shard.index)));

        prepare(out, sources.iter().map(|(dir, _)| dir))?;
        let runs = Runs { runs: (&bundles).into(), unfinished: (&unfinished).into() };
        stored::write(out, stored::RUNS, runs)?;
        sources.iter().try_for_each(|(dir, folder)| copy_logs(dir, out, folder))?;
        let run = common_facts(&bundles);
        let ledger = Ledger::of_merge(&run, &bundles, &|lane| self.blocks(lane));
        write::write(out, &ledger, self.problems(&ledger, &unfinished))
    }

    fn blocks(&self, lane: &str) -> bool {
        !self.non_blocking.iter().any(|name| name == lane)
    }

    fn problems(&self, ledger: &Ledger, unfinished: &[String]) -> Vec<(String, bool)> {
        let mut problems = coverage::problems(ledger);
        for name in &self.expected {
            if !ledger.lanes.iter().any(|lane| lane.name == *name) {
                problems.push((format!("the lane {name} is missing"), self.blocks(name)));
            }
        }
        let lost =
            |dir| format!("{dir} has no {}: its run is missing or was killed", stored::MANIFEST);
        problems.extend(unfinished.iter().map(|dir| (lost(dir), true)));
        problems
    }
}

/// `input` itself, or its subfolders if it is a folder of bundles, as CI systems download them.
fn bundle_folders(input: &Path, out: &Path) -> Vec<PathBuf> {
    let out = out.canonicalize().ok();
    let entries = fs::read_dir(input).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut folders: Vec<_> = folders.map(|entry| entry.path()).collect();
    folders.retain(|folder| folder.canonicalize().ok() != out);
    folders.sort();
    let holds_bundles = !stored::is_bundle(input) && folders.iter().any(|it| stored::is_bundle(it));
    if holds_bundles { folders } else { vec![input.to_owned()] }
}

/// A place under `logs/` that no other input has.
fn log_folder(runs: &[Bundle], taken: &mut BTreeSet<String>) -> PathBuf {
    let wanted = match runs {
        [only] => text::slug(&only.run.label().replace('/', "-of-").replace(' ', "-")),
        _ => "merged".to_owned(),
    };
    let mut name = wanted.clone();
    let mut copy = 1;
    while name.is_empty() || !taken.insert(name.clone()) {
        copy += 1;
        name = format!("{wanted}.{copy}");
    }
    Path::new(logs::FOLDER).join(name)
}

/// Points the results at where their logs will be. A path that leaves `logs/` spoils the run.
fn move_logs(bundle: &mut Bundle, folder: &Path) {
    let mut stray = None;
    let attempts = bundle.results.iter_mut().flat_map(|result| {
        result.cases.iter_mut().flat_map(|case| &mut case.attempts).chain(&mut result.attempts)
    });
    for attempt in attempts {
        let Some(log) = attempt.log.take() else { continue };
        match log.strip_prefix(logs::FOLDER) {
            Ok(inner) if logs::is_log(&log) => attempt.log = Some(folder.join(inner)),
            _ => stray = Some(log),
        }
    }
    let error = |log: PathBuf| format!("it names a log outside its logs folder: {}", log.display());
    bundle.run.errors.extend(stray.map(error));
}

/// Leaves `out` without reports or logs. Only what an earlier merge wrote is ever removed.
fn prepare<'a>(out: &Path, sources: impl Iterator<Item = &'a PathBuf>) -> Result<(), Error> {
    fs::create_dir_all(out).map_err(Error::writing(out))?;
    let real = out.canonicalize().map_err(Error::writing(out))?;
    let logs = real.join(logs::FOLDER);
    for source in sources {
        let source = source.canonicalize().map_err(Error::reading(source))?;
        if source == real
            || source.starts_with(&logs)
            || real.starts_with(source.join(logs::FOLDER))
        {
            return Err(Error::bundle(out, "overlaps a bundle to merge; choose another --out"));
        }
    }
    crate::claim(out)?;
    if !stored::is_merge(out) && stored::is_bundle(out) {
        return Err(Error::bundle(out, "holds another run's results; choose another --out"));
    }
    files::remove(out, &[stored::MANIFEST])?;
    files::remove(out, &[logs::FOLDER])?;
    crate::clear(out)
}

/// Copies the logs of the bundle in `dir` to `folder` in the bundle `out`.
fn copy_logs(dir: &Path, out: &Path, folder: &Path) -> Result<(), Error> {
    for log in files::list(dir, logs::FOLDER)? {
        let mut from = files::open(dir, &log).map_err(Error::reading(&dir.join(&log)))?;
        let name = folder.join(log.strip_prefix(logs::FOLDER).unwrap_or(&log));
        let written = SharedFolder::new(out).write(&name, |to| io::copy(&mut from, to).map(drop));
        written.map_err(Error::writing(&out.join(name)))?;
    }
    Ok(())
}

/// The facts that hold for the merge as a whole.
fn common_facts(bundles: &[Bundle]) -> Run {
    let runs = || bundles.iter().map(|bundle| &bundle.run);
    let most = |fact: fn(&Run) -> Option<&String>| commonest(runs().filter_map(fact)).cloned();
    let shared = |map: fn(&Run) -> &BTreeMap<String, String>| {
        let mut shared = runs().next().map(map).cloned().unwrap_or_default();
        shared.retain(|key, value| runs().all(|run| map(run).get(key) == Some(value)));
        shared
    };
    let started = runs().map(|run| run.started).fold(f64::INFINITY, f64::min);
    let ended = runs().map(|run| run.started + run.seconds).fold(started, f64::max);
    let latest =
        runs().filter(|run| run.ci.is_some()).max_by(|a, b| a.started.total_cmp(&b.started));
    let architectures: BTreeSet<_> = runs().flat_map(|run| run.architectures.clone()).collect();
    Run {
        project: most(|run| Some(&run.project)).unwrap_or_default(),
        commit: most(|run| run.commit.as_ref()),
        base: most(|run| run.base.as_ref()),
        started,
        seconds: ended - started,
        architectures: architectures.into_iter().collect(),
        shadow: runs().any(|run| run.shadow),
        versions: shared(|run| &run.versions),
        ci: latest.and_then(|run| run.ci.clone()),
        fields: shared(|run| &run.fields),
        ..Run::default()
    }
}
