//! A scratch project that can be scanned, and asked about in relative paths.

use std::collections::BTreeSet;
use std::path::Path;

use rocsift_includes::{Options, Passes, Scan, Unit};
use rocsift_testkit::Scratch;

pub(crate) const ALL: Passes<'static> = &|_| true;

pub(crate) struct Project {
    pub dir: Scratch,
    pub options: Options,
}

impl Project {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let dir = Scratch::with(files);
        let mut options = Options::default();
        options.roots.push(dir.root().into());
        Self { dir, options }
    }

    pub(crate) fn pending(mut self, name: &str) -> Self {
        self.options.pending.insert(self.dir.path(name));
        self
    }

    pub(crate) fn units(&self, line: &str) -> Vec<Unit> {
        Unit::from_command(line.as_ref(), self.dir.root(), None)
    }

    pub(crate) fn scan(&self, line: &str) -> Scan {
        Scan::new(&self.units(line), &self.options)
    }

    /// The paths, relative where they can be, with spaces between.
    pub(crate) fn names(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
        let name =
            |path: &Path| path.strip_prefix(self.dir.root()).unwrap_or(path).display().to_string();
        paths.into_iter().map(|path| name(path.as_ref())).collect::<Vec<_>>().join(" ")
    }

    /// The files that the scan says the line's first unit reads.
    pub(crate) fn scanned(&self, line: &str) -> String {
        self.names(self.scan(line).files(0))
    }

    /// The project's files that the compiler says it reads.
    pub(crate) fn compiled(&self, line: &str) -> String {
        // Under a bare `-M`, GCC skips `_Pragma`.
        let rule = self.dir.sh(&format!("{line} -w -E -o /dev/null -MD -MF -"));
        let files =
            rule.split_whitespace().filter_map(|word| self.dir.path(word).canonicalize().ok());
        let files =
            files.filter(|file| self.options.roots.iter().any(|root| file.starts_with(root)));
        self.names(files.map(|file| file.into_os_string()).collect::<BTreeSet<_>>())
    }

    pub(crate) fn readers(&self, scan: &Scan, name: &str) -> Vec<usize> {
        let readers = scan.readers(&self.dir.path(name), ALL);
        assert_eq!(scan.has_readers(&self.dir.path(name)), !readers.is_empty(), "{name}");
        readers
    }

    pub(crate) fn possible(&self, scan: &Scan, name: &str) -> Vec<usize> {
        scan.possible_readers(&self.dir.path(name), ALL)
    }
}
