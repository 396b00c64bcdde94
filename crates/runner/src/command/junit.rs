//! Judges a command by the JUnit files that it wrote in this run.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use quick_xml::events::{BytesStart, Event};
use rustc_hash::FxHashMap;

use super::{Finding, globs};
use crate::{Error, Status};

/// Longer than a tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(20);
/// The XML reader holds one whole tag or text in memory, and the names of all open elements.
const MAX_PIECE: u64 = 256 << 20;
const MAX_DEPTH: u64 = 1000;

/// The files that matched before the command started.
pub(super) struct Earlier(FxHashMap<PathBuf, Option<Stamp>>);

type Stamp = (u64, u64, i64, i64);

impl Earlier {
    pub(super) fn note(glob: &str) -> Result<Self, Error> {
        let files = globs::files(glob)?;
        if !files.is_empty() {
            // Or a file rewritten at once could keep its stamp.
            std::thread::sleep(TICK);
        }
        Ok(Self(files.into_iter().map(|file| (file.clone(), stamp(&file))).collect()))
    }

    pub(super) fn finding(self, glob: &str) -> Result<Finding, Error> {
        let mut files = globs::files(glob)?;
        files.retain(|file| self.0.get(file) != Some(&stamp(file)));
        if files.is_empty() {
            return Ok(Some((Status::Failed, format!("it wrote no file that matches {glob}"))));
        }
        let mut tally = Tally::default();
        for file in &files {
            let opened = File::open(file).map_err(|error| error.to_string());
            if let Err(cause) = opened.and_then(|opened| tally.read(BufReader::new(opened))) {
                return Ok(Some((Status::Failed, format!("{}: {cause}", file.display()))));
            }
        }
        Ok(tally.finding())
    }
}

fn stamp(file: &Path) -> Option<Stamp> {
    file.metadata().ok().map(|found| (found.ino(), found.len(), found.mtime(), found.mtime_nsec()))
}

#[derive(Default)]
pub(crate) struct Tally {
    cases: u64,
    skipped: u64,
    /// The name of the latest case, and whether it is counted as skipped.
    case: (String, bool),
    /// Whether the latest case has ctest's mark for one that it could not start.
    not_run: bool,
    failure: Option<String>,
    /// A failure that shows only in a suite's totals.
    counted_failure: Option<String>,
}

impl Tally {
    pub(crate) fn read(&mut self, xml: impl BufRead) -> Result<(), String> {
        let mut reader = quick_xml::Reader::from_reader(xml.take(MAX_PIECE));
        let (mut buffer, mut open, mut is_empty) = (Vec::new(), 0_u64, true);
        loop {
            buffer.clear();
            reader.get_mut().set_limit(MAX_PIECE);
            let event = reader.read_event_into(&mut buffer);
            if reader.get_ref().limit() == 0 {
                return Err(format!("a tag or text is longer than {} MiB", MAX_PIECE >> 20));
            }
            match event.map_err(|error| error.to_string())? {
                Event::Start(_) if open == MAX_DEPTH => {
                    return Err(format!("elements are nested more than {MAX_DEPTH} deep"));
                }
                Event::Start(tag) => {
                    (open, is_empty) = (open + 1, false);
                    self.element(&tag);
                }
                Event::Empty(tag) => {
                    is_empty = false;
                    self.element(&tag);
                }
                Event::End(_) => open = open.saturating_sub(1),
                Event::Eof if open > 0 || is_empty => return Err("the XML is not complete".into()),
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    pub(crate) fn finding(self) -> Finding {
        match self.failure.or(self.counted_failure) {
            Some(failure) => Some((Status::Failed, failure)),
            None if self.cases == 0 => {
                Some((Status::Failed, "its JUnit files hold no test".into()))
            }
            None if self.skipped == self.cases => {
                Some((Status::Skipped, "all its cases were skipped".into()))
            }
            None => None,
        }
    }

    fn element(&mut self, tag: &BytesStart<'_>) {
        let value = |name: &str| {
            let raw = tag
                .try_get_attribute(name)
                .ok()
                .flatten()
                .map(|found| found.value)
                .unwrap_or_default();
            let raw = String::from_utf8_lossy(&raw);
            quick_xml::escape::unescape(&raw).map_or_else(|_| raw.to_string(), Into::into)
        };
        let counts = |key| value(key).parse::<u64>().is_ok_and(|count| count > 0);
        match tag.local_name().as_ref() {
            b"testcase" => {
                self.cases += 1;
                self.case = (value("name"), false);
                self.not_run = value("status") == "notrun";
                match value("status").as_str() {
                    "disabled" => self.skip(),
                    _ if value("result") == "suppressed" => self.skip(),
                    "fail" | "failed" => self.fail(""),
                    _ => {}
                }
            }
            b"skipped" if !self.not_run || value("message").starts_with("SKIP_") => self.skip(),
            b"failure" | b"error" | b"skipped" => self.fail(&value("message")),
            b"testsuite" | b"testsuites" if counts("failures") || counts("errors") => {
                self.counted_failure = Some(format!("suite `{}` counts a failure", value("name")));
            }
            _ => {}
        }
    }

    fn skip(&mut self) {
        self.skipped += u64::from(!std::mem::replace(&mut self.case.1, true));
    }

    fn fail(&mut self, message: &str) {
        let message = message.lines().next().map(|line| format!(": {line}")).unwrap_or_default();
        self.failure.get_or_insert_with(|| {
            format!("{} failed{message}", self.case.0).chars().take(300).collect()
        });
    }
}
