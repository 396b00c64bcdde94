//! Reads one file and notes what it imports and names. Nothing here looks anything up.

mod actions;
mod bindings;
mod calls;
pub(crate) mod outline;
mod values;
mod walk;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use ruff_python_ast::PySourceType;
use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer, parse_unchecked_source};

pub use self::actions::Action;

/// What one file says. Its strings are those of [`crate::text`].
#[derive(Debug, Default)]
pub(crate) struct Facts {
    /// Dotted names, with leading dots if relative. The last parts may be attributes.
    pub imports: BTreeSet<String>,
    /// The modules of `from module import *`.
    pub stars: BTreeSet<String>,
    /// The names in `__all__`.
    pub public: BTreeSet<String>,
    /// Strings that may name a module, a file or a folder.
    pub texts: BTreeSet<(String, Role)>,
    pub calls: BTreeSet<Call>,
    /// Folders put on the search path.
    pub search_path: BTreeSet<String>,
    /// Whether it tests for `__main__`, and so may run with its own folder on the search path.
    pub is_script: bool,
    /// The modules in `pytest_plugins`.
    pub plugins: BTreeSet<String>,
    /// Whether importing it calls something for its effect, or alters what it has not made itself.
    pub acts_on_import: bool,
    /// Why the above may be incomplete.
    pub problem: Option<String>,
}

/// A call that reaches outside the program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Call {
    /// From 1.
    pub line: usize,
    /// The function, as in `subprocess.run`.
    pub name: String,
    /// What it does.
    pub action: Action,
}

/// What a file does with a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Role {
    /// Keeps it in a variable or a container.
    Held,
    /// Hands it to a function that is not followed.
    Passed,
}

/// How to read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Language {
    Python,
    /// The `>>>` examples in any text.
    Doctest,
}

/// Reads a file. One that is absent says nothing.
pub(crate) fn read(path: &Path, language: Language) -> Facts {
    let source = match rocsift_sys::text(path) {
        Ok(source) => source,
        Err(error) if error.kind() == ErrorKind::NotFound => return Facts::default(),
        Err(error) => return unclear(&error.to_string()),
    };
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    match language {
        Language::Python => python(&source, &file_name),
        // Examples of syntax errors are common, and the parser recovers from them.
        Language::Doctest => Facts { problem: None, ..python(&examples(&source), &file_name) },
    }
}

/// The code of all `>>>` examples in a text, each in its own line.
fn examples(source: &str) -> String {
    let code = source.lines().map(|line| {
        let line = line.trim_start().trim_start_matches("\"\"\"");
        line.strip_prefix(">>> ").or_else(|| line.strip_prefix("... ")).unwrap_or_default()
    });
    code.flat_map(|line| [line, "\n"]).collect()
}

pub(crate) fn python(source: &str, file_name: &str) -> Facts {
    const TOO_DEEP: &str = "it is nested too deeply";
    if would_exhaust_parser(source) {
        return unclear(TOO_DEEP);
    }
    let parsed = parse_unchecked_source(source, PySourceType::Python);
    let Some(scopes) = bindings::Scopes::of(parsed.suite()) else {
        // Dropping a tree recurses as deep as the tree is.
        std::mem::forget(parsed);
        return unclear(TOO_DEEP);
    };
    let line_ends: Vec<_> = source.match_indices('\n').map(|(at, _)| at).collect();
    let mut facts = walk::Walker::new(&scopes, file_name, &line_ends).run(parsed.suite());
    facts.is_script = source.contains("__main__");
    if let Some(error) = parsed.errors().first() {
        let line = line_ends.partition_point(|&end| end < error.location.start().to_usize()) + 1;
        facts.problem = Some(format!("line {line}: {}", error.error));
    }
    facts
}

/// The parser's stack grows with nesting, without a limit of its own. Nesting is at most the
/// number of tokens since the last comma or line end, summed over the open brackets.
fn would_exhaust_parser(source: &str) -> bool {
    const LIMIT: usize = 20_000;
    if source.len() < 10 * LIMIT {
        return false;
    }
    let mut tokens = lexer::lex(source, Mode::Module);
    let (mut depth, mut opened) = (0, Vec::new());
    while depth < LIMIT {
        depth += 1;
        match tokens.next_token() {
            TokenKind::EndOfFile => return false,
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => opened.push(depth),
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                depth = opened.pop().unwrap_or(depth);
            }
            TokenKind::Comma | TokenKind::Newline => depth = opened.last().copied().unwrap_or(0),
            TokenKind::String | TokenKind::Comment | TokenKind::NonLogicalNewline => depth -= 1,
            _ => {}
        }
    }
    true
}

fn unclear(problem: &str) -> Facts {
    Facts { problem: Some(problem.to_owned()), ..Facts::default() }
}
