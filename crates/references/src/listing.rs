//! Code can read sources as text and hold none of their names. It then learns them from a folder
//! that it lists, or from a list in a file.

use std::path::Path;

use rocsift_syntax::kinds::{code_extensions, is_c_family};
use rocsift_syntax::text::{self, extension, file_name};

use crate::included::text_of;
use crate::names::end_of;
use crate::{Reader, Scope};

/// No name in a list is longer.
const MAX_NAME: usize = 512;

/// The functions and commands that go through a folder.
const LISTERS: &str = "copytree,directory_iterator,find,fts_open,ftw,glob,grep -r,iglob,iterdir,\
    listdir,ls,nftw,opendir,recursive_directory_iterator,rglob,scandir,walk";

/// Whether the call of this name gives the names in a folder.
pub fn lists(call: &str) -> bool {
    let name = call.rsplit('.').next().unwrap_or(call).trim_end_matches("64");
    LISTERS.split(',').any(|it| it == name)
}

/// Adds all code to the guesses of a file that lists any folder, unless they hold an ending by
/// which it can choose.
pub(crate) fn guess_code(guesses: &mut Vec<String>) {
    if !guesses.iter().any(|name| file_name(name).contains('*') && extension(name).is_some()) {
        guesses.extend(code_extensions().map(|ending| format!("*.{ending}")));
        guesses.push("CMakeLists.txt".into());
    }
}

/// The name of some code in a text.
#[derive(Clone)]
pub(crate) struct Listed {
    name: String,
    /// Whether it has its line to itself, as in a plain, JSON or YAML list.
    is_alone: bool,
}

/// The code that a text names.
pub(crate) fn listed_in(text: &[u8]) -> Vec<Listed> {
    let is_in_path =
        |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-+./".contains(byte) || !byte.is_ascii();
    let is_bare = |rest: &mut dyn Iterator<Item = &u8>| {
        rest.take_while(|&&byte| byte != b'\n').all(|byte| b" \t\r\"',-".contains(byte))
    };
    let name_at = |dot: usize| {
        let end = dot + 1 + text[dot + 1..].iter().take(8).take_while(is_in_path).count();
        code_extensions().find(|it| it.as_bytes() == &text[dot + 1..end])?;
        let start = dot - text[..dot].iter().rev().take(MAX_NAME).take_while(is_in_path).count();
        let is_alone = is_bare(&mut text[..start].iter().rev()) && is_bare(&mut text[end..].iter());
        let name = end_of(&text::decode(&text[start..end])).filter(|_| start < dot)?;
        (is_alone || is_c_family(name.as_ref())).then_some(Listed { name, is_alone })
    };
    memchr::memchr_iter(b'.', text).filter_map(name_at).collect()
}

impl Scope {
    pub(crate) fn guess_listed(&mut self, listed: &[Listed]) {
        for Listed { name, is_alone } in listed {
            if *is_alone { &mut self.guesses } else { &mut self.vague_guesses }.push(name.clone());
        }
    }
}

impl Reader {
    /// Guesses that code which opens a list of files goes on to open those.
    pub(crate) fn guess_listed(&mut self, scope: &mut Scope, file: &Path) {
        scope.guess_listed(
            self.lists.entry(file.into()).or_insert_with(|| listed_in(&text_of(file))),
        );
    }
}
