//! Follows the includes of a file that is handed to a program: a template, a linker script, a list
//! of cases. The program need not be the project's, so no capability may stand for it.

use std::path::Path;

use memchr::memmem;
use rocsift_inventory::{Capabilities, GroupId, Use, absolute};
use rocsift_syntax::text;

use crate::listing::listed_in;
use crate::names::maybe_named;
use crate::{Reader, Scope};

const KEYWORDS: [&str; 8] =
    ["include", "INCLUDE", "import", "extends", "input", "embed", "incbin", "header"];

/// A larger text is not read, and may include any data file.
const MAX_TEXT: u64 = 16 << 20;

/// The first word with a dot after each word such as `include`, and what starts with `Inputs/`.
pub fn included(text: &[u8]) -> Vec<&[u8]> {
    let ends_word = |byte: &u8| b" \t\r\"'<>,;:=()[]{}\\".contains(byte);
    let line_from = |at: usize| {
        let rest = &text[at..text.len().min(at + 1024)];
        &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())]
    };
    let mut found = Vec::new();
    for at in KEYWORDS.iter().flat_map(|word| memmem::find_iter(text, word)) {
        found.extend(line_from(at).split(ends_word).skip(1).find(|word| word.contains(&b'.')));
    }
    for at in memmem::find_iter(text, "Inputs/") {
        let up = text[..at].iter().rev().take(64).take_while(|byte| b"./".contains(byte)).count();
        found.extend(line_from(at - up).split(ends_word).next());
    }
    // After `%S` or a variable it is a command's, and `Inputs/` alone would stand for every input.
    found.retain(|path| !matches!(path, [b'/' | b'%' | b'$', ..] | [.., b'/' | b'.']));
    found.sort_unstable();
    found.dedup();
    found
}

impl Reader {
    /// Notes those of `names` that lie beside `file`, and what they include in turn. Returns the
    /// others.
    pub fn includes<'n>(
        &mut self,
        scope: &mut Scope,
        file: &Path,
        names: &[&'n [u8]],
    ) -> Vec<&'n [u8]> {
        let mut elsewhere = Vec::new();
        for &name in names {
            let path = absolute(file.parent().unwrap_or(file), text::to_path(&text::decode(name)));
            if self.is_our_file(&path) {
                // By its real name, or a link to its own folder would give it endless others.
                let real = self.real_file(&path).unwrap_or(&path).clone();
                let group = self.group_of_text(&real);
                scope.uses.extend([Use::Path(path), Use::Path(real), Use::Group(group)]);
            } else {
                elsewhere.push(name);
            }
        }
        self.read_texts();
        elsewhere
    }

    /// The group of what a file includes.
    pub(crate) fn includes_of(&mut self, file: &Path) -> GroupId {
        let group = self.group_of_text(file);
        self.read_texts();
        group
    }

    fn group_of_text(&mut self, file: &Path) -> GroupId {
        if let Some(&Some(group)) = self.texts.get(file.as_os_str()) {
            return group;
        }
        let group = self.inventory.add_group(file.display().to_string(), Vec::new());
        self.texts.insert(file.into(), Some(group));
        self.unread_texts.push((file.into(), group));
        group
    }

    /// Not by recursion, since a chain of includes may be of any length.
    fn read_texts(&mut self) {
        if std::mem::replace(&mut self.is_reading_texts, true) {
            return;
        }
        while let Some((file, group)) = self.unread_texts.pop() {
            let mut scope = Scope::within(&file, Default::default());
            let text = text_of(&file);
            scope.guess_listed(&listed_in(&text));
            if text.len() as u64 == MAX_TEXT {
                scope.call("a text too large to read", Capabilities::OPEN);
            }
            for name in self.includes(&mut scope, &file, &included(&text)) {
                scope.uses.extend(maybe_named(&text::decode(name)));
            }
            self.inventory.group_mut(group).uses = scope.finish();
        }
        self.is_reading_texts = false;
    }
}

/// The start of a text file, and nothing of any other.
pub(crate) fn text_of(file: &Path) -> Vec<u8> {
    is_text(file).then(|| rocsift_sys::head(file, MAX_TEXT).ok()).flatten().unwrap_or_default()
}

pub(crate) fn is_text(file: &Path) -> bool {
    rocsift_sys::head(file, 1024).is_ok_and(|start| !start.contains(&0))
}
