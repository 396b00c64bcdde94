//! Finds the calls in Fortran, in fixed or free form.

use std::path::{Path, PathBuf};

use rocsift_inventory::absolute;
use rocsift_syntax::text::{self, UNKNOWN};

use super::functions::Function;
use super::lexer::Token;
use super::scan::{Action, Facts, Scanner, value};

/// No scanner follows Fortran's includes. One that is not beside its includer may be any file
/// that `named` gives.
pub(super) fn facts_with_includes(
    file: &Path,
    mut named: impl FnMut(&str) -> Vec<PathBuf>,
) -> Facts {
    let read = |file: &Path| rocsift_sys::read(file).ok().map(|text| facts(&text));
    let mut facts = read(file).unwrap_or_default();
    let mut next = 0;
    while let Some(name) = facts.includes.get(next).cloned() {
        next += 1;
        let beside = absolute(file.parent().unwrap_or(file), text::to_path(&name));
        let files = if beside.is_file() { vec![beside] } else { named(&name) };
        let found: Vec<_> = files.iter().filter_map(|file| read(file)).collect();
        // A header that is not the project's holds declarations.
        if found.is_empty() && !crate::is_header(name.as_ref()) {
            facts.calls.push((0, format!("include '{name}'"), Action::Anything));
        }
        for mut more in found {
            more.includes.retain(|it| !facts.includes.contains(it));
            facts.includes.extend(more.includes);
            facts.calls.extend(more.calls.into_iter().map(|(_, name, action)| (0, name, action)));
            facts.strings.extend(more.strings);
        }
    }
    facts
}

/// In fixed form, any mark in the sixth column continues the line before.
fn without_continuation_marks(text: &[u8]) -> Vec<u8> {
    let mut text = text.to_vec();
    for line in text.split_mut(|&byte| byte == b'\n') {
        // Free form may be indented by five, but then a statement starts there.
        if let [b' ', b' ', b' ', b' ', b' ', mark, rest @ ..] = line
            && !b"!'\"()#,=".contains(mark)
            && (!mark.is_ascii_alphabetic() || rest.starts_with(b" "))
        {
            *mark = b' ';
        }
    }
    text
}

fn facts(text: &[u8]) -> Facts {
    let text = without_continuation_marks(text);
    let mut scanner = Scanner::new(&text, true);
    while let Some(token) = scanner.lexer.next() {
        let name = match token {
            Token::Name(name) => name.to_ascii_lowercase(),
            // As in `bind(C, name="dlopen")`.
            Token::String(string)
                if Function::named(&string).is_some() && !matches!(&*string, b"open" | b"copy") =>
            {
                scanner.note(&string, Action::Anything);
                continue;
            }
            Token::String(string) => {
                scanner.string(&string);
                continue;
            }
            Token::Include(line) => {
                scanner.facts.includes.extend(crate::included(line).into_iter().map(text::decode));
                continue;
            }
            Token::Mark(_) => continue,
        };
        let mut ahead = scanner.lexer.clone();
        match (&name[..], ahead.next()) {
            (b"include", Some(Token::String(file))) => {
                scanner.facts.includes.push(text::decode(&file))
            }
            (b"system" | b"execute_command_line", Some(Token::Mark(b'('))) => {
                scanner.note(&name, Action::Shell(value(&ahead.arguments()[0])));
            }
            (b"dlopen", Some(Token::Mark(b'('))) => {
                scanner.note(&name, Action::Load(UNKNOWN.into()))
            }
            (b"open" | b"inquire", Some(Token::Mark(b'('))) => {
                let arguments = ahead.arguments();
                let keyword = |wanted: &[u8]| {
                    arguments.iter().find_map(|argument| match &argument[..] {
                        [Token::Name(key), Token::Mark(b'='), rest @ ..]
                            if key.eq_ignore_ascii_case(wanted) =>
                        {
                            Some(value(rest))
                        }
                        _ => None,
                    })
                };
                let writes = keyword(b"action").is_some_and(|it| it.eq_ignore_ascii_case("write"));
                if let Some(file) = keyword(b"file").filter(|_| !writes) {
                    scanner.note(&name, Action::Open(file));
                }
            }
            _ => {}
        }
    }
    scanner.finish()
}
