//! Reads shell: a line, or a script with its variables as far as they are plain.

use std::path::{Path, PathBuf};

use rocsift_inventory::{Capabilities, Use};
use rocsift_syntax::shell::{self, Command, Item, Word, assignment};
use rocsift_syntax::text::{self, ARGUMENT, TEMPORARY, UNKNOWN};
use rustc_hash::FxHashMap;

use crate::{Reader, Scope};

/// The variables of one piece of shell code.
#[derive(Default)]
struct Variables {
    /// How often each name is set. Only one that is set once has a value that we can trust.
    counts: FxHashMap<String, usize>,
    values: FxHashMap<String, String>,
    /// Whether `$1` is an argument of the script, and not of a function.
    has_arguments: bool,
}

impl Variables {
    fn of(items: &[Item<'_>]) -> Self {
        let defines =
            |pair: &[Item<'_>]| matches!(pair, [Item::EnterSubshell, Item::LeaveSubshell]);
        let mut variables =
            Self { has_arguments: !items.windows(2).any(defines), ..Self::default() };
        for item in items {
            let Item::Command(Command { words, .. }) = item else { continue };
            for (at, word) in words.iter().enumerate() {
                let is_after = |names: &[&[u8]]| {
                    words[..at].iter().take(3).any(|it| names.contains(&&*it.text))
                };
                if word.text.contains(&b'=') || is_after(&[b"for", b"read", b"getopts", b"-v"]) {
                    let name =
                        word.text.split(|byte| b"=+[".contains(byte)).next().unwrap_or_default();
                    *variables.counts.entry(text::decode(name)).or_default() += 1;
                }
                variables.has_arguments &=
                    *word.text != *b"function" && !(*word.text == *b"--" && is_after(&[b"set"]));
            }
        }
        variables
    }
}

impl Reader {
    /// Reads a line of shell.
    pub fn line(&mut self, scope: &mut Scope, line: &str) {
        let line = text::encode(line);
        let items = shell::line(&line);
        let has_variables = line.contains(&b'$');
        let mut variables =
            if has_variables { Variables::of(&items) } else { Variables::default() };
        self.items(scope, &items, &mut variables, false);
    }

    /// Reads numbered lines that one shell runs in turn. A stray quote ends with its line.
    pub fn lines(&mut self, scope: &mut Scope, lines: &[(usize, String)]) {
        for (number, line) in lines {
            scope.line = *number;
            let line = text::encode(line);
            self.items(scope, &shell::line(&line), &mut Variables::default(), false);
        }
    }

    /// Reads a line of shell, but only the commands whose words `wanted` accepts.
    pub fn line_where(
        &mut self,
        scope: &mut Scope,
        line: &[u8],
        wanted: impl Fn(&[Word<'_>]) -> bool,
    ) {
        let mut items = shell::line(line);
        items.retain(|item| !matches!(item, Item::Command(command) if !wanted(&command.words)));
        self.items(scope, &items, &mut Variables::of(&items), false);
    }

    /// Reads the arguments of `sh`, `bash` or `source`.
    pub(crate) fn shell(&mut self, scope: &mut Scope, name: &str, args: &[String]) {
        let is_option =
            |at: usize| args[at].starts_with(['-', '+']) || at > 0 && args[at - 1].ends_with('o');
        let (options, rest) =
            args.split_at((0..args.len()).take_while(|&at| is_option(at)).count());
        let [first, rest @ ..] = rest else { return scope.call(name, Capabilities::ALL) };
        if options.iter().any(|option| !option.starts_with("--") && option.contains('c')) {
            let around = scope.around.clone();
            scope.around.script = rest.first().map(|zero| text::to_path(zero));
            self.spliced_line(scope, name, first);
            scope.around = around;
        } else {
            for file in self.interpreted(scope, name, first) {
                self.shell_script(scope, &file, matches!(name, "." | "source"));
            }
        }
        self.arguments(scope, name, rest, Capabilities::ALL);
    }

    /// Reads a line that code has put together. An unknown part can hold commands of its own.
    pub(crate) fn spliced_line(&mut self, scope: &mut Scope, name: &str, line: &str) {
        if line.contains(UNKNOWN) {
            scope.call(name, Capabilities::ALL);
        }
        self.line(scope, line);
    }

    pub(crate) fn shell_script(&mut self, scope: &mut Scope, file: &Path, is_sourced: bool) {
        let mut around = scope.around.clone();
        around.script = around.script.filter(|_| is_sourced).or_else(|| Some(file.into()));
        let key = (file.to_owned(), around.clone());
        if let Some(&group) = self.scripts.get(&key) {
            return scope.uses.push(Use::Group(group));
        } else if !scope.may_nest("sh") {
            return;
        }
        let group = self.inventory.add_group(file.display().to_string(), Vec::new());
        self.scripts.insert(key, group);
        scope.uses.push(Use::Group(group));

        let mut inner = Scope::within(file, around);
        (inner.depth, inner.whole_build) = (scope.depth + 4, scope.whole_build.clone());
        match rocsift_sys::read(file) {
            Ok(script) => {
                let items = shell::script(&script);
                self.items(&mut inner, &items, &mut Variables::of(&items), true);
            }
            Err(_) => inner.call("a script that cannot be read", Capabilities::ALL),
        }
        self.inventory.group_mut(group).uses = inner.finish();
    }

    fn items(
        &mut self,
        scope: &mut Scope,
        items: &[Item<'_>],
        variables: &mut Variables,
        has_lines: bool,
    ) {
        let mut outer: Vec<Option<PathBuf>> = Vec::new();
        for item in items {
            match item {
                Item::EnterSubshell => outer.push(scope.around.cwd.clone()),
                Item::LeaveSubshell => {
                    outer.pop().into_iter().for_each(|cwd| scope.around.cwd = cwd)
                }
                Item::Command(command) => {
                    scope.line = if has_lines { command.line } else { scope.line };
                    self.simple_command(scope, command, variables);
                }
            }
        }
    }

    /// Returns its words.
    fn simple_command(
        &mut self,
        scope: &mut Scope,
        command: &Command<'_>,
        variables: &mut Variables,
    ) -> Vec<String> {
        let mut expand = |words: &[Word<'_>]| -> Vec<String> {
            words.iter().map(|word| self.expand(scope, word, variables)).collect()
        };
        let (words, inputs) = (expand(&command.words), expand(&command.inputs));
        expand(&command.outputs);
        expand(&command.documents);
        inputs.iter().for_each(|input| self.opened(scope, "<", Capabilities::OPEN, input));
        for (name, value) in words.iter().filter_map(|word| assignment(word)) {
            if variables.counts.get(name) == Some(&1) && !value.is_empty() && !value.contains(' ') {
                variables.values.insert(name.into(), value.into());
            }
            if scope.around.script.is_some() {
                self.exported(scope, name, value);
            }
        }
        self.command(scope, &words);
        if let [program, file, ..] = &words[..]
            && matches!(program.as_str(), "." | "source")
            && let Some(Ok(script)) = scope.resolve(file).map(|file| rocsift_sys::read(&file))
        {
            let changed = Variables::of(&shell::script(&script)).counts;
            variables.values.retain(|name, _| !changed.contains_key(name));
        }
        words
    }

    /// Any program that the script starts may be given a variable, so a file in one may be read.
    fn exported(&mut self, scope: &mut Scope, name: &str, value: &str) {
        self.if_file(scope, value);
        if !name.ends_with("PATH") {
            self.guess(scope, value, false);
        }
    }

    fn expand(&mut self, scope: &mut Scope, word: &Word<'_>, variables: &mut Variables) -> String {
        let (mut result, mut done) = (String::new(), 0);
        for at in &word.expansions {
            result += &text::decode(&word.text[done..at.start]);
            result += &self.expansion(scope, &text::decode(&word.text[at.clone()]), variables);
            done = at.end;
        }
        result += &text::decode(&word.text[done..]);
        // Variables that are made of each other may double with each line.
        if result.len() > 1 << 20 {
            result.chars().take(64).chain([UNKNOWN]).collect()
        } else {
            result
        }
    }

    fn expansion(&mut self, scope: &mut Scope, written: &str, variables: &mut Variables) -> String {
        let inside =
            |open, close| written.strip_prefix(open).and_then(|it: &str| it.strip_suffix(close));
        if let Some(sum) = written.strip_prefix("$((") {
            self.substitutions(scope, sum.strip_suffix("))").unwrap_or(sum), variables);
            return "*".into();
        } else if let Some(code) = inside("$(", ")").or(inside("`", "`")) {
            return self.output_of(scope, code, variables);
        }
        let name = inside("${", "}").unwrap_or(&written[1..]);
        let script = scope.around.script.as_ref().map(text::of);
        let value = match name {
            "0" => script,
            "BASH_SOURCE" | "BASH_SOURCE[0]" => Some(text::of(&*scope.file)),
            "0%/*" => script.map(|script| dirname(&script)),
            "PWD" => scope.around.cwd.as_ref().map(text::of),
            "TMPDIR" => Some(TEMPORARY.into()),
            "?" | "#" | "$" => Some("0".into()),
            _ if name == "@" || name == "*" || name.bytes().all(|it| it.is_ascii_digit()) => {
                variables.has_arguments.then(|| ARGUMENT.into())
            }
            // As in `${X:-$(cat list)}`.
            _ if name.contains("$(") => {
                self.substitutions(scope, name, variables);
                None
            }
            _ => variables.values.get(name).cloned(),
        };
        value.unwrap_or_else(|| UNKNOWN.into())
    }

    /// Reads the commands whose output is part of an expression.
    fn substitutions(&mut self, scope: &mut Scope, expression: &str, variables: &mut Variables) {
        if expression.contains(['(', '`']) && scope.may_nest("$(") {
            scope.depth += 1;
            let quoted = text::encode(&format!(": \"{expression}\""));
            self.items(scope, &shell::line(&quoted), variables, false);
            scope.depth -= 1;
        }
    }

    /// Reads the code in `$(...)`, and returns what it prints.
    fn output_of(&mut self, scope: &mut Scope, code: &str, variables: &mut Variables) -> String {
        let (code, cwd) = (text::encode(code), scope.around.cwd.clone());
        let mut printed = None;
        if scope.may_nest("$(") {
            scope.depth += 1;
            for item in shell::line(&code) {
                let Item::Command(command) = item else { continue };
                let words = self.simple_command(scope, &command, variables);
                let mut words =
                    words.iter().map(String::as_str).filter(|word| !word.starts_with('-'));
                printed = match (words.next(), words.next()) {
                    (Some("dirname"), Some(path)) => Some(dirname(path)),
                    (Some("basename"), Some(path)) if words.next().is_none() => {
                        Some(text::file_name(path).into())
                    }
                    (Some("realpath" | "readlink"), Some(path)) => {
                        scope.resolve(path).map(text::of)
                    }
                    (Some("pwd"), None) => scope.around.cwd.as_ref().map(text::of),
                    (Some("mktemp"), _) => Some(format!("{TEMPORARY}/t")),
                    _ => None,
                };
            }
            scope.depth -= 1;
        }
        scope.around.cwd = cwd;
        printed.unwrap_or_else(|| UNKNOWN.into())
    }
}

fn dirname(path: &str) -> String {
    match path.rsplit_once('/') {
        _ if text::file_name(path).contains([UNKNOWN, ARGUMENT]) => UNKNOWN.into(),
        Some((folder, name)) if !matches!(name, "." | "..") => folder.into(),
        Some(_) => format!("{path}/.."),
        None => ".".into(),
    }
}
