//! Follows the includes of a generator's input, such as a template or a list of cases in YAML.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rocsift_inventory::absolute;

use crate::mentions::{self, Context, DIRECTIVES, is_in_name};

/// Ends a walk through a symbolic link to its own folder.
const MOST_INCLUDED: usize = 1000;

/// Pairs of a text that includes one of `files`, also through others of its kind, and that
/// file's position.
pub(crate) fn including<'a>(files: &[&Path], texts: &[&'a Path]) -> Vec<(&'a Path, usize)> {
    let closures: Vec<_> = texts.par_iter().map(|text| with_included(text)).collect();
    let mut includers: BTreeMap<&Path, Vec<_>> = BTreeMap::new();
    for (&text, closure) in texts.iter().zip(&closures) {
        closure.iter().for_each(|included| includers.entry(included).or_default().push(text));
    }
    let found =
        mentions::find(files, &Vec::from_iter(includers.keys().copied()), Context::Directive);
    let tops = |(text, file)| includers[text].iter().map(move |&top| (top, file));
    found.into_iter().flat_map(tops).collect()
}

fn with_included(text: &Path) -> BTreeSet<PathBuf> {
    let (mut reached, mut pending) = (BTreeSet::new(), vec![text.to_owned()]);
    while let Some(file) = pending.pop().filter(|_| reached.len() < MOST_INCLUDED) {
        if reached.insert(file.clone()) {
            pending.extend(included_beside(&file));
        }
    }
    reached
}

fn included_beside(file: &Path) -> BTreeSet<PathBuf> {
    let (text, folder) = (mentions::read(file), file.parent().unwrap_or(file));
    let starts = DIRECTIVES.iter().flat_map(|word| memchr::memmem::find_iter(&text, word));
    let words = starts.filter_map(|start| {
        let line = text[start..text.len().min(start + 1024)].split(|&byte| byte == b'\n').next()?;
        line.split(|byte| !is_in_name(byte) && *byte != b'/').find(|word| word.contains(&b'.'))
    });
    let paths = words.map(|word| absolute(folder, OsStr::from_bytes(word)));
    paths.filter(|path| path.extension() == file.extension() && path.is_file()).collect()
}
