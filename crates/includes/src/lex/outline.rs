//! A file reduced to the directives that decide what is read, ready to be run many times.

use std::hash::Hasher;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};
use xxhash_rust::xxh3::Xxh3Default;

use super::scanner::{Scanner, ends_in_macro_stack_pragma};
use super::source::Source;
use super::{Dialect, identifier, is_blank};
use crate::symbols::Symbols;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Directive {
    Define {
        name: u32,
        body: u32,
    },
    Undefine(u32),
    /// Starts the `number`th branch of the file, counted from 1. `next` indexes the directive that
    /// ends it.
    Branch {
        first: bool,
        test: Test,
        operand: u32,
        number: u32,
        next: u32,
    },
    EndIf,
    Read(Verb, Header),
    /// The header's name is what this expression expands to.
    ReadComputed(Verb, u32),
    Once,
    PushMacro(u32),
    PopMacro(u32),
    /// A `_Pragma` may save or restore this macro at any later point.
    Unsettle(u32),
    /// `#pragma GCC target` or `optimize`, which change built-in macros.
    Retarget,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Test {
    Defined,
    Undefined,
    Expression,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Include,
    IncludeNext,
    Import,
    Embed,
    AssemblerInclude,
    AssemblerEmbed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub name: u32,
    pub angled: bool,
}

pub(crate) struct Outline {
    pub directives: Box<[Directive]>,
    /// The macro whose definition turns every directive off.
    pub guard: Option<u32>,
    /// The rules by which another dialect might read the file differently.
    pub consulted: Dialect,
    /// Equal for two texts that have the same outline in every dialect.
    pub digest: u128,
}

impl Outline {
    pub(crate) fn new(bytes: &[u8], dialect: Dialect, symbols: &Symbols) -> Self {
        static ASSEMBLER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(".inc"));
        let source = Source::new(bytes, dialect);
        let mut scanner = Scanner::new(&source, dialect);
        let mut builder = Builder::new(symbols);
        let mut assembler = ASSEMBLER.find_iter(&source.text).peekable();
        loop {
            let line = scanner.next_line();
            let reached = line.as_ref().map_or(usize::MAX, |line| line.range.start);
            while let Some(at) = assembler.next_if(|&at| at < reached) {
                builder.assembler(&source.text[at..]);
            }
            let Some(line) = line else { break };
            if !line.text.starts_with(b"elifdef") && !line.text.starts_with(b"elifndef")
                || scanner.allows(Dialect::ELIFDEF)
            {
                builder.directive(&line.text);
            }
        }
        if scanner.consulted != Dialect::default() {
            builder.hasher.reset();
            builder.hasher.write(bytes);
        }
        builder.finish(scanner.consulted)
    }
}

/// The part that a directive plays in a conditional.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Opens,
    Continues,
    Closes,
}

pub(super) fn role(keyword: &[u8]) -> Option<Role> {
    match keyword {
        b"if" | b"ifdef" | b"ifndef" => Some(Role::Opens),
        b"elif" | b"elifdef" | b"elifndef" | b"else" => Some(Role::Continues),
        b"endif" => Some(Role::Closes),
        _ => None,
    }
}

struct Builder<'a> {
    symbols: &'a Symbols,
    directives: Vec<Directive>,
    /// The indexes of the branches that are open.
    open: Vec<usize>,
    branches: u32,
    hasher: Xxh3Default,
}

impl<'a> Builder<'a> {
    fn new(symbols: &'a Symbols) -> Self {
        let hasher = Xxh3Default::new();
        Self { symbols, directives: Vec::new(), open: Vec::new(), branches: 0, hasher }
    }

    fn directive(&mut self, line: &[u8]) {
        self.hasher.write(line);
        self.hasher.write_u8(b'\n');
        let (keyword, rest) = identifier(line);
        let rest = rest.trim_ascii_start();
        let directive = match (keyword, role(keyword)) {
            (_, Some(role)) => return self.conditional(role, keyword, rest),
            (b"define", _) => self.define(rest),
            (b"undef", _) => Directive::Undefine(self.symbols.macro_name(identifier(rest).0)),
            (b"include", _) => self.read(Verb::Include, rest),
            (b"include_next", _) => self.read(Verb::IncludeNext, rest),
            (b"import", _) => self.read(Verb::Import, rest),
            (b"embed", _) => self.read(Verb::Embed, rest),
            (b"pragma", _) => return self.pragma(rest),
            (b"_Pragma", _) if rest == b"\"once\"" => Directive::Once,
            (b"_Pragma", _) => return self.unsettle(rest),
            _ => return,
        };
        self.directives.push(directive);
    }

    fn define(&mut self, text: &[u8]) -> Directive {
        let (name, body) = identifier(text);
        self.unsettle(body);
        Directive::Define {
            name: self.symbols.macro_name(name),
            body: self.symbols.bodies.intern(body),
        }
    }

    fn unsettle(&mut self, text: &[u8]) {
        static ENDING: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("_macro"));
        for at in ENDING.find_iter(text) {
            let (before, operand) = text.split_at(at + ENDING.needle().len());
            if ends_in_macro_stack_pragma(before) {
                self.directives.push(Directive::Unsettle(self.quoted_macro(operand)));
            }
        }
    }

    /// The macro in `("NAME")`.
    fn quoted_macro(&self, text: &[u8]) -> u32 {
        let start = text.iter().take_while(|byte| b" (\\\"".contains(byte)).count();
        self.symbols.macro_name(identifier(&text[start..]).0)
    }

    fn read(&self, verb: Verb, operand: &[u8]) -> Directive {
        match self.symbols.header(operand) {
            Some(header) => Directive::Read(verb, header),
            None => Directive::ReadComputed(verb, self.symbols.expressions.intern(operand)),
        }
    }

    fn pragma(&mut self, text: &[u8]) {
        self.directives.push(match identifier(text) {
            (b"once", _) => Directive::Once,
            (b"push_macro", rest) => Directive::PushMacro(self.quoted_macro(rest)),
            (b"pop_macro", rest) => Directive::PopMacro(self.quoted_macro(rest)),
            (b"GCC", rest) if rest.starts_with(b" target") || rest.starts_with(b" optimize") => {
                Directive::Retarget
            }
            _ => return,
        });
    }

    /// Takes `.include "file"` and `.incbin "file"`, also from inside a string for `asm`.
    fn assembler(&mut self, text: &[u8]) {
        let (verb, rest) = match identifier(&text[1..]) {
            (b"include", rest) => (Verb::AssemblerInclude, rest),
            (b"incbin", rest) => (Verb::AssemblerEmbed, rest),
            _ => return,
        };
        let blanks = rest.iter().take_while(|&&byte| is_blank(byte)).count();
        let operand = &rest[blanks..rest.len().min(blanks + 4096)];
        let quoted = [&b"\""[..], b"\\\""].into_iter().find_map(|quote| {
            let rest = operand.strip_prefix(quote)?;
            Some(&rest[..memmem::find(rest, quote).unwrap_or(rest.len())])
        });
        let ends_string = matches!(operand, [b'"', b';' | b',' | b')', ..]);
        let literal = quoted.filter(|name| !name.iter().any(|byte| b"\"\\\n".contains(byte)));
        let goes_on = matches!(rest, [b'"', b' ' | b'\t' | b'\r' | b'\n' | b'"', ..]);
        let directive = match literal {
            // As in `#define INCBIN ".incbin"`.
            _ if goes_on && verb == Verb::AssemblerEmbed => {
                Directive::ReadComputed(verb, self.symbols.expressions.intern(b""))
            }
            _ if blanks == 0 || ends_string => return,
            Some(name) => Directive::Read(verb, self.symbols.header_named(name, false)),
            // A macro of either kind, or a neighbouring string, supplies the name.
            None if verb == Verb::AssemblerEmbed
                && !operand.first().is_some_and(u8::is_ascii_lowercase) =>
            {
                Directive::ReadComputed(verb, self.symbols.expressions.intern(b""))
            }
            None => return,
        };
        self.hasher.write(&[&[verb as u8], literal.unwrap_or_default(), b"\n"].concat());
        self.directives.push(directive);
    }

    fn conditional(&mut self, role: Role, keyword: &[u8], operand: &[u8]) {
        if role != Role::Opens && !self.close_branch() {
            return;
        }
        let (test, operand) = match keyword {
            b"endif" => return self.directives.push(Directive::EndIf),
            b"else" => (Test::Always, 0),
            b"if" | b"elif" => match plain_test(operand) {
                Some((test, name)) => (test, self.symbols.macro_name(name)),
                None => (Test::Expression, self.symbols.expressions.intern(operand)),
            },
            b"ifdef" | b"elifdef" => {
                (Test::Defined, self.symbols.macro_name(identifier(operand).0))
            }
            _ => (Test::Undefined, self.symbols.macro_name(identifier(operand).0)),
        };
        self.branches += 1;
        self.open.push(self.directives.len());
        let (first, number) = (role == Role::Opens, self.branches);
        self.directives.push(Directive::Branch { first, test, operand, number, next: 0 });
    }

    fn close_branch(&mut self) -> bool {
        let end = self.directives.len() as u32;
        let Some(open) = self.open.pop() else { return false };
        if let Directive::Branch { next, .. } = &mut self.directives[open] {
            *next = end;
        }
        true
    }

    fn finish(mut self, consulted: Dialect) -> Outline {
        while self.close_branch() {
            self.directives.push(Directive::EndIf);
        }
        let guard = match self.directives[..] {
            [
                Directive::Branch { test: Test::Undefined, operand, next, .. },
                ..,
                Directive::EndIf,
            ] if next as usize == self.directives.len() - 1 => Some(operand),
            _ => None,
        };
        Outline {
            directives: self.directives.into(),
            guard,
            consulted,
            digest: self.hasher.digest128(),
        }
    }
}

/// Recognises `defined(X)` and `!defined(X)`, which need no evaluation and may be guards.
fn plain_test(expression: &[u8]) -> Option<(Test, &[u8])> {
    let (test, rest) = match expression {
        [b'!', rest @ ..] => (Test::Undefined, rest.trim_ascii_start()),
        _ => (Test::Defined, expression),
    };
    let (b"defined", rest) = identifier(rest) else { return None };
    let name = match rest.trim_ascii() {
        [b'(', inner @ .., b')'] => inner.trim_ascii(),
        bare => bare,
    };
    matches!(identifier(name), ([_, ..], [])).then_some((test, name))
}
