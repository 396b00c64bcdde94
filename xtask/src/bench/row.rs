//! One line of the table.

use std::fmt;

use super::measure::Cost;

pub(super) const HEADER: &str = "\
| Work | rocsift | Compared with | Result | Target | Met |
|---|---|---|---|---|---|";

pub(super) struct Row {
    pub work: String,
    pub ours: String,
    pub peer: String,
    pub result: String,
    pub target: &'static str,
    pub met: bool,
}

impl Row {
    /// A row that gives the peer's costs as multiples of ours.
    pub(super) fn against(
        work: impl Into<String>,
        ours: Cost,
        (name, peer): (&str, Cost),
        (target, met): (&'static str, bool),
    ) -> Self {
        let (cpu, wall) = (ratio(peer.cpu / ours.cpu), ratio(peer.wall / ours.wall));
        Self {
            work: work.into(),
            ours: ours.to_string(),
            peer: format!("`{name}`: {peer}"),
            result: format!("peer takes {cpu} CPU, {wall} wall"),
            target,
            met,
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, ours, peer, result, target, met } = self;
        let met = if *met { "yes" } else { "**no**" };
        write!(f, "| {work} | {ours} | {peer} | {result} | {target} | {met} |")
    }
}

pub(super) fn ratio(value: f64) -> String {
    format!("{}×", rounded(value))
}

/// About three significant digits.
pub(super) fn rounded(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
