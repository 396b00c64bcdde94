//! Applies lit's substitutions to RUN lines, as far as that tells what the lines name.

use std::sync::OnceLock;

use memchr::memmem::Finder;
use serde::Deserialize;

/// Stands where something could not be expanded.
pub(super) const UNKNOWN: &str = "%{unknown-until-built}";

/// No real script comes near this, however its substitutions nest.
const MAX_SCRIPT: usize = 16 << 20;

/// A regular expression, reduced by the driver to text and conditions on its neighbours.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Substitution {
    pub(super) text: String,
    pub(super) value: String,
    /// False if `text` is only a part of what the expression matches.
    exact: bool,
    /// Whether a word must start before it, and end after it.
    word: [bool; 2],
    /// The characters that must not stand before it, and after it.
    never: [String; 2],
    /// Each of hundreds of substitutions is looked for in each of many thousand tests.
    #[serde(skip)]
    finder: OnceLock<Finder<'static>>,
}

impl Substitution {
    pub(super) fn plain(text: &str, value: &str) -> Self {
        let (text, value) = (text.to_owned(), value.to_owned());
        Self {
            text,
            value,
            exact: true,
            word: [false; 2],
            never: Default::default(),
            finder: OnceLock::new(),
        }
    }

    fn apply(&self, script: &mut String) {
        let finder = self.finder.get_or_init(|| Finder::new(&self.text).into_owned());
        if finder.find(script.as_bytes()).is_none() {
            return;
        }
        if !self.exact {
            // What it would replace stays, and counts as not resolved.
            script.extend(["\n", &self.value]);
            return;
        }
        let mut result = String::with_capacity(script.len() + self.value.len());
        let mut done = 0;
        for (start, found) in script.match_indices(&self.text) {
            let end = start + found.len();
            let (before, after) =
                (script[..start].chars().next_back(), script[end..].chars().next());
            if result.len() > MAX_SCRIPT {
                *script = UNKNOWN.into();
                return;
            }
            if self.allows(0, before, found.chars().next())
                && self.allows(1, after, found.chars().next_back())
            {
                result.extend([&script[done..start], &self.value]);
                done = end;
            }
        }
        *script = result + &script[done..];
    }

    fn allows(&self, side: usize, outside: Option<char>, inside: Option<char>) -> bool {
        let in_word = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
        (!self.word[side] || in_word(outside) != in_word(inside))
            && outside.is_none_or(|c| !self.never[side].contains(c))
    }
}

/// Applies the substitutions in order, up to `passes` times.
pub(super) fn expand<'s>(
    script: &str,
    substitutions: impl Iterator<Item = &'s Substitution> + Clone,
    passes: usize,
) -> String {
    let mut script = script.to_owned();
    for pass in 0..passes.min(64) {
        // `%%` is a percent sign that starts no substitution.
        script = script.replace("%%", "\u{1}");
        let before = (passes > 1).then(|| script.clone());
        let wanted = substitutions.clone().filter(|substitution| substitution.exact || pass == 0);
        wanted.for_each(|substitution| substitution.apply(&mut script));
        if before.is_some_and(|before| before == script) {
            break;
        }
    }
    script
}

/// The values of lit's own substitutions for one test.
pub(super) struct Places<'p> {
    pub(super) source: &'p str,
    pub(super) temporary: &'p str,
}

impl Places<'_> {
    /// Expands `%s`, `%S`, `%t` and their kin, and keeps both branches of each `%if`.
    pub(super) fn expand(&self, script: &str) -> String {
        let mut result = String::with_capacity(2 * script.len());
        let mut rest = script;
        while let Some((before, after)) = rest.split_once('%') {
            result.push_str(before);
            let read = after.strip_prefix("{readfile:").and_then(|it| it.split_once('}'));
            if let Some((file, after)) = read {
                result.extend(["$(cat ", &self.expand(file), ")"]);
                rest = after;
                continue;
            }
            let (value, length) = self.builtin(after).unwrap_or(("%", 0));
            result.push_str(value);
            rest = &after[length..];
            if result.len() > MAX_SCRIPT {
                return UNKNOWN.into();
            }
        }
        result + rest
    }

    /// The value of the substitution that `text` starts with, and its length.
    fn builtin(&self, text: &str) -> Option<(&str, usize)> {
        let name = crate::text::file_name(self.source);
        let fixed = [
            ("basename_t", name),
            ("{s:basename}", name),
            ("{s:stem}", name.rsplit_once('.').map_or(name, |(stem, _)| stem)),
            ("{t:stem}", name),
            ("{pathsep}", ":"),
            ("{fs-src-root}", "/"),
            ("{fs-tmp-root}", "/"),
            ("{fs-sep}", "/"),
            ("/et", self.temporary),
            ("}", " "),
        ];
        if let Some((key, value)) = fixed.iter().find(|(key, _)| text.starts_with(key)) {
            return Some((value, key.len()));
        }
        if text.starts_with("if ") || text.starts_with("else") {
            return Some((" ; ", text.find("%{")? + 2));
        }
        if let Some(after) = text.strip_prefix('{') {
            let (inside, _) = after.split_once('}')?;
            let (letter, _) = inside.trim_start_matches('/').split_once(':')?;
            return Some((self.path(letter)?, inside.len() + 2));
        }
        let style = usize::from(text.starts_with(['/', ':']));
        let letter = text.get(style..style + 1)?;
        // `%some_tool` was surely not meant as `%s`, but `%t1` and `%tdir` are common.
        let goes_on = text[style + 1..].starts_with(|c: char| c.is_ascii_alphabetic());
        Some((self.path(letter).filter(|_| !goes_on || letter == "t")?, style + 1))
    }

    fn path(&self, letter: &str) -> Option<&str> {
        match letter {
            "s" => Some(self.source),
            "S" | "p" => self.source.rsplit_once('/').map(|(folder, _)| folder),
            "t" | "T" => Some(self.temporary),
            _ => None,
        }
    }
}

/// Whether a word holds something like `%tool` that nothing replaced. `%d` is printf's.
pub(super) fn is_unresolved(word: &str) -> bool {
    word.match_indices('%').any(|(at, _)| {
        let mut name = word[at + 1..].chars();
        let starts_word = !word[..at].ends_with(|c: char| c.is_alphanumeric());
        match (name.next(), name.next()) {
            (Some('{'), Some(second)) => second.is_ascii_alphabetic() || second == '_',
            (Some(first), Some(second)) => {
                starts_word
                    && first.is_ascii_alphabetic()
                    && (second.is_ascii_alphabetic() || "_-".contains(second))
            }
            _ => false,
        }
    })
}
