//! Output for people. Every name that comes from a project goes through `plain` first.

pub(crate) mod audit;
pub(crate) mod plan;
pub(crate) mod progress;
pub(crate) mod results;
pub(crate) mod stress;

use std::io::{self, Write};

/// The colours. They are dropped where the output is no terminal.
pub(crate) mod style {
    use anstyle::{AnsiColor, Style};

    pub(crate) const BOLD: Style = Style::new().bold();
    pub(crate) const DIM: Style = Style::new().dimmed();
    pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
    pub(crate) const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();
    pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
}

/// How many rows a list shows unless all are asked for.
const SHORT_LIST: usize = 20;

pub(crate) fn most_rows(verbose: bool) -> usize {
    if verbose { usize::MAX } else { SHORT_LIST }
}

/// Writes up to `most` rows of a name and a remark, with the remarks aligned.
pub(crate) fn table(
    out: &mut dyn Write,
    rows: impl ExactSizeIterator<Item = (String, String)>,
    most: usize,
) -> io::Result<()> {
    use rocsift_pipeline::report::plain;
    use style::DIM;

    let left_out = rows.len().saturating_sub(most);
    let rows: Vec<_> =
        rows.take(most).map(|(name, remark)| (plain(&name), plain(&remark))).collect();
    let width = rows
        .iter()
        .map(|(name, _)| name.chars().count())
        .filter(|&width| width <= 60)
        .max()
        .unwrap_or(0);
    for (name, remark) in rows {
        writeln!(out, "  {name:width$}  {DIM}{remark}{DIM:#}")?;
    }
    if left_out > 0 {
        writeln!(out, "  {DIM}and {left_out} more{DIM:#}")?;
    }
    Ok(())
}

/// `1 test`, `2 tests`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
