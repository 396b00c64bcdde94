//! Runs the parsers on bytes alone, with no file and no process. Not part of the API.

use std::path::Path;

use crate::command::junit::Tally;
use crate::command::tap::Tap;
use crate::gtest::{self, Console, Event};
use crate::run::journal::{self, Header};
use crate::{DeclaredTest, Error, Log, Sink, Status, Stream};

/// The tests in one `CTestTestfile.cmake`, in the Debug configuration.
pub fn ctest_file(text: &[u8]) -> Result<Vec<DeclaredTest>, Error> {
    Ok(rocsift_ctest::declared_in_text(text, Some("Debug"))?)
}

/// The status of a command that exits with 0 and prints TAP in these pieces.
pub fn tap<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Status {
    let mut log = Log::default();
    let mut tap = Tap::new(&mut log);
    pieces.into_iter().for_each(|piece| tap.take(Stream::Stdout, piece));
    tap.finding().map_or(Status::Passed, |(status, _)| status)
}

/// The status of a command that exits with 0 and writes this JUnit file.
pub fn junit(xml: impl std::io::BufRead) -> Result<Status, String> {
    let mut tally = Tally::default();
    tally.read(xml)?;
    Ok(tally.finding().map_or(Status::Passed, |(status, _)| status))
}

/// The cases in a GoogleTest program's listing.
pub fn gtest_listing(xml: &[u8]) -> Option<Vec<String>> {
    gtest::names_in(xml)
}

/// How many lines of a GoogleTest program's stream are events.
pub fn gtest_events(stream: &[u8]) -> usize {
    stream.split(|&byte| byte == b'\n').filter_map(Event::parse).count()
}

/// The verdicts of a GoogleTest program that prints these pieces.
pub fn gtest_banners<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<(String, Status)> {
    let mut console = Console::default();
    pieces.into_iter().for_each(|piece| console.take(Stream::Stdout, piece));
    console.take_cases().into_iter().map(|case| (case.name, case.status)).collect()
}

/// How many results a resumed run of four jobs takes from a journal, and how many bytes it keeps.
pub fn journal(text: &[u8]) -> Result<(usize, u64), Error> {
    let header = Header::new("code".into(), "jobs".into());
    let (earlier, length) = journal::read(text, Path::new("journal.jsonl"), &header, 4)?;
    Ok((earlier.results.len(), length))
}
