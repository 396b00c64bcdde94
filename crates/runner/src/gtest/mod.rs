//! GoogleTest programs: the `gtest` kind of suite, and what ctest suites share with it.

mod console;
mod events;
mod follow;
mod linkage;
mod program;
mod suite;
pub(crate) mod whole;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::LazyLock;

pub(crate) use self::console::{Console, reason};
pub(crate) use self::events::Event;
pub(crate) use self::follow::Ending;
pub use self::linkage::holds_google_test;
pub(crate) use self::linkage::{Linkage, Linkages};
pub use self::program::GoogleTest;
pub(crate) use self::program::{Listing, filter, is_disabled, names_in, ordinary};
pub(crate) use self::suite::DEFINITION;
use crate::{Launch, Log, Status};

const LONGEST_MESSAGE: usize = 300;

/// How one execution of a case went.
#[derive(Debug)]
pub(crate) struct CaseEnd {
    /// `Suite.Case`.
    pub(crate) name: String,
    pub(crate) status: Status,
    pub(crate) seconds: f64,
    pub(crate) message: Option<String>,
    /// Empty for a pass.
    pub(crate) log: Log,
}

impl CaseEnd {
    pub(crate) fn new(name: String, status: Status) -> Self {
        Self { name, status, seconds: 0.0, message: None, log: Log::default() }
    }

    fn is_pass(&self) -> bool {
        self.status == Status::Passed
    }
}

/// The suite of a case.
pub(crate) fn suite_of(case: &str) -> &str {
    case.split_once('.').map_or(case, |(suite, _)| suite)
}

/// Whether a command's filter names a single case, as those of `gtest_discover_tests` do.
pub(crate) fn names_one_case(command: &[String]) -> bool {
    let filter = command.iter().rev().find_map(|word| word.strip_prefix("--gtest_filter="));
    filter.is_some_and(|filter| !filter.contains(['*', '?', ':', '-']))
}

/// A program's status and message, from its cases' names, statuses and messages, from the trouble
/// that it had outside them, and from the reason that it gave if it skipped them all at once.
pub(crate) fn sum_up<'a>(
    cases: impl Iterator<Item = (&'a str, Status, Option<&'a str>)>,
    trouble: Option<(Status, String)>,
    remark: Option<String>,
) -> (Status, Option<String>) {
    let gravest =
        cases.reduce(|one, other| if other.1.is_graver_than(one.1) { other } else { one });
    let (status, message) = match (gravest, trouble) {
        (case, Some((status, why))) if case.is_none_or(|case| !case.1.is_graver_than(status)) => {
            (status, why)
        }
        (None, _) => (Status::Skipped, remark.unwrap_or_else(|| "it ran no case".into())),
        (Some((_, Status::Passed, _)), _) => return (Status::Passed, None),
        (Some((_, Status::Skipped, why)), _) => {
            (Status::Skipped, why.unwrap_or("all its cases skipped themselves").into())
        }
        (Some((name, status, why)), _) => {
            (status, format!("{name}: {}", why.unwrap_or(status.as_str())))
        }
    };
    (status, Some(message))
}

/// Whether the program's events can come to us: they go over the loopback, and to one place only.
fn can_stream(launch: &Launch) -> bool {
    static HAS_LOOPBACK: LazyLock<bool> =
        LazyLock::new(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).is_ok());
    *HAS_LOOPBACK && !has_flag(launch, "stream_result_to")
}

/// Whether a flag of GoogleTest's is given, as an argument or as a variable.
fn has_flag(launch: &Launch, flag: &str) -> bool {
    let option = format!("gtest_{flag}");
    launch.var(option.to_uppercase()).is_some()
        || launch
            .arguments()
            .iter()
            .filter_map(|word| word.to_str())
            .any(|word| word.starts_with('-') && word.trim_start_matches('-').starts_with(&option))
}

/// A failure's text, which GoogleTest spreads over lines, as a result's message.
fn one_line(text: &str) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    words.flat_map(str::chars).take(LONGEST_MESSAGE).collect()
}
