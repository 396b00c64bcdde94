//! Users' text made harmless, and numbers made readable.

use std::fmt::Write;

use chrono::{DateTime, Utc};

/// Makes one line of users' text safe to print to a terminal or a CI log.
///
/// Escape sequences are dropped, line breaks and other control characters are spelled out, and what
/// GitHub, Azure or TeamCity would take for a command gets a backslash.
///
/// ```
/// assert_eq!(rocsift_report::plain("\x1b[31m::error::a\nb"), r"\::error::a\nb");
/// ```
pub fn plain(text: &str) -> String {
    without_commands(&line(text))
}

/// Like [`plain`], but keeps line breaks and tabs: for logs.
pub fn plain_lines(text: &str) -> String {
    visible(text).split_inclusive('\n').map(without_commands).collect()
}

fn without_commands(line: &str) -> String {
    let mut line = line.to_owned();
    for marker in ["[", "vso[", "teamcity["] {
        line = line.replace(&format!("##{marker}"), &format!("##\\{marker}"));
    }
    let indent = line.len() - line.trim_start().len();
    if line[indent..].starts_with("::") {
        line.insert(indent, '\\');
    }
    line
}

/// Text without escape sequences or invisible characters, but for line feeds and tabs.
pub(crate) fn visible(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((at, found)) = rest.char_indices().find(|&(_, found)| is_invisible(found)) {
        out.push_str(&rest[..at]);
        rest = &rest[at + found.len_utf8()..];
        match found {
            '\x1b' if let Some(after) = after_escape_sequence(rest) => rest = after,
            '\r' if rest.starts_with('\n') => {}
            '\r' => out.push('\n'),
            _ => _ = write!(out, "{}", found.escape_unicode()),
        }
    }
    out + rest
}

/// [`visible`] text on one line.
pub(crate) fn line(text: &str) -> String {
    visible(text).replace('\n', "\\n").replace('\t', "\\t")
}

/// Controls, line separators, overrides of the writing direction, and what XML forbids.
fn is_invisible(found: char) -> bool {
    let special = matches!(found, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
    special || (found.is_control() && !matches!(found, '\n' | '\t'))
}

/// What follows a complete CSI or OSC sequence whose ESC has been read.
fn after_escape_sequence(text: &str) -> Option<&str> {
    if let Some(control) = text.strip_prefix('[') {
        let end = control.trim_start_matches(|next| matches!(next, ' '..='?'));
        return end.strip_prefix(|last| matches!(last, '@'..='~'));
    }
    let end = text.strip_prefix(']')?.trim_start_matches(|next: char| !next.is_control());
    end.strip_prefix('\x07').or_else(|| end.strip_prefix("\x1b\\"))
}

/// At most `limit` characters, and an ellipsis if there were more.
pub(crate) fn cut(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((at, _)) => format!("{}…", &text[..at]),
        None => text.to_owned(),
    }
}

pub(crate) fn html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A name that is safe as one segment of a path, an object key or an artifact's name.
pub(crate) fn slug(text: &str) -> String {
    let keep = |found: char| found.is_ascii_alphanumeric() || "._-+".contains(found);
    let slug: String = text.chars().take(120).map(|c| if keep(c) { c } else { '_' }).collect();
    if slug.chars().all(|found| found == '.') { slug.replace('.', "_") } else { slug }
}

/// `1 test`, `20,922 tests`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub(crate) fn number(count: usize) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

pub(crate) fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        0..60 => format!("{seconds:.1} s"),
        60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        _ => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
    }
}

/// Seconds since the Unix epoch as a date.
pub(crate) fn time(seconds: f64) -> DateTime<Utc> {
    DateTime::from_timestamp(seconds as i64, 0).unwrap_or_default()
}
