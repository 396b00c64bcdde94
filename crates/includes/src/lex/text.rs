//! A file's text without comments and layout, cut at its conditionals, for comparing two versions.

use std::io::Write;
use std::ops::Range;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::Xxh3Default;

use super::outline::{Role, role};
use super::scanner::{Piece, Scanner};
use super::source::Source;
use super::{Dialect, identifier, is_blank};
use crate::record::Taken;

pub(crate) struct LiveText {
    /// Each stretch of text, after the conditional directive that precedes it.
    sections: Vec<Section>,
    /// The compiler would reject the file whichever branches are live.
    pub malformed: bool,
    /// Whether a warning may fail the build.
    strict: bool,
}

#[derive(Default)]
struct Section {
    role: Option<Role>,
    directive: Vec<u8>,
    /// The directive's line, if lines matter.
    line: usize,
    /// The innermost branch around the text; 0 outside all.
    branch: u32,
    text: Vec<u8>,
}

impl LiveText {
    pub(crate) fn new(bytes: &[u8], dialect: Dialect, lines_matter: bool) -> Self {
        Self::read(bytes, dialect, lines_matter, true)
    }

    /// The lines of the branches that are not among the `live` ones.
    pub(crate) fn dead_lines(
        bytes: &[u8],
        dialect: Dialect,
        live: &FxHashSet<u32>,
    ) -> Vec<Range<usize>> {
        let Self { sections, malformed, .. } = Self::read(bytes, dialect, true, false);
        let pairs = sections.windows(2).filter(|_| !malformed);
        let dead = pairs.filter(|pair| pair[0].branch != 0 && !live.contains(&pair[0].branch));
        dead.map(|pair| pair[0].line + 1..pair[1].line).collect()
    }

    fn read(bytes: &[u8], dialect: Dialect, lines_matter: bool, with_text: bool) -> Self {
        let source = Source::new(bytes, dialect);
        let mut scanner = Scanner::new(&source, dialect);
        let pieces = Scanner::new(&source, dialect);
        let mut writer = Writer {
            source: &source,
            pieces,
            lines_matter,
            with_text,
            strict: dialect.has(Dialect::STRICT_LAYOUT),
            bad_comment: false,
            token_end: 0,
            counted: 0,
            line: 1,
            marked: 0,
        };
        let (mut sections, mut section) = (Vec::new(), Section::default());
        let (mut nesting, mut written) = (Nesting::default(), 0);
        while let Some(line) = scanner.next_line() {
            if source.text[line.range.start] == b'"' {
                continue;
            }
            writer.write(written, line.range.start, &mut section.text);
            written = line.range.end;
            let keyword = identifier(&line.text).0;
            let known =
                dialect.has(Dialect::ELIFDEF) || !matches!(keyword, b"elifdef" | b"elifndef");
            let Some(role) = role(keyword).filter(|_| known) else {
                // The line is kept as well: a header's name can hold what looks like a comment.
                writer.write(line.range.start, line.range.end, &mut section.text);
                section.text.extend([b"\n", &line.text[..], b"\n"].concat());
                continue;
            };
            let next = Section {
                role: Some(role),
                line: writer.line_at(line.range.start),
                branch: nesting.apply(role, keyword == b"else"),
                directive: line.text,
                text: Vec::new(),
            };
            sections.push(std::mem::replace(&mut section, next));
        }
        writer.write(written, source.text.len(), &mut section.text);
        sections.push(section);
        let unbalanced = nesting.broken || !nesting.open.is_empty();
        let malformed = scanner.unterminated || writer.bad_comment || unbalanced;
        Self { sections, malformed, strict: writer.strict }
    }

    /// Whether both have the same conditionals, so that the same branches are live in both.
    pub(crate) fn branches_like(&self, other: &Self) -> bool {
        self.sections
            .iter()
            .map(|it| &it.directive)
            .eq(other.sections.iter().map(|it| &it.directive))
    }

    /// Whether the two differ only in comments and layout.
    pub(crate) fn reads_like(&self, other: &Self) -> bool {
        let same = |(a, b): (&Section, &Section)| a.text == b.text;
        !self.malformed
            && !other.malformed
            && self.branches_like(other)
            && self.sections.iter().zip(&other.sections).all(same)
    }

    /// Stands for what the compiler sees when these branches, in order, are live. A condition is
    /// part of that only where it was not decided.
    pub(crate) fn digest(&self, taken: &[Taken]) -> u128 {
        let mut hasher = Xxh3Default::new();
        // For each open conditional, whether one of its branches was undecided.
        let mut undecided = Vec::new();
        // For each, whether it stands in live text.
        let (mut evaluated, mut was_live) = (Vec::new(), true);
        for section in &self.sections {
            let live = find(taken, section.branch);
            match section.role {
                Some(Role::Opens) => evaluated.push(was_live),
                Some(Role::Closes) => _ = evaluated.pop(),
                _ => {}
            }
            was_live = live.is_some();
            if self.strict && evaluated.last() == Some(&true) {
                section.valued_macros().for_each(|name| hasher.update(name));
            }
            match section.role {
                Some(Role::Opens) => undecided.push(false),
                Some(Role::Closes) if undecided.pop() == Some(true) => hasher.update(b"\n#endif\n"),
                _ => {}
            }
            if let (Some(Role::Opens | Role::Continues), Some(branch), Some(seen)) =
                (section.role, live, undecided.last_mut())
            {
                if !branch.is_certain() {
                    hasher.update(format!("\n#{seen} {} ", section.line).as_bytes());
                    hasher.update(&[&section.directive[..], b"\n"].concat());
                    *seen = true;
                } else if *seen {
                    hasher.update(b"\n#else\n");
                }
            }
            if live.is_some() {
                hasher.update(&section.text);
            }
        }
        hasher.digest128()
    }

    /// The branches, 0 included, that hold a word which is nowhere in `other`.
    pub(crate) fn branches_new_since(&self, other: &Self) -> FxHashSet<u32> {
        let known: FxHashSet<_> = other.sections.iter().flat_map(Section::words).collect();
        let is_new = |section: &&Section| section.words().any(|word| !known.contains(word));
        self.sections.iter().filter(is_new).map(|section| section.branch).collect()
    }
}

fn find(taken: &[Taken], branch: u32) -> Option<Taken> {
    let found = taken.binary_search_by_key(&branch, |taken| taken.branch()).ok();
    found.map(|index| taken[index]).or((branch == 0).then_some(Taken::new(0, true)))
}

impl Section {
    /// The macros whose values its condition takes. `-Wundef` objects to one that is not defined.
    fn valued_macros(&self) -> impl Iterator<Item = &[u8]> {
        let (keyword, condition) = identifier(&self.directive);
        let condition = if matches!(keyword, b"if" | b"elif") { condition } else { b"" };
        let words = condition.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_');
        let mut previous: &[u8] = b"";
        words.filter(|word| word.first().is_some_and(|it| !it.is_ascii_digit())).filter(
            move |&word| std::mem::replace(&mut previous, word) != b"defined" && word != b"defined",
        )
    }

    fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.text.split(|&byte| byte == b' ').filter(|word| !word.is_empty())
    }
}

/// Numbers branches as an outline does.
#[derive(Default)]
struct Nesting {
    /// Each open branch, and whether it is an `#else`.
    open: Vec<(u32, bool)>,
    count: u32,
    broken: bool,
}

impl Nesting {
    /// Returns the branch that the text after the directive is in.
    fn apply(&mut self, role: Role, is_else: bool) -> u32 {
        if role != Role::Opens {
            let closed = self.open.pop();
            self.broken |= closed.is_none_or(|(_, was_else)| was_else && role == Role::Continues);
        }
        if role != Role::Closes {
            self.count += 1;
            self.open.push((self.count, is_else));
        }
        self.open.last().map_or(0, |&(branch, _)| branch)
    }
}

/// Copies text with one space after each run of tokens, and marks the lines if they matter.
struct Writer<'a> {
    source: &'a Source<'a>,
    pieces: Scanner<'a>,
    lines_matter: bool,
    /// Without it, only the lines are counted.
    with_text: bool,
    /// Indentation is kept, and a `bad_comment` is looked for.
    strict: bool,
    bad_comment: bool,
    token_end: usize,
    /// `line` counts the line ends before this offset.
    counted: usize,
    line: usize,
    marked: usize,
}

impl Writer<'_> {
    fn write(&mut self, mut at: usize, end: usize, out: &mut Vec<u8>) {
        let text = &self.source.text;
        let mut floor = at;
        while self.with_text && at < end {
            let piece = match text[at] {
                b'/' | b'"' | b'\'' => self.pieces.piece(floor, at),
                byte if is_blank(byte) || byte == b'\n' => Piece::Comment(at + 1),
                _ => Piece::Other(at + 1),
            };
            let (Piece::Comment(next) | Piece::Literal(next) | Piece::Other(next)) = piece;
            let next = next.min(end);
            if self.strict && matches!(piece, Piece::Comment(_)) {
                self.bad_comment |= self.draws_warning(at, next);
            }
            match piece {
                Piece::Comment(_) if marks_fallthrough(&text[at..next]) => out.extend(b"\x03 "),
                Piece::Comment(_) => separate(out),
                _ => self.token(at, next, out),
            }
            if next > at + 1 {
                floor = next;
            }
            at = next;
        }
        separate(out);
    }

    /// Whether `-Wcomment` objects to the comment.
    fn draws_warning(&self, start: usize, end: usize) -> bool {
        match &self.source.text[start..end] {
            [b'/', b'*', body @ .., b'*', b'/'] => memchr::memmem::find(body, b"/*").is_some(),
            [b'/', b'/', ..] => !self.source.splices_within(start, end + 1).is_empty(),
            _ => false,
        }
    }

    fn token(&mut self, start: usize, end: usize, out: &mut Vec<u8>) {
        let gap = &self.source.text[std::mem::replace(&mut self.token_end, end)..start];
        if self.strict
            && let Some(line_end) = memchr::memrchr(b'\n', gap)
        {
            out.extend([b"\x04", &gap[line_end + 1..], b"\x04"].concat());
        }
        let line = self.line_at(start);
        if std::mem::replace(&mut self.marked, line) != line {
            let _ = write!(out, "\x01{line}\x01");
        }
        out.extend_from_slice(&self.source.text[start..end]);
        // A raw string keeps its splices.
        if start > 0 && self.source.text[start - 1] == b'R' {
            for splice in self.source.splices_within(start, end) {
                let _ = write!(out, "\x02{}\x02", splice - start);
            }
        }
    }

    fn line_at(&mut self, at: usize) -> usize {
        if !self.lines_matter {
            return 0;
        }
        self.line +=
            self.source.text[self.counted..at].iter().filter(|&&byte| byte == b'\n').count();
        self.counted = at;
        self.line + self.source.splices.partition_point(|&splice| splice <= at)
    }
}

/// GCC reads such a comment, and without it `-Wextra -Werror` fails the build.
fn marks_fallthrough(comment: &[u8]) -> bool {
    let starts = |text: &[u8], word: &[u8]| {
        text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    memchr::memchr2_iter(b'f', b'F', comment).any(|at| {
        let rest = &comment[at..];
        starts(rest, b"fall") && rest[4..].windows(3).take(3).any(|it| starts(it, b"thr"))
    })
}

fn separate(out: &mut Vec<u8>) {
    if out.last().is_some_and(|&last| last != b' ' && last != b'\n') {
        out.push(b' ');
    }
}
