//! The lines that GoogleTest sends to `GTEST_STREAM_RESULT_TO`.

/// One of them. A program sends them whatever it has done to the printer of its banners.
#[derive(Debug, PartialEq)]
pub(crate) enum Event {
    ProgramStart,
    SuiteStart(String),
    /// The name has no suite in it.
    CaseStart(String),
    /// A failure, a skip or a `SUCCEED()`. The line does not say which.
    Remark {
        place: String,
        message: String,
    },
    /// A case that did not pass has either failed or skipped itself.
    CaseEnd {
        passed: bool,
        seconds: f64,
    },
    SuiteEnd {
        failed: bool,
    },
    ProgramEnd,
}

impl Event {
    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        let line = String::from_utf8_lossy(line);
        let line = line.strip_prefix("event=")?;
        let (kind, fields) = line.split_once('&').unwrap_or((line, ""));
        let field = |key: &str| fields.split('&').find_map(|it| it.strip_prefix(key));
        // Names are not escaped.
        let name = || fields.strip_prefix("name=").map(str::to_owned);
        Some(match kind {
            "TestProgramStart" => Self::ProgramStart,
            "TestCaseStart" => Self::SuiteStart(name()?),
            "TestStart" => Self::CaseStart(name()?),
            "TestPartResult" => Self::Remark {
                place: format!("{}:{}", unescape(field("file=")?), field("line=")?),
                message: unescape(field("message=")?),
            },
            "TestEnd" => Self::CaseEnd {
                passed: field("passed=")? == "1",
                seconds: f64::from(
                    field("elapsed_time=")?.strip_suffix("ms")?.parse().unwrap_or(0_u32),
                ) / 1000.0,
            },
            "TestCaseEnd" => Self::SuiteEnd { failed: field("passed=")? != "1" },
            "TestProgramEnd" => Self::ProgramEnd,
            _ => return None,
        })
    }
}

/// GoogleTest escapes these four characters, and no others.
fn unescape(text: &str) -> String {
    text.replace("%0A", "\n").replace("%3D", "=").replace("%26", "&").replace("%25", "%")
}
