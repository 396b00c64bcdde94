//! Looks through the lines of a manifest that CMake wrote, for the few steps that describe tests.
//!
//! What is not found here only makes a listing wider, so this needs no real parser.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::text;

const MAX_LINE: u64 = 16 << 20;

/// Calls `take` with each line, until it returns false.
pub(crate) fn lines(build: &Path, config: Option<&str>, mut take: impl FnMut(&[u8]) -> bool) {
    let of_config = config.map(|config| build.join(format!("CMakeFiles/impl-{config}.ninja")));
    let mut files = of_config.into_iter().chain([build.join("build.ninja")]);
    let Some(Ok(file)) = files.find(|file| file.is_file()).map(File::open) else { return };
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let mut line = Vec::new();
    while matches!(reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line), Ok(1..))
        && take(&line)
    {
        line.clear();
    }
}

/// The inputs of a `build` line, of every kind.
pub(crate) fn inputs(line: &[u8]) -> Vec<String> {
    let line = text::decode(line).replace("$$", "\0").replace("$:", "\u{1}").replace("$ ", "\u{2}");
    let words = line.split_once(':').map_or("", |(_, inputs)| inputs).split_ascii_whitespace();
    let inputs = words.skip(1).filter(|word| !word.starts_with('|'));
    inputs.map(|word| word.replace('\0', "$").replace('\u{1}', ":").replace('\u{2}', " ")).collect()
}
