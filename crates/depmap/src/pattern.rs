//! Regular expressions for `ctest -R`.

use std::collections::BTreeSet;

/// What Python's `re.escape` puts a backslash before. It covers all that is special to ctest.
const SPECIAL: &str = "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c";
/// ctest rejects an expression that compiles to 64 KiB, and a character takes up to four bytes.
const LONGEST: usize = 12_000;

/// An anchored expression for one test, or for tests whose names are not known yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Pattern {
    /// This name alone.
    Name(String),
    /// Any name with a dot in it, as every GoogleTest case has.
    AnyGoogleTestCase,
    /// Any name.
    Any,
}

impl Pattern {
    pub(crate) fn regex(&self) -> String {
        let escape = |c| SPECIAL.contains(c).then_some('\\').into_iter().chain([c]);
        match self {
            Self::Name(name) => format!("^{}$", name.chars().flat_map(escape).collect::<String>()),
            Self::AnyGoogleTestCase => r"^.*\..*$".into(),
            Self::Any => "^.*$".into(),
        }
    }

    /// Joins patterns into expressions that hold at most `most` each, and that ctest can compile.
    pub(crate) fn chunks(patterns: &BTreeSet<Self>, most: usize) -> Vec<String> {
        let mut chunks: Vec<(String, usize)> = Vec::new();
        for regex in patterns.iter().map(Self::regex) {
            match chunks.last_mut() {
                Some((chunk, count)) if *count < most && chunk.len() + regex.len() < LONGEST => {
                    chunk.extend(["|", &regex]);
                    *count += 1;
                }
                _ => chunks.push((regex, 1)),
            }
        }
        chunks.into_iter().map(|(chunk, _)| chunk).collect()
    }

    /// The names that an expression of ours spells out in full.
    pub(crate) fn names_in(regex: &str) -> Vec<String> {
        let (mut names, mut name) = (Vec::new(), Some(String::new()));
        let mut characters = regex.chars();
        while let Some(c) = characters.next() {
            match c {
                '\\' => name.iter_mut().zip(characters.next()).for_each(|(name, c)| name.push(c)),
                '|' => names.extend(name.replace(String::new())),
                '^' | '$' => {}
                '*' => name = None,
                c => name.iter_mut().for_each(|name| name.push(c)),
            }
        }
        names.extend(name);
        names.retain(|name| !name.is_empty());
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_escaping_and_wildcards_name_nothing() {
        let names = [r"a|b\", "c++ (x)*", "d.$"];
        let mut patterns: BTreeSet<_> = names.map(|name| Pattern::Name(name.into())).into();
        patterns.extend([Pattern::AnyGoogleTestCase, Pattern::Any]);
        assert_eq!(Pattern::names_in(&Pattern::chunks(&patterns, 50)[0]), names);
    }

    #[test]
    fn chunks_are_bounded_by_count_and_by_length() {
        let counts = |length: usize| {
            let patterns = (0..120).map(|n| Pattern::Name(format!("{n:0length$}"))).collect();
            let chunks = Pattern::chunks(&patterns, 50);
            chunks.iter().map(|chunk| Pattern::names_in(chunk).len()).collect::<Vec<_>>()
        };
        assert_eq!(counts(5), [50, 50, 20]);
        assert_eq!(counts(290), [40, 40, 40]);
    }
}
