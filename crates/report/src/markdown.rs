//! Users' text in GitHub's Markdown: never markup, a link or a mention, and never long.

use crate::text;

const LONGEST_LINE: usize = 300;
const LOG_LINES: usize = 30;

/// A name or message as code. It is safe in a table's cell.
pub(crate) fn code(content: &str) -> String {
    let content = text::cut(&text::line(content), LONGEST_LINE);
    if content.trim().is_empty() || content.contains(['`', '|', '\\', '<', '>']) {
        // Markdown is still read inside the tag, but not in character references.
        format!("<code>{}</code>", references(&content, |_| true))
    } else {
        format!("`{content}`")
    }
}

/// A sentence that may hold users' text.
pub(crate) fn prose(content: &str) -> String {
    let content = text::cut(&text::line(content), LONGEST_LINE);
    let escaped = references(content.trim(), |found| !",.;:/'\"%()-?".contains(found));
    // GitHub makes links of addresses after it has resolved references; a tag splits them.
    escaped.replace("://", ":<span>//</span>").replace("www.", "www<span>.</span>")
}

/// The end of a log. Nothing but `</pre>` ends such a block, so blank lines are safe in it.
pub(crate) fn block(content: &str) -> String {
    let content = text::visible(content);
    let mut lines: Vec<_> = content.trim_end().lines().rev().take(LOG_LINES).collect();
    lines.reverse();
    let lines: Vec<_> =
        lines.iter().map(|line| text::html(&text::cut(line, LONGEST_LINE))).collect();
    format!("<pre>{}</pre>", lines.join("\n"))
}

/// Replaces the chosen punctuation by character references.
fn references(content: &str, chosen: impl Fn(char) -> bool) -> String {
    let escape = |found: char| match found.is_ascii_punctuation() && chosen(found) {
        true => format!("&#{};", u32::from(found)),
        false => found.to_string(),
    };
    content.chars().map(escape).collect()
}
