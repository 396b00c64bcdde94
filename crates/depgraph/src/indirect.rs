//! The steps that may reach a changed file through a string, a script, or a source that they take
//! as data.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use petgraph::graph::NodeIndex;
use rocsift_imports::Resolver;
use rustc_hash::FxHashMap;

use crate::kinds::{has_extension, is_c_family, is_document, is_script};
use crate::mentions::{self, Context};
use crate::trace::{Entry, SeedKind, Trace, Via};
use crate::{cmake_modules, templates};

/// Changed files and files that include one, each with the position of its seed.
struct Touched<'t> {
    paths: Vec<&'t Path>,
    seeds: Vec<usize>,
}

impl Trace<'_> {
    pub(crate) fn indirect_entries(&self, project_files: &[PathBuf]) -> Vec<Entry> {
        let files = self.seeds.iter().enumerate().filter(|(_, seed)| seed.kind != SeedKind::Step);
        let files = files.map(|(index, seed)| (seed.path.as_path(), index));
        let includers = borrowed(self.uncompiled_includers());
        let (paths, seeds) = files.chain(includers.clone()).unzip();
        let touched = Touched { paths, seeds };
        if touched.paths.is_empty() {
            return Vec::new();
        }
        let taken = includers.flat_map(|(path, seed)| {
            guesses(seed, self.readers(path).map(|(step, _)| step), "is included by", path)
        });
        taken
            .chain(self.through_strings(&touched, project_files))
            .chain(self.through_scripts(&touched, project_files))
            .collect()
    }

    fn through_strings(
        &self,
        Touched { paths, seeds }: &Touched<'_>,
        project_files: &[PathBuf],
    ) -> Vec<Entry> {
        let graph = self.graph;
        let strings = graph.strings();
        let mut found = mentions::find(paths, &strings.candidates(paths), Context::String);
        found.extend(graph.fragments(paths));
        found.extend(self.through_named_files(paths, project_files));

        let touched = paths.iter().copied().zip(seeds.iter().copied());
        let (paths, seeds): (Vec<_>, Vec<_>) =
            touched.chain(borrowed(self.compiled_includers())).unzip();
        found.extend(strings.including(&paths));

        let entries = by_seed(found, &seeds).into_iter().flat_map(|(seed, source)| {
            let units = graph.scan.readers(source, &|_| true).into_iter();
            let steps = units.map(|unit| graph.unit_steps[unit]);
            guesses(seed, steps, "may be opened through a string in", source)
        });
        entries.collect()
    }

    /// Pairs of a source that names a script or settings which lead to one of `files`, and that
    /// file's position.
    fn through_named_files(
        &self,
        files: &[&Path],
        project_files: &[PathBuf],
    ) -> Vec<(&Path, usize)> {
        if files.iter().all(|file| is_c_family(file) || is_document(file)) {
            return Vec::new();
        }
        let leads_on = |path: &Path| has_extension(path, &["py", "sh", "yaml", "yml", "json"]);
        let mut naming: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (source, word) in self.graph.strings().words() {
            if leads_on(word.as_ref()) {
                naming.entry(word).or_default().push(source);
            }
        }
        let sources_of = |path: &Path| naming.get(path.file_name()?);
        let named =
            project_files.iter().map(PathBuf::as_path).filter(|it| sources_of(it).is_some());
        let (scripts, settings): (Vec<_>, Vec<_>) = named.partition(|path| is_script(path));

        let mut found = templates::including(files, &settings);
        let mut resolver = Resolver::new(Vec::new(), &[], &[]);
        for script in scripts {
            let reached = resolver.reach(&[script.into()]);
            let positions = (0..files.len()).filter(|&at| reached.paths.contains(files[at]));
            found.extend(positions.map(|at| (script, at)));
        }
        let to_sources =
            |(named, at)| sources_of(named).into_iter().flatten().map(move |&it| (it, at));
        found.into_iter().flat_map(to_sources).collect()
    }

    fn through_scripts(
        &self,
        Touched { paths, seeds }: &Touched<'_>,
        project_files: &[PathBuf],
    ) -> Vec<Entry> {
        const WHY: &str = "may be opened by";
        let graph = self.graph;
        let scripts = graph.wiring.by_path.keys().map(Path::new).filter(|path| is_script(path));
        let scripts: Vec<_> = scripts.collect();
        let mut found = mentions::find(paths, &scripts, Context::Anywhere);
        found.extend(cmake_modules::including(paths, &scripts, project_files));
        found.extend(templates::including(paths, &graph.unscanned_texts()));

        let mut entries = Vec::new();
        for (seed, script) in by_seed(found, seeds) {
            entries.extend(guesses(seed, self.readers(script).map(|(step, _)| step), WHY, script));
        }
        for script in &graph.scripts {
            let matched = paths.iter().zip(seeds);
            let matched =
                matched.filter(|(path, _)| script.reached.matches(path, !graph.compiles(path)));
            for &seed in matched.map(|(_, seed)| seed).collect::<BTreeSet<_>>() {
                entries.extend(guesses(seed, script.steps.iter().copied(), WHY, &script.path));
            }
        }
        entries
    }
}

/// Each text once for a seed, however many of the seed's includers it names.
fn by_seed<'t>(found: Vec<(&'t Path, usize)>, seeds: &[usize]) -> BTreeSet<(usize, &'t Path)> {
    found.into_iter().map(|(text, at)| (seeds[at], text)).collect()
}

fn borrowed(includers: &[(PathBuf, usize)]) -> impl Iterator<Item = (&Path, usize)> + Clone {
    includers.iter().map(|(path, seed)| (path.as_path(), *seed))
}

fn guesses(
    seed: usize,
    steps: impl Iterator<Item = NodeIndex>,
    why: &'static str,
    through: &Path,
) -> impl Iterator<Item = Entry> {
    let via = Via::Guess(why, Some(through.into()));
    steps.map(move |step| Entry { seed, step, via: via.clone() })
}
