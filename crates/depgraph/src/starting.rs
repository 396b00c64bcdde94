//! Tells whether C or C++ code starts other programs.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::mentions::is_in_name;

/// The C library's ways to start a program: how their names begin, and how they may end.
const CALLS: [(&str, &[&str]); 4] = [
    ("system", &[""]),
    ("popen", &[""]),
    ("posix_spawn", &["", "p"]),
    ("exec", &["l", "le", "lp", "v", "ve", "vp", "vpe", "veat"]),
];

/// Four plain searches take a fraction of the time of one automaton, as these letters are common.
static STEMS: LazyLock<[Finder<'_>; 4]> =
    LazyLock::new(|| CALLS.map(|(stem, _)| Finder::new(stem)));

pub(crate) fn starts_programs(text: &[u8]) -> bool {
    STEMS.iter().zip(CALLS).any(|(finder, (stem, endings))| {
        finder.find_iter(text).any(|at| is_call(&text[..at], &text[at + stem.len()..], endings))
    })
}

fn is_call(before: &[u8], after: &[u8], endings: &[&str]) -> bool {
    let mut rests = endings.iter().filter_map(|ending| after.strip_prefix(ending.as_bytes()));
    // GNU's style puts a space before the bracket, and so does prose.
    let opens =
        |rest: &[u8]| rest.starts_with(b"(") || rest.starts_with(b" (") && !is_prose(before);
    !before.last().is_some_and(is_in_name) && rests.any(opens)
}

/// Whether the last line is a comment of no great length.
fn is_prose(text: &[u8]) -> bool {
    let lines = text[text.len().saturating_sub(256)..].split(|&byte| byte == b'\n').skip(1);
    let line = lines.last().unwrap_or_default().trim_ascii_start();
    [b"//", b"/*", b"* "].iter().any(|start| line.starts_with(*start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_counts_in_any_style() {
        for code in ["std::system(x)", "// a\n  system (x);", "*out = popen (x, y)", "execvpe(x)"] {
            assert!(starts_programs(code.as_bytes()), "{code}");
        }
    }

    #[test]
    fn other_names_and_prose_do_not() {
        for code in ["filesystem()", "execute(x)", "exec(x)", "\n  /// a system (if any)"] {
            assert!(!starts_programs(code.as_bytes()), "{code}");
        }
    }
}
