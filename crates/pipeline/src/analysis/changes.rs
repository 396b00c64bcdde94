//! Turns changed files, and the difference between two builds, into what the selector weighs.

use std::path::{Path, PathBuf};

use rocsift_baseline::Difference;
use rocsift_change::{ChangeKind, ChangedFile};
use rocsift_depgraph::{BuildGraph, Seed, SeedKind, is_c_family, is_translation_unit};
use rocsift_selector::{self as selector, Change, Standing, Widening};

use super::build_files::BuildFiles;
use super::diff::Diff;
use super::hidden::{self, Packaging};
use crate::disk;
use crate::project::Project;

/// Everything that differs from the base. The first seeds are the diff's files, in its order.
#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) seeds: Vec<Seed>,
    pub(crate) standings: Vec<Standing>,
    /// The positions of the diff's files that lie in a project of their own beside this one.
    in_other_projects: Vec<usize>,
    pub(crate) redefined: Vec<(String, String)>,
    pub(crate) widenings: Vec<Widening>,
    /// The targets that the base built, and that nothing asks for any more.
    pub(crate) unbuilt: Vec<String>,
    pub(crate) outdated_copies: Vec<OutdatedCopy>,
}

/// A file in the build tree that has a changed file's name, but not its text.
pub(crate) struct OutdatedCopy {
    pub(crate) path: PathBuf,
    pub(crate) original: PathBuf,
    /// Whether it is known to hold the base's text.
    pub(crate) is_proven: bool,
    /// Whether the CMake code is known to copy the original, and this is its only namesake.
    pub(crate) is_declared: bool,
}

impl Changes {
    pub(crate) fn new(project: &Project<'_>, diff: &Diff) -> Self {
        let mut changes = Self { widenings: diff.widenings.clone(), ..Self::default() };
        for file in &diff.files {
            let is_source = file.kind == ChangeKind::Modified && is_c_family(&file.path);
            let lines_matter = !project.config.keys.ignore_moved_lines;
            let old = is_source.then(|| diff.old_contents(file)).flatten();
            let mut seed = Seed::new(
                &file.path,
                old.map_or(SeedKind::Replaced, |old| SeedKind::Edited { old, lines_matter }),
            );
            seed.prose =
                project.config.rules.is_prose(&Change::relative(&project.root, &file.path))
                    || is_lit_test(diff, file);
            let path = Change::relative(&project.root, &file.path);
            seed.harmless =
                seed.prose || project.config.rules.is_harmless(&path) || is_pytest_file(&path);
            if other_project(&project.root, &file.path).is_some() {
                changes.in_other_projects.push(changes.seeds.len());
                seed.harmless = true;
            }
            changes.push(seed, Standing::Plain);
        }
        changes
    }

    /// Adds the other names of changed files. No capability reaches one that does not reach its file.
    pub(crate) fn add_aliases(&mut self, project: &Project<'_>, aliases: Vec<(PathBuf, &Path)>) {
        for (alias, file) in aliases {
            let mut seed = Seed::file(alias);
            seed.detail = Some(format!("a link leads from here to {}", project.show(file)));
            (seed.prose, seed.harmless) = (true, true);
            self.push(seed, Standing::Step);
        }
    }

    /// Marks the files that the configure step reads, and adds the copies that it made of others.
    pub(crate) fn add_configure_step(
        &mut self,
        project: &Project<'_>,
        graph: &BuildGraph,
        build_files: &BuildFiles,
        diff: &Diff,
    ) {
        let is_plain = |file: &&ChangedFile| !build_files.is_input(project, file);
        let plain: Vec<_> =
            diff.files.iter().filter(is_plain).map(|file| file.path.as_path()).collect();
        let with_fetched = plain.iter().any(|path| build_files.copies(path));
        let namesakes = hidden::namesakes(graph, &plain, with_fetched);
        let packaging = Packaging::of(&project.root);
        // A folder that this build configures is no other project.
        let seeds = &mut self.seeds;
        self.in_other_projects.retain(|&at| {
            let is_own = other_project(&project.root, &seeds[at].path)
                .is_some_and(|it| graph.configures(it));
            seeds[at].harmless = !is_own || seeds[at].prose;
            !is_own
        });

        for (position, file) in diff.files.iter().enumerate() {
            if !is_plain(&file) {
                self.standings[position] = Standing::ConfigureInput;
                continue;
            }
            let copies = file
                .path
                .file_name()
                .and_then(|name| namesakes.get(name))
                .map_or(&[][..], Vec::as_slice);
            let compiler = packaging.naming(&file.path).filter(|_| is_c_family(&file.path));
            if let Some(copy) = copies.first() {
                self.standings[position] = Standing::Copied(copy.clone());
            } else if let Some(script) = compiler {
                self.standings[position] = Standing::NamedIn(script.into());
            }
            // Where the build tree holds the sources, the namesake may be one of the user's files.
            let is_apart = !project.root.starts_with(graph.build_dir());
            let is_declared = is_apart && copies.len() == 1 && build_files.copies(&file.path);
            for copy in copies {
                self.add_copy(project, diff, file, copy, is_declared);
            }
        }
    }

    /// A namesake counts as changed with the file, whatever it holds: that may be an earlier edit.
    fn add_copy(
        &mut self,
        project: &Project<'_>,
        diff: &Diff,
        file: &ChangedFile,
        copy: &Path,
        is_declared: bool,
    ) {
        let text = disk::contents(copy);
        if text != disk::contents(&file.path) {
            let is_proven = text.is_some() && text == diff.old_contents(file);
            let (path, original) = (copy.to_owned(), file.path.clone());
            self.outdated_copies.push(OutdatedCopy { path, original, is_proven, is_declared });
        }
        let mut seed = Seed::file(copy);
        seed.detail = Some(format!("may be a copy of {}", project.show(&file.path)));
        self.push(seed, Standing::Configured);
    }

    pub(crate) fn add_difference(&mut self, graph: &BuildGraph, difference: Difference) {
        for step in difference.steps {
            let name = step.output.strip_prefix(graph.build_dir()).unwrap_or(&step.output);
            let (kind, standing) = match step.change {
                // A test may still name, or open, what is no longer built.
                _ if step.phony => {
                    (SeedKind::Step, Standing::Target(name.to_string_lossy().into_owned()))
                }
                rocsift_baseline::DifferenceKind::Removed => (SeedKind::Replaced, Standing::Step),
                _ => (SeedKind::Step, Standing::Step),
            };
            let mut seed = Seed::new(step.output, kind);
            seed.detail = Some(step.detail);
            self.push(seed, standing);
        }
        for output in graph.no_longer_wanted(&difference.dropped.needs) {
            self.unbuilt.extend(graph.target(output).map(|it| it.to_string_lossy().into_owned()));
            let mut seed = Seed::new(graph.path(output), SeedKind::Step);
            seed.detail = Some("a dependency on it is gone, so it is not built".into());
            self.push(seed, Standing::Dropped);
        }
        for copy in graph.no_longer_copied(&difference.dropped.copies) {
            let mut seed = Seed::file(copy);
            seed.detail = Some("no step copies it any more".into());
            self.push(seed, Standing::Step);
        }
        for file in difference.files {
            let mut seed = Seed::file(file.path);
            seed.detail = Some(file.detail);
            seed.prose = file.packaging;
            self.push(seed, if file.packaging { Standing::Step } else { Standing::Configured });
        }
        self.redefined =
            difference.tests.into_iter().map(|test| (test.name, test.detail)).collect();
    }

    pub(crate) fn files(&self) -> Vec<selector::ChangedFile> {
        let file = |(seed, standing): (&Seed, &Standing)| {
            let mut file = selector::ChangedFile::new(&seed.path);
            file.detail.clone_from(&seed.detail);
            file.standing = standing.clone();
            file
        };
        let mut files: Vec<_> = self.seeds.iter().zip(&self.standings).map(file).collect();
        self.in_other_projects.iter().for_each(|&at| files[at].in_other_project = true);
        files
    }

    fn push(&mut self, seed: Seed, standing: Standing) {
        self.seeds.push(seed);
        self.standings.push(standing);
    }
}

/// The outermost folder beside the project that holds `path` and has a build file of its own.
fn other_project<'p>(root: &Path, path: &'p Path) -> Option<&'p Path> {
    let names = ["CMakeLists.txt", "meson.build", "pyproject.toml", "setup.py", "Cargo.toml"];
    let folders =
        path.ancestors().skip(1).take_while(|it| !root.starts_with(it) && !it.starts_with(root));
    folders.filter(|folder| names.iter().any(|name| folder.join(name).exists())).last()
}

fn is_pytest_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("test_") && name.ends_with(".py") || name.ends_with("_test.py")
}

/// Whether a file that looks like a source, or like a generator's input, starts with `RUN:` lines.
fn is_lit_test(diff: &Diff, file: &ChangedFile) -> bool {
    let text = disk::start(&file.path).or_else(|| diff.old_contents(file)).unwrap_or_default();
    let start = String::from_utf8_lossy(&text);
    let has_run_line =
        start.lines().any(|line| line.trim_start_matches(['/', '#', ';', ' ']).starts_with("RUN:"));
    has_run_line && (is_translation_unit(&file.path) || !is_c_family(&file.path))
}
