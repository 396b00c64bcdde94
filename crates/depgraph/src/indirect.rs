//! The steps that may reach a changed file through a string, a script, or a source that they take
//! as data.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use petgraph::graph::NodeIndex;

use crate::kinds::is_script;
use crate::mentions::{self, Context, Strings};
use crate::trace::{Entry, SeedKind, Trace, Via};

/// Changed files and files that include one, each with the position of its seed.
struct Touched<'t> {
    paths: Vec<&'t Path>,
    seeds: Vec<usize>,
}

impl Trace<'_> {
    pub(crate) fn indirect_entries(&self) -> Vec<Entry> {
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
        taken.chain(self.through_strings(&touched)).chain(self.through_scripts(&touched)).collect()
    }

    fn through_strings(&self, Touched { paths, seeds }: &Touched<'_>) -> Vec<Entry> {
        let graph = self.graph;
        let strings = Strings::of(graph.scan.all_files().collect(), graph.cache_dir.as_deref());
        let mut found = mentions::find(paths, &strings.candidates(paths), Context::String);
        found.extend(graph.fragments(paths));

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

    fn through_scripts(&self, Touched { paths, seeds }: &Touched<'_>) -> Vec<Entry> {
        const WHY: &str = "may be opened by";
        let graph = self.graph;
        let scripts = graph.wiring.by_path.keys().map(Path::new).filter(|path| is_script(path));
        let mut found = mentions::find(paths, &scripts.collect::<Vec<_>>(), Context::Anywhere);
        found.extend(mentions::find(paths, &graph.unscanned_texts(), Context::Directive));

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
