//! A GoogleTest program whose cases may run apart: listing them, and running some.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use quick_xml::events::Event as Xml;

use super::follow::{Ending, Limits, follow};
use super::{CaseEnd, Linkage};
use crate::{Context, End, Error, Launch, Log, Outcome};

/// Linux takes 128 KiB in one argument.
const LONGEST_ARGUMENT: usize = 100_000;

/// The flags with which the cases belong in one process: they make one report of all cases, or
/// let one case bear on which others run.
const WHOLE_WITH: [&str; 6] =
    ["output", "repeat", "fail_fast", "flagfile", "total_shards", "list_tests"];

/// A test that only starts a program which holds GoogleTest. The scheduler runs its cases in
/// batches, as many to a process as it sees fit.
#[derive(Clone, Debug)]
pub struct GoogleTest {
    launch: Launch,
    linkage: Linkage,
    /// The test's own time limit. It holds for each process.
    limit: Option<Duration>,
}

/// What asking a program for its cases came to.
pub(crate) enum Listing {
    Cases(Vec<String>),
    /// It never started GoogleTest, so it has run as the ordinary test that it is.
    Ran(Box<Outcome>),
    /// It does not hand its arguments to GoogleTest, or died first.
    Unavailable,
}

impl GoogleTest {
    pub(crate) fn new(launch: Launch, linkage: Linkage, limit: Option<Duration>) -> Self {
        Self { launch, linkage, limit }
    }

    /// Whether its arguments and variables allow a program's cases to run apart.
    pub(crate) fn is_divisible(launch: &Launch) -> bool {
        super::can_stream(launch)
            && !WHOLE_WITH.iter().any(|flag| super::has_flag(launch, flag))
            && launch.var("XML_OUTPUT_FILE").is_none()
    }

    /// Lists the cases that the user's filter keeps. `has_begun` says that the program is known
    /// to start GoogleTest; any other program must not see our arguments, nor run twice.
    pub(crate) fn list(
        &self,
        context: &Context<'_>,
        has_begun: bool,
        limit: Option<Duration>,
    ) -> Result<Listing, Error> {
        // With no repetition, GoogleTest runs no case and no set-up.
        let idle = self.launch.clone().env("GTEST_REPEAT", "0");
        let patience = self.limit.into_iter().chain(context.patience).min();
        if !has_begun && self.linkage != Linkage::Main {
            let (limits, started) =
                (Limits { process: patience, ..Limits::default() }, Instant::now());
            let probe = follow(context, idle.clone(), limits, &mut drop)?;
            if probe.rejects_stream() {
                return Ok(Listing::Unavailable);
            }
            if let Some(end) = probe.end.filter(|_| !probe.has_begun) {
                return Ok(Listing::Ran(ordinary(end, probe.log, started.elapsed(), limit).into()));
            }
        }
        let file = context.scratch.join("cases.xml");
        rocsift_sys::remove(&file).map_err(Error::io(&file))?;
        let listing = idle.arg("--gtest_list_tests").arg(flag("--gtest_output=xml:", &file));
        context.run(listing, patience, &mut |_, _: &[u8]| ())?;
        let listed = rocsift_sys::open(&file).ok().map(BufReader::new).and_then(names_in);
        Ok(listed.map_or(Listing::Unavailable, Listing::Cases))
    }

    /// Runs these cases in one process, or with none named, what the user's arguments select.
    /// `limit` is for each case.
    pub(crate) fn run(
        &self,
        context: &Context<'_>,
        cases: Option<&[String]>,
        limit: Option<Duration>,
        report: &mut dyn FnMut(CaseEnd),
    ) -> Result<Ending, Error> {
        let mut launch = self.launch.clone();
        match cases.map(filter) {
            Some(filter) if filter.len() > LONGEST_ARGUMENT => {
                let file = context.scratch.join("flags");
                rocsift_sys::write(&file, filter).map_err(Error::io(&file))?;
                launch = launch.arg(flag("--gtest_flagfile=", &file));
            }
            filter => launch = launch.args(filter),
        }
        let between_cases = context.patience;
        let limits =
            Limits { process: self.limit, case: limit, between_cases, stops_at_fault: true };
        follow(context, launch, limits, report)
    }

    /// Runs it as one test, without the event stream.
    pub(crate) fn run_whole(
        &self,
        context: &Context<'_>,
        limit: Option<Duration>,
    ) -> Result<Outcome, Error> {
        let limit = self.limit.into_iter().chain(limit).min();
        super::whole::run_behind(context, self.launch.clone(), limit, true, Outcome::of_exit)
    }
}

/// The outcome of a program that never started GoogleTest. It was given the time to start up that
/// a GoogleTest program gets, so its own limit is applied afterwards.
pub(crate) fn ordinary(end: End, log: Log, took: Duration, limit: Option<Duration>) -> Outcome {
    Outcome::of_exit(limit.filter(|&limit| took > limit).map_or(end, End::TimedOut), log)
}

/// GoogleTest runs such a case only when it is told to.
pub(crate) fn is_disabled(case: &str) -> bool {
    case.split(['.', '/']).any(|part| part.starts_with("DISABLED_"))
}

/// A filter has no escapes, so a character with a meaning in it is matched by `?`.
pub(crate) fn filter(cases: &[String]) -> String {
    let patterns: Vec<_> = cases.iter().map(|name| name.replace([':', '-', '*'], "?")).collect();
    format!("--gtest_filter={}", patterns.join(":"))
}

fn flag(name: &str, file: &Path) -> OsString {
    [name.as_ref(), file.as_os_str()].into_iter().collect()
}

/// The cases in a listing. Unlike the printed one, it holds nothing that the program says.
pub(crate) fn names_in(xml: impl BufRead) -> Option<Vec<String>> {
    let mut reader = quick_xml::Reader::from_reader(xml);
    let (mut names, mut suite, mut buffer) = (Vec::new(), String::new(), Vec::new());
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).ok()? {
            Xml::Start(tag) | Xml::Empty(tag) => {
                let name = tag.try_get_attribute("name").ok()??;
                let name = String::from_utf8_lossy(&name.value);
                let name = quick_xml::escape::unescape(&name).ok()?;
                match tag.name().as_ref() {
                    b"testsuite" => suite = name.into_owned(),
                    b"testcase" => names.push([&suite, ".", &name].concat()),
                    _ => {}
                }
            }
            Xml::End(tag) if tag.name().as_ref() == b"testsuites" => return Some(names),
            Xml::Eof => return None,
            _ => {}
        }
    }
}
