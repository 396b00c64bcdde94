//! Splits a line of shell into commands and words. It never fails and expands nothing.

use std::mem::take;

/// For each byte, whether it quotes, or ends a word or a command.
const SPECIAL: [bool; 256] = {
    let (mut table, mut bytes) = ([false; 256], b"\\'\" \t\r<>;|&()`\n".as_slice());
    while let [byte, rest @ ..] = bytes {
        (table[*byte as usize], bytes) = (true, rest);
    }
    table
};

/// The simple commands of `line`. The target of a redirection counts as one more word.
pub(crate) fn commands(line: &str) -> Vec<Vec<String>> {
    let mut split = Split::default();
    let mut quote = None;
    let mut rest = line;
    // Plain text is copied in runs: a large lit suite has 100 MB of commands.
    while let Some(at) = rest.bytes().position(|byte| SPECIAL[usize::from(byte)]) {
        split.word.push_str(&rest[..at]);
        let mut chars = rest[at..].chars();
        match (quote, chars.next().unwrap_or_default()) {
            (Some(open), c) if c == open => quote = None,
            (None | Some('"'), '\\') => split.word.extend(chars.next().filter(|&c| c != '\n')),
            (Some(_), c) => split.word.push(c),
            (None, c @ ('\'' | '"')) => quote = Some(c),
            (None, ' ' | '\t' | '\r' | '<' | '>') => split.end_word(),
            (None, _) => split.end_command(),
        }
        rest = chars.as_str();
    }
    split.word.push_str(rest);
    split.end_command();
    split.commands
}

#[derive(Default)]
struct Split {
    commands: Vec<Vec<String>>,
    words: Vec<String>,
    word: String,
}

impl Split {
    fn end_word(&mut self) {
        if !self.word.is_empty() {
            self.words.push(take(&mut self.word));
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.words.is_empty() {
            self.commands.push(take(&mut self.words));
        }
    }
}

/// The name and value of a word such as `HSA_XNACK=1`.
pub(crate) fn assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let is_name = name.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    is_name.then_some((name, value))
}

/// Every part of a word that could be a path: the word, the value of `--opt=value` or `-Ivalue`,
/// and the items of a list.
pub(crate) fn candidates(word: &str) -> Vec<&str> {
    let mut found = vec![word];
    found.extend(word.match_indices('=').take(4).map(|(at, _)| &word[at + 1..]));
    if word.contains([';', ',', ':', '=', '@', '"', '\'', '[', '{']) {
        let separators = [';', ',', ':', '=', '"', '\'', '[', ']', '{', '}'];
        found.extend(word.split(separators).map(|item| item.trim().trim_start_matches('@')));
    }
    if word.starts_with('-') {
        found.extend(word.find('/').filter(|&at| !word[..at].contains('=')).map(|at| &word[at..]));
        found.extend(word.get(2..).filter(|rest| !word.starts_with("--") && rest.contains('.')));
    }
    found.retain(|part| !part.is_empty() && !part.starts_with('-') && part.len() < 4096);
    found.sort_unstable();
    found.dedup();
    found
}
