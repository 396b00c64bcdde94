//! Splits CMake code into commands and arguments, without running it.

/// One call of a command. Variables and escapes in its arguments stay as written.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Statement {
    /// In lower case.
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
}

/// The calls in `text`. Whatever is not one is skipped, since CMake is the judge of syntax.
pub(crate) fn parse(mut text: &str) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut current = Statement { command: String::new(), args: Vec::new() };
    let mut depth = 0_usize;
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return statements };
        let rest = &text[first.len_utf8()..];
        text = match first {
            '#' => bracket(rest).or_else(|| rest.split_once('\n')).map_or("", |(_, rest)| rest),
            '(' => {
                depth += 1;
                rest
            }
            ')' => {
                if depth == 1 {
                    let args = std::mem::take(&mut current.args);
                    statements
                        .push(Statement { command: std::mem::take(&mut current.command), args });
                }
                depth = depth.saturating_sub(1);
                rest
            }
            _ => {
                let (word, rest) = word(text);
                match depth {
                    0 => current.command = word.to_ascii_lowercase(),
                    _ => current.args.push(word.to_owned()),
                }
                rest
            }
        };
    }
}

/// Splits off the argument that `text` starts with.
fn word(text: &str) -> (&str, &str) {
    if let Some(quoted) = text.strip_prefix('"') {
        let (inside, rest) = until(quoted, |c| c == '"');
        return (inside, rest.get(1..).unwrap_or(""));
    }
    bracket(text).unwrap_or_else(|| until(text, |c| c.is_whitespace() || "()#\"".contains(c)))
}

/// Splits before the first `stop` that no backslash escapes.
fn until(text: &str, stop: impl Fn(char) -> bool) -> (&str, &str) {
    let mut escaped = false;
    let end = text.find(|c| {
        let found = !escaped && stop(c);
        escaped = !escaped && c == '\\';
        found
    });
    text.split_at(end.unwrap_or(text.len()))
}

/// Splits `[=[inside]=]rest`.
fn bracket(text: &str) -> Option<(&str, &str)> {
    let after = text.strip_prefix('[')?;
    let inside = after.trim_start_matches('=');
    let close = format!("]{}]", &after[..after.len() - inside.len()]);
    let inside = inside.strip_prefix('[')?;
    Some(inside.split_once(&close).unwrap_or((inside, "")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_kind_of_argument_and_comment() {
        let found =
            parse("#[[ set(A)\n]] OPTION (B \"x \\\" )\" # no)\n [=[a]]b]=] (c\\ d))\nend()");
        assert_eq!(found.len(), 2);
        assert_eq!(found[0].command, "option");
        assert_eq!(found[0].args, ["B", "x \\\" )", "a]]b", "c\\ d"]);
    }

    #[test]
    fn finds_no_more_calls_in_noise_than_it_has_parentheses() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "()[]=#\"\\ \né\u{a0}a".chars().collect();
        for _ in 0..2000 {
            let text: String = (0..24).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert!(parse(&text).len() <= text.matches(')').count(), "{text:?}");
        }
    }
}
