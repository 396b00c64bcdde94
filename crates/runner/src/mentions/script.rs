//! Finds the files that a script names, by its words alone.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rocsift_inventory::{Use, absolute};

use super::files::{Entry, glob_in, maybe, shell_glob};
use super::{MAX_DEPTH, Mentions, Scope, settings_of, shell, text};

const MAX_SCRIPT: u64 = 16 << 20;
pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const SETTINGS: [&str; 12] =
    ["txt", "json", "yaml", "yml", "toml", "ini", "conf", "cfg", "list", "lst", "csv", "xml"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Shell,
    Cmake,
    Python,
    /// Perl, Lua and the like, whose modules are the files that match this glob.
    Other(&'static str),
    /// A list or settings, which may name other files.
    Settings,
}

impl Mentions<'_> {
    /// The language of a file of ours, if it is a script.
    pub(super) fn language(&mut self, file: &Path) -> Option<Language> {
        if let Some(&language) = self.languages.get(file) {
            return language;
        }
        let language = match file.extension().and_then(|extension| extension.to_str()) {
            _ if !self.files.is_ours(file) => None,
            _ if is_makefile(file) => Some(Language::Shell),
            Some("sh" | "bash") => Some(Language::Shell),
            Some("pl") => Some(Language::Other("**/*.{pl,pm}")),
            Some("lua") => Some(Language::Other("**/*.lua")),
            Some("rb") => Some(Language::Other("**/*.rb")),
            Some("cmake") => Some(Language::Cmake),
            Some("py") => (!text::of(file).ends_with(".cfg.py")).then_some(Language::Python),
            Some("txt") if file.ends_with("CMakeLists.txt") => Some(Language::Cmake),
            Some(extension) if SETTINGS.contains(&extension) => {
                (!self.files.is_output(file)).then_some(Language::Settings)
            }
            Some(_) => None,
            None => interpreter(file),
        };
        self.languages.insert(file.into(), language);
        language
    }

    /// Reads the arguments in `@FILE`.
    pub(crate) fn response_file(&mut self, scope: &mut Scope, word: &str) {
        let file = word.strip_prefix('@').map(|file| scope.resolve(file));
        if let Some(file) = file.filter(|file| self.files.is_ours(file)) {
            self.script(scope, &file, Language::Shell);
        }
    }

    /// Adds the group of all that a script names.
    pub(crate) fn script(&mut self, scope: &mut Scope, file: &Path, language: Language) {
        let key = (file.to_owned(), scope.cwd.clone(), scope.python_path.clone());
        if let Some(&group) = self.scripts.get(&key) {
            return scope.uses.push(Use::Group(group));
        }
        if scope.depth >= MAX_DEPTH {
            return scope.uses.push(maybe(Use::Path(self.files.tree.project.clone())));
        }
        let Ok(script) = text::read(file, MAX_SCRIPT) else { return };
        let group = self.inventory.add_group(file.display().to_string(), Vec::new());
        self.scripts.insert(key, group);
        scope.uses.push(Use::Group(group));

        let mut inner = Scope::new(&scope.cwd);
        (inner.depth, inner.python_path) = (scope.depth + 1, scope.python_path.clone());
        let tree = self.files.tree;
        // What a variable in front of a path most often stands for.
        let mut bases = vec![file.parent().unwrap_or(file), &scope.cwd, &tree.project];
        bases.extend(tree.build.as_deref());
        if let Language::Other(modules) = language {
            inner.uses.push(maybe(glob_in(&tree.project, modules)));
        }
        for line in script.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let words = shell::commands(line).concat();
            if let Some(build) = tree.build.as_ref().filter(|_| installs(&words)) {
                self.path(&mut inner, build.join("cmake_install.cmake"));
            }
            let before = [""].into_iter().chain(words.iter().map(String::as_str));
            for part in before.zip(&words).flat_map(|(before, word)| parts(before, word)) {
                if language == Language::Cmake || part.contains(|c| c != '.') {
                    self.script_word(&mut inner, &bases, part);
                }
            }
        }
        self.inventory.group_mut(group).uses = inner.finish();
    }

    /// Build outputs and folders are only guesses: the script may well find others by itself.
    fn script_word(&mut self, scope: &mut Scope, bases: &[&Path], word: &str) {
        scope.uses.extend(settings_of(word));
        if let Some(pattern) = with_wildcards(word) {
            scope.uses.extend(bases.iter().map(|base| maybe(glob_from(base, &pattern))));
        }
        let relative = word.trim_start_matches('/');
        let known = match word.rfind('$') {
            Some(at) => word[at..].split_once('/').map_or("", |(_, tail)| tail),
            None => relative,
        };
        if known.is_empty() {
            return;
        }
        // `$DIR/..` says too little to stand for the whole project.
        let bases = if known.contains(char::is_alphanumeric) { bases } else { &bases[..2] };
        let mut paths: Vec<PathBuf> =
            bases.iter().map(|base| absolute(base, text::to_path(known))).collect();
        paths.extend(word.starts_with('/').then(|| scope.resolve(word)));
        let before = scope.uses.len();
        for path in paths {
            match self.files.entry(&path) {
                _ if !self.files.is_ours(&path) => {}
                Some(Entry::File) if self.files.is_output(&path) => {
                    scope.uses.push(maybe(Use::Path(path)));
                }
                Some(Entry::File) => self.path(scope, path),
                Some(Entry::Folder) if word != "." => scope.uses.push(maybe(Use::Path(path))),
                _ => {}
            }
        }
        let name = text::file_name(known);
        if known.contains('*') && known.contains(['/', '.']) {
            scope.uses.extend(bases.iter().filter_map(|base| shell_glob(base, known)).map(maybe));
        } else if scope.uses.len() == before
            && (word.contains('/') && name.contains('.') || self.files.is_output_name(name))
        {
            scope.uses.push(maybe(Use::Name(name.to_owned())));
        }
    }
}

fn is_makefile(file: &Path) -> bool {
    MAKEFILES.iter().any(|name| file.ends_with(name))
        || file.extension().is_some_and(|it| it == "mk")
}

/// Whether a line installs the project.
fn installs(words: &[String]) -> bool {
    let is_builder = |word: &String| matches!(text::file_name(word), "make" | "ninja" | "--target");
    words.iter().any(|word| word == "--install")
        || words.iter().any(is_builder) && words.iter().any(|word| word == "install")
}

/// A relative glob for a path with a variable past its start: `golden/*.out` for
/// `$DIR/golden/$NAME.out`.
fn with_wildcards(word: &str) -> Option<String> {
    let mut pieces = word.split('$');
    let mut pattern = pieces.next()?.to_owned();
    for piece in pieces {
        let after = match piece.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?.1,
            None => piece.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_'),
        };
        pattern += if pattern.ends_with('*') { "" } else { "*" };
        pattern += after;
    }
    let pattern = pattern.trim_start_matches("*/").trim_start_matches('/');
    let is_plain = |c: char| c.is_alphanumeric() || "*/._-".contains(c);
    let is_path = word.contains('$')
        && pattern.contains('*')
        && pattern.contains(['/', '.'])
        && pattern.contains(char::is_alphabetic)
        && pattern.chars().all(is_plain);
    is_path.then(|| pattern.to_owned())
}

/// A variable that starts a name in a known folder may hold more folders.
fn glob_from(base: &Path, pattern: &str) -> Use {
    let known = pattern.split('*').next().and_then(|start| start.rfind('/'));
    let (folder, rest) = pattern.split_at(known.map_or(0, |slash| slash + 1));
    let is_deep = folder.contains(char::is_alphanumeric) && rest.starts_with('*');
    glob_in(&absolute(base, folder), &format!("{}{rest}", if is_deep { "**/" } else { "" }))
}

/// The parts of a word that may be paths, given the word before it.
fn parts<'w>(before: &str, word: &'w str) -> Vec<&'w str> {
    let mut parts = shell::candidates(word);
    parts.extend(word.split_whitespace());
    match before {
        // Neither `$name =~ /src/` nor `die "no src given"` means the folder of that name.
        "=~" | "!~" if word.starts_with('/') => parts.clear(),
        "die" | "warn" => parts.retain(|part| part.contains(['/', '.'])),
        _ => {}
    }
    parts
}

/// The language that a `#!` line names.
fn interpreter(file: &Path) -> Option<Language> {
    let mut start = [0; 128];
    let length =
        File::open(Some(file).filter(|file| file.is_file())?).ok()?.read(&mut start).ok()?;
    let start = String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?);
    Some(if start.lines().next()?.contains("python") { Language::Python } else { Language::Shell })
}
