//! From the text of a path to the files that it names, and to what those lead to.

use std::path::{Path, PathBuf};

use rocsift_inventory::{Capabilities, Use, absolute};
use rocsift_syntax::kinds::{is_c_family, is_shared_library};
use rocsift_syntax::text::{self, ARGUMENT, TEMPORARY, UNKNOWN, file_name};

use crate::globs::folder_of;
use crate::names::{end_of, glob_in, looks_like_path, maybe_named, names_of};
use crate::{Reader, Scope};

/// What becomes of a file that is named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// Its bytes are read.
    Read,
    /// It is handed to a program, which may run it or follow its includes.
    Handed,
}

impl Reader {
    /// Notes a file or a folder that a test uses, and what it leads to if it is a script or
    /// includes others.
    pub fn path(&mut self, scope: &mut Scope, path: PathBuf) {
        self.note(scope, path, Fate::Handed);
    }

    /// Notes the path that the call of `name` reads, loads or lists.
    pub(crate) fn opened(&mut self, scope: &mut Scope, name: &str, can: Capabilities, path: &str) {
        // Such as `.` or `*`, in a folder that is not known.
        let is_vague =
            scope.resolve(path).is_none() && end_of(path).is_none() && path.contains(['.', '*']);
        if is_vague || self.is_computed(path) {
            self.computed(scope, name, can, path);
        } else if let Some(member) = self.stand_in(scope, name, path) {
            scope.uses.push(Use::Path(member).maybe());
        } else if let Some(folder) = self.place(scope, path, Fate::Read, true) {
            self.listed(scope, &folder);
        } else if !path.contains('*') && !path.starts_with(TEMPORARY) {
            let files = match scope.resolve(path) {
                // Most lit tests read their own file.
                Some(file) if file.as_os_str() == scope.file.as_os_str() => Vec::new(),
                Some(file) if self.is_our_file(&file) => vec![file],
                _ if path.starts_with('/') => Vec::new(),
                _ => self.ending_in(path),
            };
            files.iter().for_each(|file| self.guess_listed(scope, file));
        }
    }

    /// One file in a folder of which a call only asks whether it is there. A folder comes and goes
    /// with all of its files, so any will do.
    fn stand_in(&mut self, scope: &Scope, call: &str, path: &str) -> Option<PathBuf> {
        let only_asks = ["isdir", "is_dir"].iter().any(|it| call.ends_with(it));
        let folder = scope.resolve(path).filter(|it| only_asks && self.is_ours(it))?;
        self.disk().first_file_in(&folder)
    }

    /// Notes the file of ours that a word names, if it names one. It leads no further.
    pub(crate) fn if_file(&mut self, scope: &mut Scope, word: &str) {
        scope.uses.extend(scope.resolve(word).filter(|it| self.is_our_file(it)).map(Use::Path));
    }

    /// Notes that all of a folder is read. A step's folders count only when this is known.
    pub(crate) fn listed(&mut self, scope: &mut Scope, folder: &Path) {
        if scope.around.is_step && !self.is_generated(folder) {
            scope.uses.push(Use::maybe(glob_in(folder, "**")));
        }
    }

    /// Whether text could stand for a file of ours whose name we do not know.
    pub(crate) fn is_computed(&self, text: &str) -> bool {
        let Some((known, _)) = text.split_once([UNKNOWN, ARGUMENT]) else { return false };
        let name = file_name(text);
        let has_name = !name.contains([UNKNOWN, ARGUMENT, '*']) && text::extension(name).is_some();
        let is_argument = text.strip_prefix(known) == Some("\u{5}")
            && (known.is_empty() || known.starts_with('-') && known.ends_with('='));
        let folder = text::to_path(known.rsplit_once('/').unwrap_or_default().0);
        let is_foreign = folder.is_absolute()
            && !self.is_ours(&absolute(&folder, ""))
            && (folder == Path::new("/tmp") || !self.is_surrounding(&absolute(&folder, "")));
        !(has_name || is_argument || is_foreign)
    }

    /// Notes what a path may be, if that can be told. If `is_path`, the text is known to be one.
    /// Returns the folder that it is.
    pub(crate) fn place(
        &mut self,
        scope: &mut Scope,
        text: &str,
        fate: Fate,
        is_path: bool,
    ) -> Option<PathBuf> {
        if text.starts_with(TEMPORARY) {
            return None;
        }
        let Some(path) = scope.resolve(text) else {
            let is_partial = text.contains([UNKNOWN, ARGUMENT]);
            if file_name(text).contains([UNKNOWN, ARGUMENT]) {
                return None;
            } else if is_path || is_partial || looks_like_path(text) {
                self.anywhere(scope, text, fate);
            } else {
                // A bare word such as `VERSION` can be a file too.
                scope.uses.extend(maybe_named(text));
                // A linter is given a folder by its name, and as a rule runs at the root.
                let folder = self.root.join(text::to_path(text));
                if fate == Fate::Handed
                    && !self.in_build(&folder)
                    && self.disk().is_folder(&folder) == Some(true)
                    && !text.starts_with('.')
                {
                    scope.uses.push(Use::Path(folder).maybe());
                }
            }
            return None;
        };
        if !self.is_ours(&path) {
            // A program or a library elsewhere can hold device code, or be a link to one of ours.
            let is_file =
                text.starts_with('/') && fate == Fate::Handed && self.real_file(&path).is_some();
            scope.uses.extend(is_file.then_some(Use::Path(path)));
            return None;
        }
        let is_folder = self.disk().is_folder(&path);
        match is_folder {
            Some(_) => self.note(scope, path.clone(), fate),
            None if let Some(glob) = shell_glob(&path) => {
                // Each script that it matches may be run.
                if let (Use::Glob(pattern), Fate::Handed) = (&glob, fate) {
                    self.scripts_matching(scope, pattern);
                }
                // A pattern with no folder may be a filter or a regular expression.
                let is_path = is_path || text.contains('/');
                scope.uses.push(if is_path { glob } else { Use::maybe(glob) });
            }
            None if text.starts_with('/') => scope.uses.push(Use::Path(path.clone())),
            // A script may have moved to another folder out of our sight.
            None if is_path || scope.around.script.is_some() && looks_like_path(text) => {
                self.anywhere(scope, text, fate);
            }
            None => {}
        }
        (is_folder == Some(true)).then_some(path)
    }

    /// Notes every file whose path ends like `text`, and returns whether we have one.
    pub(crate) fn anywhere(&mut self, scope: &mut Scope, text: &str, fate: Fate) -> bool {
        scope.uses.extend(names_of(text).map(Use::Name));
        let files = self.ending_in(text);
        // The folder may be a link, which the build has made under another name.
        if files.is_empty() && text::extension(text).is_some() && !text.contains('*') {
            scope.uses.extend(maybe_named(file_name(text)));
        }
        for file in &files {
            if fate == Fate::Handed || self.real_file(file).is_some_and(|real| real != file) {
                self.note(scope, file.clone(), fate);
            }
        }
        !files.is_empty()
    }

    /// The project's files and the outputs whose path ends like `text`.
    pub(crate) fn ending_in(&mut self, text: &str) -> Vec<PathBuf> {
        let Some(end) = end_of(text) else { return Vec::new() };
        let (name, disk) = (file_name(&end), self.disk());
        let mut files = disk.named(text::to_path(name).as_os_str());
        files.extend_from_slice(disk.outputs_with_stem(name.split('.').next().unwrap_or(name)));
        let pattern = format!("*/{end}");
        files.retain(|it| text::fits(&pattern, &text::of(it)) && disk.is_folder(it) == Some(false));
        files.dedup();
        files
    }

    /// Follows the scripts that match an absolute glob.
    pub(crate) fn scripts_matching(&mut self, scope: &mut Scope, glob: &str) {
        let files = self.matches.get(glob).cloned().unwrap_or_else(|| {
            let files = self.scripts_in(glob);
            self.matches.insert(glob.into(), files.clone());
            files
        });
        for file in files {
            if let Some(language) = self.language(&file) {
                self.script(scope, &file, language);
            }
        }
    }

    fn scripts_in(&mut self, glob: &str) -> Vec<PathBuf> {
        let top = folder_of(glob);
        let matcher = self.is_ours(&top).then(|| crate::compile_glob(glob)).flatten();
        let Some(matcher) = matcher.map(|it| it.compile_matcher()) else { return Vec::new() };
        let mut files = Vec::new();
        self.disk().walk(&top, |folder, entries| {
            let paths = entries.iter().filter(|it| !it.1).map(|it| folder.join(&it.0));
            files.extend(paths.filter(|path| matcher.is_match(path)));
        });
        files.retain(|file| self.language(file).is_some());
        files
    }

    pub(crate) fn note(&mut self, scope: &mut Scope, path: PathBuf, fate: Fate) {
        let is_output = self.disk().is_output(&path);
        scope.names_output |= is_output;
        scope.started.extend((is_output && fate == Fate::Handed).then(|| path.clone()));
        match self.disk().is_folder(&path) {
            Some(true) if self.is_surrounding(&path) => return,
            Some(true) if let Some(whole) = self.whole_build(scope, &path) => {
                return scope.uses.push(whole);
            }
            Some(false) if path.as_os_str() == scope.file.as_os_str() => {}
            Some(false) if self.is_ours(&path) => {
                scope.uses.extend(self.behind_link(&path).map(Use::Path));
                // A library that is checked in may need others, which then lie beside it.
                if let Some(folder) =
                    path.parent().filter(|_| !is_output && is_shared_library(&path))
                {
                    scope.uses.push(Use::maybe(glob_in(folder, "*.so{,.*}")));
                }
                if fate == Fate::Handed && !(scope.around.knows_includes && is_c_family(&path)) {
                    self.follow(scope, &path, is_output);
                }
            }
            _ => {}
        }
        scope.uses.push(Use::Path(path));
    }

    fn whole_build(&self, scope: &Scope, folder: &Path) -> Option<Use> {
        let build = self.build.as_deref()?;
        let is_own = scope.around.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(folder));
        scope
            .whole_build
            .clone()
            .filter(|_| folder == build || folder.parent() == Some(build) && !is_own)
    }

    fn follow(&mut self, scope: &mut Scope, file: &Path, is_output: bool) {
        let group = match self.texts.get(file.as_os_str()) {
            Some(&group) => group,
            None => match self.language(file) {
                Some(language) => return self.script(scope, file, language),
                None if is_output => *self.texts.entry(file.into()).or_default(),
                None => Some(self.includes_of(file)),
            },
        };
        scope.uses.extend(group.map(Use::Group));
    }
}

/// What a shell pattern such as `/a/test_*` stands for. `None` if the path is no pattern.
fn shell_glob(path: &Path) -> Option<Use> {
    let word = path.to_str()?;
    let braces = word.find('{').filter(|&at| word[at..].contains(','));
    let wild = word.find(['*', '?', '[']).into_iter().chain(braces).min()?;
    let (folder, pattern) = word.split_at(word[..wild].rfind('/')? + 1);
    // A match may be a folder.
    let below = if text::extension(pattern).is_none() { "{,/**}" } else { "" };
    let below = if pattern.contains('{') || pattern.ends_with("**") { "" } else { below };
    globset::Glob::new(pattern)
        .is_ok()
        .then(|| glob_in(folder.as_ref(), &[pattern, below].concat()))
}
