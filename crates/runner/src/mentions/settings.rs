//! Finds the files that a list or a file of settings names. What its reader does with them is not
//! known, so each is a guess.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rocsift_inventory::{Use, absolute};

use super::files::{Entry, maybe};
use super::{MAX_DEPTH, Mentions, Scope, shell, text};

/// Larger files are data, and name nothing.
const MAX_SETTINGS: u64 = 4 << 20;

impl Mentions<'_> {
    pub(super) fn settings(&mut self, scope: &mut Scope, file: &Path) {
        if let Some(known) = self.settings.get(file) {
            return scope.uses.push(Use::Group(*known));
        }
        if scope.depth >= MAX_DEPTH {
            return scope.uses.push(maybe(Use::Path(self.files.tree.project.clone())));
        }
        let Ok(settings) = text::read(file, MAX_SETTINGS) else { return };
        let group = self.inventory.add_group(file.display().to_string(), Vec::new());
        self.settings.insert(file.to_owned(), group);
        scope.uses.push(Use::Group(group));

        let mut inner = Scope::new(file.parent().unwrap_or(file));
        inner.depth = scope.depth + 1;
        let lines = settings.lines().filter(|line| !line.trim_start().starts_with('#'));
        let mut named = self.named_beside(file, lines.clone());
        if self.files.is_generated(file) {
            named.extend(self.named_in_full(lines));
        }
        named.into_iter().for_each(|path| self.path(&mut inner, path));
        self.inventory.group_mut(group).uses = inner.finish().into_iter().map(maybe).collect();
    }

    /// The files whose paths, from the file's folder or the project's, stand in its lines.
    fn named_beside<'l>(
        &mut self,
        file: &Path,
        lines: impl Iterator<Item = &'l str>,
    ) -> Vec<PathBuf> {
        let is_in_path = |c: char| c.is_alphanumeric() || "/._-+".contains(c);
        let has_extension = |word: &&str| {
            word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic))
        };
        let words = lines.flat_map(|line| line.split(|c| !is_in_path(c)));
        let words: BTreeSet<_> = words.filter(has_extension).collect();
        let bases = [file.parent().unwrap_or(file), &self.files.tree.project];
        // After a variable, a relative path starts with a slash.
        let places = |word: &'l str| bases.map(|base| absolute(base, word.trim_start_matches('/')));
        let mut paths: Vec<_> = words.into_iter().flat_map(places).collect();
        paths
            .retain(|path| self.files.is_ours(path) && self.files.entry(path) == Some(Entry::File));
        paths
    }

    /// The absolute paths that the configure step wrote. The project and the build tree are named
    /// only as a base for others.
    fn named_in_full<'l>(&self, lines: impl Iterator<Item = &'l str>) -> Vec<PathBuf> {
        let tree = self.files.tree;
        let words: Vec<_> = lines.flat_map(|line| shell::commands(line).concat()).collect();
        let parts = words.iter().flat_map(|word| shell::candidates(word));
        let paths = parts.filter(|part| part.starts_with('/')).map(text::to_path);
        let is_base =
            |path: &Path| tree.build.iter().chain([&tree.project]).any(|it| it.starts_with(path));
        let paths = paths.map(|path| absolute(Path::new("/"), path));
        paths.filter(|path| self.files.is_ours(path) && !is_base(path)).collect()
    }
}
