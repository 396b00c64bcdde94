//! The folders that a step's command and scripts name.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rocsift_inventory::absolute;
use rocsift_syntax::kinds::is_script;
use rocsift_syntax::{shell, text};

/// `command` starts in `build_dir`. `is_ours` tells the files that may be scripts of the project.
pub(super) fn folders(
    command: &[u8],
    build_dir: &Path,
    is_ours: impl Fn(&Path) -> bool,
) -> BTreeSet<PathBuf> {
    let (mut dir, mut texts) = (build_dir.to_owned(), Vec::new());
    for words in shell::words(command) {
        texts.push((dir.clone(), words.clone()));
        if let [cd, folder] = words.as_slice()
            && cd == "cd"
        {
            dir = absolute(&dir, text::to_path(folder));
        }
    }
    let (mut folders, mut scripts) = (BTreeSet::new(), BTreeSet::new());
    while let Some((dir, words)) = texts.pop() {
        for word in words.iter().filter(|word| !word.is_empty()) {
            let mut path = absolute(&dir, text::to_path(word.rsplit('=').next().unwrap_or(word)));
            if path.file_name().is_some_and(|name| name.as_bytes().contains(&b'*')) {
                path.pop();
            }
            if path.is_dir() {
                folders.insert(path);
            } else if is_ours(&path) && scripts.insert(path.clone()) {
                texts.extend(words_of_script(&path).map(|words| (dir.clone(), words)));
            }
        }
    }
    folders
}

/// The words and quoted strings of a script, in whatever language.
fn words_of_script(path: &Path) -> Option<Vec<String>> {
    is_script(path).then_some(())?;
    let script = text::decode(&rocsift_sys::read(path).ok()?);
    let quoted = script.lines().flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    let plain = script.split(|c: char| c.is_whitespace() || "\"'();,[]".contains(c));
    // Scripts use a bare slash or dots to put paths together.
    let words = quoted.chain(plain).filter(|word| word.contains(char::is_alphanumeric));
    Some(words.collect::<BTreeSet<_>>().into_iter().map(Into::into).collect())
}
