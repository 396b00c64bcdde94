//! Names inside other text: command lines, code in strings, doctests and `#include` lines.

use super::{Facts, Role};
use crate::text::{self, ENV, HERE, HOLE, TEMP};

/// Notes a string, and the names within it.
pub(super) fn note(facts: &mut Facts, string: &str, role: Role) {
    if string.len() < 1024 && !string.contains('\n') {
        note_whole(facts, string, role);
    }
    if string.contains(is_separator) {
        note_words(facts, string);
        if string.contains("import ") {
            string.split(['\n', ';', '"', '\'']).for_each(|line| note_import(facts, line));
        }
    }
}

fn note_whole(facts: &mut Facts, string: &str, role: Role) {
    let is_here = string.starts_with([HERE, text::FOLDER_OF]);
    let is_nearby = string.starts_with("./") && string.contains("/..") && role != Role::Word;
    let says_something =
        is_here || is_nearby || role == Role::Listed || string.contains(char::is_alphanumeric);
    // With a `*` or a hole, these make a regular expression or a message.
    let is_odd = !is_here
        && string.contains(text::is_wild)
        && (string.contains(|c| " ()[]{}<>\\|^$?,=!#\"'`".contains(c)) || string.starts_with(".*"));
    if says_something && !string.starts_with(TEMP) && (!is_odd || role == Role::Listed) {
        facts.texts.insert((string.replace(ENV, "\0"), role));
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || "\"'`;,=<>()|&:".contains(c)
}

fn note_words(facts: &mut Facts, string: &str) {
    let mut previous = "";
    for word in string.split(is_separator).filter(|word| !word.is_empty() && word.len() < 1024) {
        let path = word.strip_prefix("-I").unwrap_or(word);
        match previous {
            _ if is_closing_tag(string, word) => {}
            "-m" => run_module(facts, word),
            "PYTHONPATH" => _ = facts.search_path.insert(text::as_path(word)),
            // The first word may be a program.
            _ if previous.is_empty() || path.contains(['/', '.', HERE]) => {
                note_whole(facts, path, Role::Word);
            }
            _ => {}
        }
        previous = word;
    }
}

/// Whether a word of `string` is the inside of a tag such as `</select>`.
fn is_closing_tag(string: &str, word: &str) -> bool {
    let start = word.as_ptr().addr() - string.as_ptr().addr();
    word.strip_prefix('/').is_some_and(text::is_identifier)
        && string[..start].ends_with('<')
        && string[start + word.len()..].starts_with('>')
}

/// Notes `python -m name`, unless nothing is known of the name.
pub(super) fn run_module(facts: &mut Facts, name: &str) {
    if name.contains(char::is_alphanumeric) && !name.contains(' ') {
        facts.imports.insert(text::module_name(&format!("{name}.__main__"), "\0"));
        facts.imports.insert(text::module_name(name, "\0"));
    }
}

/// Notes a line of code that is kept in a string, for `python -c` or `exec`.
fn note_import(facts: &mut Facts, line: &str) {
    let line = line.trim();
    let (prefix, names) = match line.strip_prefix("from ").and_then(|s| s.split_once(" import ")) {
        Some((module, names)) => (format!("{}.", module.trim()), names.trim_start_matches('(')),
        None => (String::new(), line.strip_prefix("import ").unwrap_or("?")),
    };
    for name in names.split(',') {
        let mut words = name.split_whitespace();
        // Nothing, if the list goes on in the next line.
        let name = format!("{prefix}{}", words.next().unwrap_or("\0").trim_end_matches(')'));
        let is_name =
            name.chars().all(|c| c.is_alphanumeric() || "._".contains(c) || text::is_wild(c));
        if is_name && !name.starts_with('.') && matches!(words.next(), None | Some("as" | "#")) {
            facts.imports.insert(name);
        }
    }
}

/// The code of all `>>>` examples in a text.
pub(super) fn examples(source: &str) -> String {
    let code = source.lines().filter_map(|line| {
        let line = line.trim_start().trim_start_matches("\"\"\"");
        line.strip_prefix(">>> ").or_else(|| line.strip_prefix("... "))
    });
    code.flat_map(|line| [line, "\n"]).collect()
}

/// The headers that a C-like source includes, under any condition.
pub(super) fn includes(source: &str) -> Facts {
    let mut facts = Facts::default();
    for line in source.lines() {
        let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
        let header = directive.and_then(|rest| rest.strip_prefix("include"));
        if let Some(header) = header.and_then(|rest| rest.split(['"', '<', '>']).nth(1))
            && text::extension(header).is_some()
        {
            note_whole(&mut facts, header, Role::Word);
        }
    }
    facts
}

/// The words of a shell script, with its variables as holes.
pub(super) fn shell(source: &str) -> Facts {
    let mut facts = Facts::default();
    for line in source.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let mut parts = line.split('$');
        let mut plain = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            plain.push(HOLE);
            plain += part.trim_start_matches(|c: char| c.is_alphanumeric() || "_{}".contains(c));
        }
        note(&mut facts, &plain, Role::Word);
    }
    facts
}

/// The imports in a document's examples or a notebook's cells.
pub(super) fn document(source: &str) -> Facts {
    let mut facts = Facts::default();
    for line in source.split(['\n', ';', '"', '\\']).filter(|line| line.contains("import ")) {
        note_import(&mut facts, line.trim_start_matches(['>', ' ']));
    }
    facts
}

/// The code in a data file, and its words that look like a module's or a file's name.
pub(super) fn data(source: &str) -> Facts {
    let mut facts = document(source);
    let is_name = |word: &&str| {
        word.len() < 1024
            && text::extension(word).is_some_and(|end| end.starts_with(char::is_alphabetic))
            && !word.contains(char::is_control)
    };
    for word in source.split(|c| is_separator(c) || "[]{}".contains(c)).filter(is_name) {
        note_whole(&mut facts, word, Role::Held);
    }
    facts
}
