//! Reads the banners that GoogleTest prints, and splits the output by case.
//!
//! A program may silence or forge banners, so they decide a verdict only where the event stream
//! is not to be had, or does not say enough.

use std::collections::HashMap;

use super::CaseEnd;
use crate::{Log, Sink, Status, Stream};

/// A banner is looked for in this much of the end of a line.
const LONGEST_LINE: usize = 64 << 10;
const BANNER: usize = "[ RUN      ] ".len();

#[derive(Default)]
pub(crate) struct Console {
    /// All of the output.
    pub(super) log: Log,
    /// Whether a run of cases was announced, and how many cases those that ended have run.
    pub(super) has_begun: bool,
    pub(super) ran: Option<usize>,
    /// The case between whose banners the output now is.
    pub(super) open: Option<String>,
    /// The output that no case has taken.
    pending: Log,
    /// What the banners said of each case, with its position among them.
    ended: HashMap<String, (usize, CaseEnd)>,
    /// Whether the event stream tells which cases pass.
    ignores_passes: bool,
    line: Vec<u8>,
}

impl Sink for Console {
    fn take(&mut self, _: Stream, bytes: &[u8]) {
        self.log.push(bytes);
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let mut line = std::mem::take(&mut self.line);
                self.read(&line);
                line.clear();
                self.line = line;
            } else if self.line.len() > 2 * LONGEST_LINE {
                self.pending.push(self.line.drain(..self.line.len() - LONGEST_LINE));
            }
        }
    }
}

impl Console {
    pub(super) fn beside_events() -> Self {
        Self { ignores_passes: true, ..Self::default() }
    }

    /// What the banners said of a case, if anything.
    pub(super) fn take_case(&mut self, name: &str) -> Option<CaseEnd> {
        self.ended.remove(name).map(|(_, case)| case)
    }

    /// What the banners said of all cases, in order.
    pub(crate) fn take_cases(&mut self) -> Vec<CaseEnd> {
        let mut cases: Vec<_> = self.ended.drain().map(|(_, case)| case).collect();
        cases.sort_unstable_by_key(|&(position, _)| position);
        cases.into_iter().map(|(_, case)| case).collect()
    }

    /// The output since the last banner.
    pub(super) fn take_pending(&mut self) -> Log {
        self.pending.push(std::mem::take(&mut self.line));
        std::mem::take(&mut self.pending)
    }

    fn read(&mut self, line: &[u8]) {
        let Some((word, rest)) = banner(line) else { return self.pending.push(line) };
        let status = match word {
            b"RUN" => {
                (self.open, self.pending) = (Some(rest), Log::default());
                return self.pending.push(line);
            }
            b"==========" => return self.count(&rest),
            b"OK" => Status::Passed,
            b"SKIPPED" => Status::Skipped,
            b"FAILED" => Status::Failed,
            _ => return,
        };
        let Some(mut case) = verdict(&rest, status) else { return };
        self.open.take_if(|open| *open == case.name);
        self.pending.push(line);
        let log = self.take_pending();
        if status != Status::Passed {
            case.message = reason(&log);
            case.log = log;
        } else if self.ignores_passes {
            return;
        }
        // The summary repeats a verdict, and each rank of an MPI program gives its own.
        let earlier = self.ended.get(&case.name);
        let position = earlier.map_or(self.ended.len(), |(position, _)| *position);
        if earlier.is_none_or(|(_, old)| status.is_graver_than(old.status)) {
            self.ended.insert(case.name.clone(), (position, case));
        }
    }

    /// Reads `Running 3 tests from 1 test suite.` or `3 tests from 1 test suite ran.`
    fn count(&mut self, text: &str) {
        self.has_begun |= text.starts_with("Running ");
        if let Some(Ok(ran)) = text.split(' ').next().map(str::parse::<usize>) {
            self.ran = Some(ran.saturating_add(self.ran.unwrap_or(0)));
        }
    }
}

/// The word in a line's banner, and the text after it. What a case left on the line, or a
/// launcher's tag, may come first.
fn banner(line: &[u8]) -> Option<(&[u8], String)> {
    const WORDS: [&[u8]; 6] = [b"RUN", b"OK", b"SKIPPED", b"FAILED", b"==========", b"----------"];
    memchr::memchr_iter(b'[', line).find_map(|start| {
        let word = line.get(start + 1..start + BANNER)?.strip_suffix(b"] ")?.trim_ascii();
        WORDS.contains(&word).then(|| {
            let rest = String::from_utf8_lossy(&line[start + BANNER..]);
            (word, rest.trim_start_matches("\x1b[m").trim_end().to_owned())
        })
    })
}

/// Reads `Suite.Case, where GetParam() = 4 (12 ms)`, and not `2 tests, listed below:`.
fn verdict(text: &str, status: Status) -> Option<CaseEnd> {
    let timed = text.strip_suffix(" ms)").and_then(|text| text.rsplit_once(" ("));
    let (text, milliseconds) = timed.unwrap_or((text, "0"));
    let name = text.split(", where ").next()?;
    let is_name = name.split(' ').next()?.contains('.');
    let seconds = milliseconds.parse::<u32>().ok()? as f64 / 1000.0;
    is_name.then(|| CaseEnd { seconds, ..CaseEnd::new(name.to_owned(), status) })
}

/// The line that follows `FILE:LINE: Failure` or `FILE:LINE: Skipped`.
pub(crate) fn reason(log: &Log) -> Option<String> {
    let printed = log.to_bytes();
    let printed = String::from_utf8_lossy(&printed);
    let mut lines = printed.lines();
    lines.find(|line| line.ends_with(": Failure") || line.ends_with(": Skipped"))?;
    let says = |line: &&str| !line.is_empty() && banner(line.as_bytes()).is_none();
    lines.next().filter(says).map(super::one_line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graver_verdict_keeps_its_case_in_place() {
        let mut console = Console::default();
        let printed = b"[       OK ] A.a\n[       OK ] A.b\n[  FAILED  ] A.a\n[       OK ] A.c\n";
        console.take(Stream::Stdout, printed);
        let names: Vec<_> = console.take_cases().into_iter().map(|case| case.name).collect();
        assert_eq!(names, ["A.a", "A.b", "A.c"]);
    }

    #[test]
    fn banners_are_found_behind_tags_colours_and_unfinished_lines() {
        let mut console = Console::default();
        let printed = "[==========] Running 3 tests from 1 test suite.\n\
            [1,0]<stdout>:[ RUN      ] A.a\nno newline[       OK ] A.a (1500 ms)\n\
            \x1b[0;32m[ RUN      ] \x1b[mP/A.b/0\na.cpp:3: Failure\nFailed\n\
            [  FAILED  ] P/A.b/0, where GetParam() = (1, 2) (0 ms)\n[       OK ] P/A.b/0 (0 ms)\n\
            [  FAILED  ] 1 test, listed below:\n[  SKIPPED ] 1 test.\n[ RUN      ] A.c\n";
        printed.as_bytes().chunks(5).for_each(|piece| console.take(Stream::Stdout, piece));
        let cases = console.take_cases();
        let seen: Vec<_> = cases
            .iter()
            .map(|it| (&*it.name, it.status, it.seconds, it.message.as_deref()))
            .collect();
        let expected =
            [("A.a", Status::Passed, 1.5, None), ("P/A.b/0", Status::Failed, 0.0, Some("Failed"))];
        assert_eq!(seen, expected);
        assert_eq!(
            (console.open.as_deref(), console.has_begun, console.ran),
            (Some("A.c"), true, None)
        );
    }
}
