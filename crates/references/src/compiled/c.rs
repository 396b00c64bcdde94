//! Finds the calls in C, C++, HIP and CUDA.

use rocsift_syntax::text::{self, ARGUMENT, UNKNOWN};
use rustc_hash::FxHashSet;

use super::functions::{Function, includes_framework, is_common_word, may_read};
use super::lexer::{Lexer, Token};
use super::scan::{Action, Facts, Scanner, value};
use crate::names::looks_like_path;

/// The facts of a text, whichever of its branches are compiled.
pub(super) fn facts(text: &[u8]) -> Facts {
    let mut scanner = Scanner::new(text, false);
    let mut before = [const { Token::Mark(b';') }; 3];
    let mut argv = None;
    while let Some(token) = scanner.lexer.next() {
        match &token {
            Token::Name(b"main") => {
                scanner.facts.has_main = true;
                argv = argv.or(scanner.parameter());
            }
            Token::Name(name) => {
                if let Some(function) = Function::named(name) {
                    scanner.function(name, function, &before, argv);
                }
            }
            Token::String(string) => {
                scanner.string(string);
                if let [_, Token::Name(function), Token::Mark(b'(')] = before
                    && may_read(function)
                    && Function::named(function).is_none()
                {
                    let path = Some(text::decode(string)).filter(|it| looks_like_path(it));
                    scanner.facts.handed.extend(path);
                }
                // As `dlsym` is given it.
                if Function::named(string) == Some(Function::Compile) {
                    scanner.note(string, Action::Compile);
                }
            }
            Token::Include(line) if memchr::memmem::find(line, b"boost/process").is_some() => {
                scanner.note(b"boost::process", Action::Anything);
            }
            Token::Include(line) => scanner.facts.includes_framework |= includes_framework(line),
            Token::Mark(_) => {}
        }
        let [_, second, third] = before;
        before = [second, third, token];
    }
    scanner.doubt_arguments(argv);
    scanner.finish()
}

impl<'t> Scanner<'t> {
    /// The second parameter of the function whose name was the last token.
    fn parameter(&self) -> Option<&'t [u8]> {
        let mut ahead = self.lexer.clone();
        (ahead.next()? == Token::Mark(b'(')).then_some(())?;
        let parameter = ahead.arguments().into_iter().nth(1)?;
        parameter
            .into_iter()
            .rev()
            .find_map(|it| if let Token::Name(name) = it { Some(name) } else { None })
    }

    fn function(
        &mut self,
        name: &[u8],
        function: Function,
        before: &[Token<'t>; 3],
        argv: Option<&[u8]>,
    ) {
        let mut ahead = self.lexer.clone();
        let mut next = ahead.next();
        let owner =
            if let [_, Token::Name(owner), Token::Mark(b'@')] = before { *owner } else { b"" };
        let is_named = matches!(next, Some(Token::Name(_)));
        let is_defined = before[1] == Token::Name(b"define");
        let is_declared =
            matches!(before[2], Token::Name(word) if !is_defined && may_be_type(word));
        match function {
            Function::Filesystem if owner.ends_with(b"fs") || owner == b"filesystem" => {}
            // A `using`, another alias or the argument's type may lead there.
            Function::Filesystem
                if next != Some(Token::Mark(b'('))
                    || is_declared
                    || owner == b"std"
                    || before[2] == Token::Mark(b'.')
                    || !self.holds(&[b"filesystem"])
                    || !owner.is_empty() && !self.holds(&[b"namespace ", owner, b" ="]) =>
            {
                return;
            }
            Function::Import if name.starts_with(b"import") && !owner.starts_with(b"module") => {
                return;
            }
            // Another namespace's function of that name. If it calls the real one, that counts.
            Function::Shell if owner != b"std" && may_be_type(owner) => return,
            Function::Stream => match (&next, ahead.clone().next()) {
                (Some(Token::Mark(b'&' | b'*' | b'@') | Token::Name(b"const")), _) => return,
                (Some(Token::Name(_)), Some(Token::Mark(b'='))) => return,
                (Some(Token::Name(stream)), Some(Token::Mark(b';')))
                    if self.is_only_opened_later(stream) =>
                {
                    return;
                }
                (Some(Token::Name(_)), _) => next = ahead.next(),
                _ => {}
            },
            _ if before[2] == Token::Mark(b'.') => match before[1] {
                Token::Name(stream) if self.holds(&[b"ofstream ", stream]) => return,
                _ if name != b"open" && is_common_word(name) => return,
                _ => {}
            },
            _ if is_declared && function != Function::Anything => return,
            _ => {}
        }
        let is_called = next == Some(Token::Mark(b'('))
            || function == Function::Stream && next == Some(Token::Mark(b'{'));
        // A variable of that name is read in conditions and sums, and hardly in these places.
        let is_alone = |open: u8, close: &[u8]| {
            before[2] == Token::Mark(open) && close.iter().any(|&it| next == Some(Token::Mark(it)))
        };
        let is_pointer = before[1..] == [Token::Mark(b')'), Token::Mark(b'=')]
            || name == b"open" && is_alone(b'{', b"},") && before[1] == Token::Mark(b'=')
            || is_alone(b'(', b")") && ahead.clone().next() == Some(Token::Mark(b'('));
        let arguments = match is_called {
            true => ahead.arguments(),
            false if is_common_word(name) && owner != b"std" && !is_defined && !is_pointer => {
                return;
            }
            false if next == Some(Token::Mark(b'@')) => return,
            false => vec![vec![Token::Mark(b'?')]],
        };
        // A prototype, a constructor's initialiser, or a function of the same name.
        let is_other = matches!(arguments[0][..], [] | [Token::Name(b"const" | b"char"), ..])
            || is_called
                && name == b"system"
                && (arguments.len() > 1 || ahead.next() == Some(Token::Mark(b'{')));
        if let Some(action) = action(function, &arguments, argv).filter(|_| !is_other) {
            self.note(name, action);
        }
        // `ifstream a(x), b(y);`
        while let (
            Function::Stream,
            true,
            Some(Token::Mark(b',')),
            Some(Token::Name(_)),
            Some(Token::Mark(b'(' | b'{')),
        ) = (function, is_named, ahead.next(), ahead.next(), ahead.next())
        {
            action(function, &ahead.arguments(), argv)
                .into_iter()
                .for_each(|it| self.note(name, it));
        }
    }

    /// Whether each file of a stream that is declared without one shows in a call of `open` that
    /// counts. A member may get its file in a constructor, and an output stream may share its name.
    fn is_only_opened_later(&self, stream: &[u8]) -> bool {
        let initialised = || {
            let mut tokens = Lexer::new(self.lexer.text, false).peekable();
            let mut names = FxHashSet::default();
            while let Some(token) = tokens.next() {
                if let (Token::Name(name), Some(Token::Mark(b'(' | b'{'))) = (token, tokens.peek())
                {
                    names.insert(name);
                }
            }
            names
        };
        self.holds(&[stream, b".open("])
            && !self.holds(&[b"ofstream ", stream])
            && !self.initialised.get_or_init(initialised).contains(stream)
    }

    fn holds(&self, pieces: &[&[u8]]) -> bool {
        memchr::memmem::find(self.lexer.text, &pieces.concat()).is_some()
    }

    /// What `main` is given is declared by its caller, unless other code has it in its hands too.
    fn doubt_arguments(&mut self, argv: Option<&[u8]>) {
        let argument = Action::Open(ARGUMENT.into());
        let opened = self.facts.calls.iter().filter(|call| call.2 == argument).count();
        let uses =
            |name| Lexer::new(self.lexer.text, false).filter(|it| *it == Token::Name(name)).count();
        if opened > 0 && argv.is_none_or(|name| uses(name) > opened + 1) {
            let calls = self.facts.calls.iter_mut().filter(|call| call.2 == argument);
            calls.for_each(|call| call.2 = Action::Open(UNKNOWN.into()));
        }
    }
}

fn action(function: Function, arguments: &[Vec<Token<'_>>], argv: Option<&[u8]>) -> Option<Action> {
    let is_null =
        |it: &Vec<Token<'_>>| matches!(it[..], [.., Token::Name(b"NULL" | b"nullptr" | b"0")]);
    let text = |at: usize| arguments.get(at).map_or(UNKNOWN.into(), |it| value(it));
    let is_given = |at: usize| !arguments.get(at).is_some_and(|it| it.len() == 1 && is_null(it));
    match function {
        Function::Shell => is_given(0).then(|| Action::Shell(text(0))),
        Function::Start(at) => {
            let rest = arguments.iter().skip(at + 2).filter(|it| !is_null(it)).map(|it| value(it));
            let list = (text(at + 1) == UNKNOWN.to_string()).then(|| UNKNOWN.into());
            Some(Action::Start([text(at)].into_iter().chain(list).chain(rest).collect()))
        }
        Function::Load(at) => is_given(at).then(|| Action::Load(text(at))),
        Function::Open(_) | Function::Stream | Function::Filesystem => {
            let at = if let Function::Open(at) = function { at } else { 0 };
            let writes = arguments.get(at + 1).is_some_and(|mode| match &mode[..] {
                [Token::String(mode)] => {
                    matches!(mode[..], [b'w' | b'a'] | [b'w' | b'a', b'b' | b't'])
                }
                flags => {
                    flags.contains(&Token::Name(b"O_WRONLY")) && !flags.contains(&Token::Mark(b'?'))
                }
            });
            match arguments.get(at).map(Vec::as_slice) {
                _ if writes => None,
                Some([Token::Name(name), Token::Mark(b'['), _, Token::Mark(b']'), rest @ ..])
                    if Some(*name) == argv
                        && matches!(
                            rest,
                            [] | [Token::Mark(b'+'), Token::Name([b'0'..=b'9', ..])]
                        ) =>
                {
                    Some(Action::Open(ARGUMENT.into()))
                }
                _ => Some(Action::Open(text(at))),
            }
        }
        Function::Import => Some(Action::Import(text(0))),
        Function::Compile => Some(Action::Compile),
        Function::Anything => Some(Action::Anything),
    }
}

/// Whether the word before a function's name makes that a declaration.
fn may_be_type(word: &[u8]) -> bool {
    let starts_expression = matches!(
        word,
        b"return" | b"else" | b"do" | b"co_return" | b"throw" | b"and" | b"or" | b"not"
    );
    !starts_expression && word.iter().any(u8::is_ascii_lowercase)
}
