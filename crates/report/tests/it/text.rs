//! Users' text in terminals, CI logs and Markdown.

use pulldown_cmark::{Options, Parser};
use rocsift_report::{plain, plain_lines};
use rocsift_testkit::Scratch;

use crate::fixtures::write_nasty;

#[test]
fn plain_text_keeps_what_is_harmless() {
    for (text, expected) in [
        ("tests/a.py::test[é-1] ## x", "tests/a.py::test[é-1] ## x"),
        ("\x1b[1;31mred\x1b[0m", "red"),
        ("\x1b]0;title\x07a\x1b]8;;http://e.test\x1b\\b", "ab"),
        ("\x1b]never ends", r"\u{1b}]never ends"),
        ("a\r\nb\rc\td\u{9b}\u{202e}", r"a\nb\nc\td\u{9b}\u{202e}"),
        ("  ::add-mask::x", r"  \::add-mask::x"),
        (":\x1b[m:error::x", r"\::error::x"),
        ("a ##[error] ##vso[x] ##teamcity[y]", r"a ##\[error] ##\vso[x] ##\teamcity[y]"),
    ] {
        assert_eq!(plain(text), expected);
    }
    assert_eq!(plain_lines("a\tb\r::error::x\n"), "a\tb\n\\::error::x\n");
}

#[test]
fn no_mixture_gets_a_command_or_an_escape_through() {
    let pieces =
        [":", "#", "[", "]", "\x1b", "m", "\n", "\r", " ", "\u{a0}", "\u{85}", "\x07", "\\", "é"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..10).map(|_| random.choice(pieces).unwrap()).collect();
        assert!(!plain(&text).contains('\n'), "{text:?}");
        for line in plain_lines(&text).split('\n').chain([plain(&text).as_str()]) {
            let is_command = line.trim_start().starts_with("::") || line.contains("##[");
            assert!(!is_command && !line.contains(char::is_control), "{text:?}");
        }
    }
}

#[test]
fn the_summary_renders_to_our_own_markup_alone() {
    let summary = write_nasty(&Scratch::with(&[])).summary;
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, Parser::new_ext(&summary, Options::all()));
    let ours =
        ["h2", "h3", "h4", "p", "ul", "li", "code", "pre", "span", "strong", "details", "summary"];
    for tag in html.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
        assert!(ours.contains(&tag.trim_start_matches('/')), "<{tag}> in\n{html}");
    }
    assert_eq!(
        (html.matches("<strong>").count(), html.matches("</pre>").count()),
        (1, 2),
        "{html}"
    );
    assert!(html.contains("`a|b` [l](http://e.test) **b** &amp;amp;"), "{html}");
}
