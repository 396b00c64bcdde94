//! Finds the `#include` lines within strings: code that a program compiles when it runs.

use memchr::memmem;

use crate::includers::included_path;

/// The paths that the strings of a C or C++ source include.
pub(crate) fn includes(text: &[u8]) -> Vec<&[u8]> {
    let raw = raw_strings(text);
    let is_quoted = |&at: &usize| {
        let line = &text[memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1)..at];
        let is_in_raw = raw.get(raw.partition_point(|string| string.end <= at));
        // A message may say "please #include <x>", but code starts a string or a line of one.
        let start = line.trim_ascii_end();
        let starts_line =
            start.ends_with(b"\\n") || start.ends_with(b"\"") || start.ends_with(b"'");
        is_in_raw.is_some_and(|string| string.start <= at)
            || starts_line && line.contains(&b'"') && !line.trim_ascii_start().starts_with(b"//")
    };
    let directives = memmem::find_iter(text, "#include").filter(is_quoted);
    directives.filter_map(|at| included_path(&text[at..])).collect()
}

fn raw_strings(text: &[u8]) -> Vec<std::ops::Range<usize>> {
    let (opening, mut strings, mut from) = (memmem::Finder::new("R\""), Vec::new(), 0);
    while let Some(start) = opening.find(&text[from..]).map(|at| from + at + 2) {
        from = start;
        let mut delimiter = text[start..].iter().take(17);
        let length = delimiter.position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
        if let Some(open) = length.map(|length| start + length).filter(|&at| text[at] == b'(') {
            let closing = [b")", &text[start..open], b"\""].concat();
            from = memmem::find(&text[open..], &closing).map_or(text.len(), |at| open + at);
            strings.push(open..from);
        }
    }
    strings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_in_strings_counts() {
        let text = br##"#include <real.h>
            auto a = "#include \"jit/a.h\"\n#include <b.h>\n";
            auto b = R"hip(
            #include <c.h>
            )" #include <d.h>
            )hip";
            #include "after.h"
            // "#include <comment.h>"
            fail("please #include <message.h>");"##;
        assert_eq!(includes(text), [b"jit/a.h".as_slice(), b"b.h", b"c.h", b"d.h"]);
    }
}
