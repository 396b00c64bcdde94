//! The files that pytest would collect.
//!
//! Listing too many is harmless: pytest has the last word, and one that it leaves out is skipped.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use rocsift_inventory::absolute;

use super::config::Config;
use super::ini;
use crate::{Error, Tree};

const NORECURSEDIRS: &str = "*.egg .* _darcs build CVS dist node_modules venv {arch}";

#[derive(Debug)]
pub(super) struct TestFile {
    pub path: PathBuf,
    /// As in its cases' node ids.
    pub name: String,
    /// Whether its `>>>` examples are tests.
    pub has_doctests: bool,
}

pub(super) fn find(config: &Config, tree: &Tree) -> Result<Vec<TestFile>, Error> {
    let mut finder = Finder::new(config);
    for start in starts(config, tree) {
        if start.is_file() {
            finder.add_named(&start);
        } else if start.is_dir() {
            let suffixes: Vec<_> = start.ancestors().skip(1).flat_map(custom_suffixes).collect();
            finder.walk(&start, &start, &suffixes, &mut Vec::new())?;
        }
        // Tests that the build has yet to generate.
        for output in tree.outputs.iter().filter(|output| output.starts_with(&start)) {
            let mut folders = output.ancestors().skip(1).take_while(|folder| *folder != start);
            if finder.is_module(output) && folders.all(|folder| finder.enters(folder)) {
                finder.add(output, &start, false);
            }
        }
    }
    Ok(finder.files)
}

/// The deleted files that pytest would collect if they were there.
pub(super) fn retired(config: &Config, tree: &Tree) -> Vec<PathBuf> {
    let (finder, starts) = (Finder::new(config), starts(config, tree));
    let was_test =
        |file: &&PathBuf| finder.is_module(file) && starts.iter().any(|it| file.starts_with(it));
    tree.deleted.iter().filter(was_test).cloned().collect()
}

/// The paths in the arguments, or else `testpaths`, or else the suite's folder.
fn starts(config: &Config, tree: &Tree) -> Vec<PathBuf> {
    let locate = |argument: &str| {
        let module = argument.split("::").next().unwrap_or(argument).replace('.', "/");
        let roots = super::uses::search_path(config, tree, &[]).into_iter();
        let mut places =
            roots.flat_map(|root| [root.join(&module), root.join(format!("{module}.py"))]);
        let package = places.find(|place| config.has("--pyargs") && place.exists());
        package.unwrap_or_else(|| config.path_of(argument))
    };
    let given = config.arguments.iter().filter(|it| it.is_path() || it.is_ambiguous);
    let mut starts: Vec<_> = given.map(|argument| locate(&argument.value)).collect();
    if !config.arguments.iter().any(|argument| argument.is_path()) {
        let mut defaults = Vec::new();
        for pattern in
            config.setting("testpaths", "").iter().filter(|_| config.dir == config.rootdir)
        {
            match config.has("--pyargs") {
                true => defaults.push(locate(pattern)),
                false => {
                    expand(&config.dir, &pattern.split('/').collect::<Vec<_>>(), &mut defaults)
                }
            }
        }
        starts.extend(if defaults.is_empty() { vec![config.dir.clone()] } else { defaults });
    }
    starts
}

/// As Python's recursive `glob`.
fn expand(base: &Path, pattern: &[&str], found: &mut Vec<PathBuf>) {
    let Some((&part, rest)) = pattern.split_first() else {
        return found.extend(base.exists().then(|| base.to_owned()));
    };
    if !part.contains(['*', '?', '[']) {
        return expand(&absolute(base, part), rest, found);
    }
    if part == "**" {
        expand(base, rest, found);
    }
    let patterns = Patterns::new([part]);
    for path in entries(base).unwrap_or_default().iter().filter(|path| !is_hidden(path)) {
        if part == "**" && !path.is_symlink() {
            expand(path, pattern, found);
        } else if patterns.matches(path) {
            expand(path, rest, found);
        }
    }
}

struct Finder<'a> {
    config: &'a Config,
    python_files: Patterns,
    doctest_files: Patterns,
    norecursedirs: Patterns,
    ignored: Vec<PathBuf>,
    ignored_globs: Patterns,
    seen: HashSet<PathBuf>,
    files: Vec<TestFile>,
}

impl<'a> Finder<'a> {
    fn new(config: &'a Config) -> Self {
        let ignored = |option| config.values(option).map(|path| absolute(&config.dir, path));
        let doctest_default = (!config.has("--doctest-glob")).then_some("test*.txt");
        Self {
            config,
            python_files: Patterns::new(config.setting("python_files", "test_*.py *_test.py")),
            doctest_files: Patterns::new(config.values("--doctest-glob").chain(doctest_default)),
            norecursedirs: Patterns::new(config.setting("norecursedirs", NORECURSEDIRS)),
            ignored: ignored("--ignore").collect(),
            ignored_globs: Patterns::new(
                ignored("--ignore-glob").map(|it| it.display().to_string()),
            ),
            seen: HashSet::new(),
            files: Vec::new(),
        }
    }

    fn walk(
        &mut self,
        start: &Path,
        folder: &Path,
        suffixes: &[String],
        above: &mut Vec<PathBuf>,
    ) -> Result<(), Error> {
        let real = folder.canonicalize().map_err(Error::io(folder))?;
        if above.contains(&real) {
            return Ok(());
        }
        let paths = match entries(folder) {
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => Vec::new(),
            paths => paths.map_err(Error::io(folder))?,
        };
        above.push(real);
        let suffixes = [suffixes, &custom_suffixes(folder)].concat();
        for path in paths {
            if path.is_dir() {
                if self.enters(&path) {
                    self.walk(start, &path, &suffixes, above)?;
                }
            } else if !self.is_ignored(&path) {
                let name = path.to_string_lossy();
                let has_doctests = self.has_doctests(&path);
                let is_custom = suffixes.iter().any(|suffix| name.ends_with(suffix));
                if (has_doctests || is_custom || self.is_module(&path)) && path.is_file() {
                    self.add(&path, start, has_doctests);
                }
            }
        }
        above.pop();
        Ok(())
    }

    fn enters(&self, folder: &Path) -> bool {
        let is_environment =
            ["pyvenv.cfg", "conda-meta/history"].map(|it| folder.join(it).exists());
        !(self.is_ignored(folder)
            || self.norecursedirs.matches(folder)
            || folder.ends_with("__pycache__")
            || is_environment.contains(&true))
    }

    fn is_ignored(&self, path: &Path) -> bool {
        self.ignored.iter().any(|ignored| ignored == path) || self.ignored_globs.matches(path)
    }

    fn is_module(&self, path: &Path) -> bool {
        is_python(path) && self.python_files.matches(path) && !self.is_ignored(path)
    }

    fn has_doctests(&self, path: &Path) -> bool {
        if is_python(path) {
            let is_program = path.ends_with("setup.py") || path.ends_with("__main__.py");
            return self.config.has("--doctest-modules") && !is_program;
        }
        self.doctest_files.matches(path) && ini::read(path).is_some_and(|it| it.contains(">>>"))
    }

    /// A file that is named is collected whatever it is called.
    fn add_named(&mut self, path: &Path) {
        self.add(path, path, !is_python(path) || self.has_doctests(path));
    }

    fn add(&mut self, path: &Path, start: &Path, has_doctests: bool) {
        if self.seen.insert(path.to_owned()) {
            let outside = path.strip_prefix(start).ok().filter(|_| path != start);
            let name = path.strip_prefix(&self.config.rootdir).ok().or(outside).unwrap_or(path);
            let name = name.to_string_lossy().into_owned();
            self.files.push(TestFile { path: path.to_owned(), name, has_doctests });
        }
    }
}

/// The suffixes that a folder's `conftest.py` quotes, if it collects files of its own kind.
fn custom_suffixes(folder: &Path) -> Vec<String> {
    let text = ini::read(&folder.join("conftest.py")).unwrap_or_default();
    let Some((_, hook)) = text.split_once("def pytest_collect_file") else { return Vec::new() };
    let is_body = |line: &&str| line.is_empty() || line.starts_with([' ', '\t', '(', ')']);
    let quoted = hook.lines().take_while(is_body).flat_map(|line| line.split(['"', '\'']));
    let is_suffix = |word: &&str| {
        word.strip_prefix('.')
            .is_some_and(|it| !it.is_empty() && it.chars().all(char::is_alphanumeric))
    };
    quoted.filter(is_suffix).map(str::to_owned).collect()
}

/// Patterns as pytest matches them: against the name, or the whole path if they have a `/`.
struct Patterns(Vec<(GlobMatcher, bool)>);

impl Patterns {
    fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let compiled = patterns.into_iter().filter_map(|pattern| {
            let pattern = pattern.as_ref();
            let is_path = pattern.contains('/');
            let start = if is_path && !pattern.starts_with('/') { "*/" } else { "" };
            let plain = pattern.replace('{', "[{]").replace('}', "[}]").replace("**", "*");
            let glob = GlobBuilder::new(&format!("{start}{plain}")).backslash_escape(false).build();
            Some((glob.ok()?.compile_matcher(), is_path))
        });
        Self(compiled.collect())
    }

    fn matches(&self, path: &Path) -> bool {
        let name = Path::new(path.file_name().unwrap_or_default());
        self.0.iter().any(|(glob, is_path)| glob.is_match(if *is_path { path } else { name }))
    }
}

pub(super) fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub(super) fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
