//! Code can read sources as text and hold none of their names. It then learns them from a folder
//! that it lists, or from a list in a file.

use std::path::Path;

use rocsift_inventory::Capabilities;
use rocsift_syntax::kinds::{code_extensions, reached_by};
use rocsift_syntax::text::{self, extension, file_name};

use crate::included::text_of;
use crate::names::{end_of, looks_like_path};
use crate::{Reader, Scope};

/// The functions and commands that go through a folder.
const LISTERS: &str = "copytree,directory_iterator,find,fts_open,ftw,glob,grep -r,iglob,iterdir,\
    listdir,ls,nftw,opendir,recursive_directory_iterator,rglob,scandir,walk";

/// Whether the call of this name gives the names in a folder.
pub(crate) fn lists(call: &str) -> bool {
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

/// The code whose names stand alone on a line of a text, as in a plain, JSON or YAML list.
pub(crate) fn listed_in(text: &[u8]) -> impl Iterator<Item = String> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
    let lines = ends.map(move |end| text[std::mem::replace(&mut start, end + 1)..end].trim_ascii());
    let items = lines.map(|line| line.strip_prefix(b"- ").unwrap_or(line));
    items.filter(|item| memchr::memchr(b' ', item).is_none() && item.contains(&b'.')).filter_map(
        |item| {
            let item = text::decode(item);
            let name = item.trim_matches(['"', '\'', ',']);
            let is_code = || !reached_by(name.as_ref()).meets(Capabilities::OPEN);
            (looks_like_path(name) && is_code()).then(|| end_of(name))?
        },
    )
}

impl Reader {
    /// Guesses that code which opens a list of files goes on to open those.
    pub(crate) fn guess_listed(&mut self, scope: &mut Scope, file: &Path) {
        let read = || listed_in(&text_of(file)).collect();
        scope.guesses.extend_from_slice(self.lists.entry(file.into()).or_insert_with(read));
    }
}
