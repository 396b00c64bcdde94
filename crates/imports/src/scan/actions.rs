//! The calls that start programs, load libraries, compile code or open files.

use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, Operator};

use super::bindings::Binding;
use super::values::Values;
use super::walk::Walker;
use crate::text::HOLE;

/// More ways to spell one command than this count as a command that is not known.
const MAX_SPELLINGS: usize = 64;

/// The modules whose `load` takes a path.
const LOADERS: [&str; 7] = ["numpy", "jax.numpy", "cupy", "torch", "torch.jit", "joblib", "onnx"];

const UNPICKLERS: [&str; 7] = [
    "cloudpickle.loads",
    "dill.load",
    "dill.loads",
    "joblib.load",
    "pandas.read_pickle",
    "pickle.loads",
    "yaml.unsafe_load",
];

/// What a call does, and to what.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Action {
    /// Starts a program with arguments.
    Start(Vec<String>),
    /// Runs a line of shell.
    Shell(String),
    /// Runs a Python file.
    Run(String),
    /// Loads a shared library.
    Load(String),
    /// Reads, lists or looks for a path.
    Open(String),
    /// Compiles C, C++ or device code.
    Compile,
    /// Imports a module of whose name nothing is known.
    Import,
    /// Runs code that is not known.
    Anything,
}

/// What a function does with its first argument, or its first two.
#[derive(Clone, Copy)]
enum Verb {
    Start,
    Run(usize),
    Load,
    /// With the position of the argument that may say `"w"`.
    Open(Option<usize>),
    /// Opens an address, which may be a file's.
    Fetch,
    /// Gives something that opens any path.
    OpenLater,
    Compile,
    Anything,
}

/// `name` is the last part of `dotted`, which starts with a module if the function is imported.
fn verb(dotted: &str, name: &str, is_imported: bool) -> Option<Verb> {
    let module = if is_imported { dotted.split('.').next().unwrap_or_default() } else { "" };
    Some(match (module, name) {
        ("subprocess", "run" | "call" | "getoutput" | "getstatusoutput")
        | ("os", "system" | "popen")
        | ("pexpect" | "pty", "spawn" | "run")
        | (_, "Popen" | "check_call" | "check_output" | "create_subprocess_shell") => Verb::Start,
        ("os", _) if ["exec", "spawn", "posix_spawn"].iter().any(|it| name.starts_with(it)) => {
            Verb::Anything
        }
        ("sh" | "plumbum" | "pyximport" | "nbclient" | "papermill", _)
        | ("pytest", "main")
        | ("pydoc", "locate" | "safeimport")
        | ("pkgutil", "resolve_name")
        | ("pickle" | "cloudpickle", "load" | "Unpickler")
        | ("logging", "fileConfig" | "dictConfig")
        | (_, "create_subprocess_exec" | "runpytest" | "runpytest_subprocess" | "discover")
        | (_, "loadTestsFromName" | "loadTestsFromNames" | "get_local_kernel") => Verb::Anything,
        _ if dotted == "exec" || dotted == "builtins.exec" => Verb::Anything,
        (_, "run_path") => Verb::Run(0),
        (_, "spec_from_file_location" | "SourceFileLoader" | "load_source") => Verb::Run(1),
        (_, "CDLL" | "PyDLL" | "LoadLibrary" | "load_library" | "dlopen" | "load_op_library")
        | (_, "hipModuleLoad" | "cuModuleLoad" | "module_from_file") => Verb::Load,
        (_, "RawKernel" | "RawModule" | "SourceModule" | "load_inline" | "set_source")
        | (_, "hiprtcCreateProgram" | "nvrtcCreateProgram" | "cythonize" | "new_compiler")
        | ("pyopencl" | "cuda", "Program") => Verb::Compile,
        ("torch", "load") if dotted.contains("cpp_extension") => Verb::Compile,
        ("urllib", "urlopen" | "urlretrieve") => Verb::Fetch,
        ("argparse", "FileType") | ("jinja2", "PackageLoader") | ("mako", "TemplateLookup") => {
            Verb::OpenLater
        }
        (
            "json" | "pickle" | "cloudpickle" | "marshal" | "yaml" | "toml" | "tomllib" | "tomli",
            _,
        )
        | ("ast" | "urllib" | "webbrowser" | "copy" | "dateutil" | "packaging", _) => return None,
        ("", "open") if dotted == name => Verb::Open(Some(1)),
        ("", _) => return None,
        (_, "open" | "ZipFile" | "File" | "FileIO" | "GzipFile" | "BZ2File" | "LZMAFile") => {
            Verb::Open(Some(1))
        }
        ("tarfile", "TarFile") => Verb::Open(Some(1)),
        ("shutil", "make_archive") | ("py_compile" | "compileall", _) => Verb::OpenLater,
        (
            "os",
            "exists" | "isfile" | "isdir" | "getsize" | "stat" | "chdir" | "symlink" | "link",
        )
        | (
            "os",
            "lexists" | "islink" | "lstat" | "access" | "readlink" | "getmtime" | "samefile",
        )
        | ("pathlib", "read_text" | "read_bytes" | "iterdir" | "exists" | "is_file" | "stat")
        | ("tarfile" | "zipfile", "is_tarfile" | "is_zipfile")
        | ("omegaconf" | "dill" | "librosa" | "torchaudio", "load")
        | (_, "open_code" | "from_file" | "from_pretrained" | "open_dataset" | "load_dataset")
        | ("shutil", "copy" | "copy2" | "copyfile" | "move" | "unpack_archive" | "which")
        | ("xml" | "lxml", "parse" | "iterparse")
        | ("sqlite3", "connect")
        | ("fileinput", "input" | "FileInput")
        | ("linecache", "getline" | "getlines")
        | ("filecmp" | "doctest", "cmp" | "dircmp" | "testfile" | "DocFileSuite")
        | (_, "loadtxt" | "genfromtxt" | "fromfile" | "memmap" | "loadmat" | "mmread" | "imread")
        | (_, "load_file" | "load_npz" | "safe_open" | "FileSystemLoader") => Verb::Open(None),
        (_, "load") if LOADERS.iter().any(|it| dotted.strip_suffix(".load") == Some(it)) => {
            Verb::Open(None)
        }
        ("pandas" | "polars" | "pyarrow", _) if name.starts_with("read_") => Verb::Open(None),
        _ => return None,
    })
}

fn is_read_call(expr: &Expr) -> bool {
    let method = expr.as_call_expr().and_then(|call| call.func.as_attribute_expr());
    method.is_some_and(|method| method.attr.starts_with("read"))
}

/// Whether a call imports the classes that its data names.
fn unpickles(dotted: &str, arguments: &ast::Arguments) -> bool {
    let flag = |name| {
        arguments.find_keyword(name).map(|it| it.value.as_boolean_literal_expr().map(|it| it.value))
    };
    match dotted {
        "torch.load" => flag("weights_only") != Some(Some(true)),
        "numpy.load" => flag("allow_pickle").is_some_and(|it| it != Some(false)),
        _ => UNPICKLERS.contains(&dotted),
    }
}

impl<'a> Walker<'a> {
    /// Notes a call of one of the functions above. False for any other.
    pub(super) fn action(&mut self, call: &'a ast::ExprCall, dotted: &str, name: &str) -> bool {
        let ast::ExprCall { func, arguments, .. } = call;
        let first = |position| {
            let named = arguments.keywords.iter().find(|keyword| {
                let name = keyword.arg.as_deref().unwrap_or_default();
                matches!(name, "args" | "file" | "path" | "location" | "filename" | "src")
            });
            arguments.args.get(position).or(named.map(|keyword| &keyword.value))
        };
        // `eval` imports nothing by itself, unless it is handed a file's text.
        let evaluates = dotted == "eval" && first(0).is_some_and(Expr::is_call_expr);
        let verb = self.verb(func, dotted, name).or(evaluates.then_some(Verb::Anything));
        self.pickles |= dotted.ends_with("pickle.dumps");
        match unpickles(dotted, arguments) {
            true if first(0).is_some_and(is_read_call) => self.act(Action::Anything),
            true => self.unpickled.push(self.call_here(Action::Anything)),
            false => {}
        }
        match verb {
            None => return false,
            Some(Verb::Start) if arguments.find_keyword("executable").is_none() => {
                self.start(first(0));
            }
            Some(Verb::Run(position)) => self.act_on(first(position), Action::Run),
            Some(Verb::Load) if first(0).is_some_and(Expr::is_none_literal_expr) => {}
            Some(Verb::Load) => self.act_on(first(0), Action::Load),
            Some(Verb::Open(Some(mode))) if self.writes(arguments, mode) => {
                self.any_of(first(0));
            }
            Some(Verb::Open(_)) => self.act_on(first(0), Action::Open),
            Some(Verb::Fetch) => {
                let addresses = self.any_of(first(0)).item().texts.into_iter();
                for address in addresses.filter(|it| !it.starts_with("http")) {
                    self.act(Action::Open(address.trim_start_matches("file://").into()));
                }
            }
            Some(Verb::OpenLater) => self.act(Action::Open(HOLE.into())),
            Some(Verb::Compile) => self.act(Action::Compile),
            Some(Verb::Start | Verb::Anything) => self.act(Action::Anything),
        }
        let is_spent = matches!(verb, Some(Verb::Start | Verb::Open(_) | Verb::Fetch));
        arguments.args.iter().skip(is_spent.into()).for_each(|argument| self.visit_expr(argument));
        if let Expr::Attribute(method) = &**func
            && !self.scopes.is_imported(self.scope, func)
        {
            self.visit_expr(&method.value);
        }
        true
    }

    /// Notes a function that is handed on, and so may be called with anything.
    pub(super) fn handed_on(&mut self, function: &'a Expr, dotted: &str) {
        let name = dotted.rsplit('.').next().unwrap_or_default();
        let action = match self.verb(function, dotted, name) {
            Some(Verb::Open(_) | Verb::Fetch | Verb::OpenLater) => Action::Open(HOLE.into()),
            Some(Verb::Load) => Action::Load(HOLE.into()),
            Some(Verb::Compile) => Action::Compile,
            Some(_) => Action::Anything,
            None if matches!(name, "import_module" | "__import__") => Action::Import,
            None if dotted.starts_with("ctypes.cdll.") => Action::Load(name.into()),
            None if matches!(dotted, "subprocess" | "importlib") => Action::Anything,
            None => return,
        };
        self.at(function, dotted, |this| this.act(action));
    }

    fn verb(&self, function: &'a Expr, dotted: &str, name: &str) -> Option<Verb> {
        let is_bound = self.scopes.find(self.scope, dotted.split('.').next()?).is_some();
        let is_imported = self.scopes.is_imported(self.scope, function);
        if !function.is_name_expr() || is_imported {
            return verb(dotted, name, is_imported);
        }
        let mut starred = self.facts.stars.iter().map(|module| format!("{module}{name}"));
        let starred = starred.find_map(|dotted| verb(&dotted, name, true));
        verb(name, name, false).or(starred).filter(|_| !is_bound)
    }

    /// Whether a file is only written.
    pub(super) fn writes(&mut self, arguments: &'a ast::Arguments, position: usize) -> bool {
        let modes = self.any_of(arguments.find_argument_value("mode", position)).item();
        modes.texts.iter().all(|mode| mode.starts_with(['w', 'x', 'a']) && !mode.contains('+'))
    }

    fn act_on(&mut self, argument: Option<&'a Expr>, action: fn(String) -> Action) {
        let values = self.any_of(argument);
        self.act_on_each(&values, action);
    }

    pub(super) fn act_on_each(&mut self, values: &Values, action: fn(String) -> Action) {
        values.clone().item().texts.into_iter().for_each(|text| self.act(action(text)));
    }

    fn start(&mut self, command: Option<&'a Expr>) {
        let Some(command) = command else { return self.act(Action::Anything) };
        if let Expr::Call(split) = command
            && let Expr::Attribute(ast::ExprAttribute { value, attr, .. }) = &*split.func
            && attr == "split"
        {
            return self.act_on(split.arguments.args.first().or(Some(value)), Action::Shell);
        }
        let Some(words) = self.words(command, 0) else {
            return match self.value(command) {
                lines if lines.is_container => self.act(Action::Anything),
                lines => self.act_on_each(&lines, Action::Shell),
            };
        };
        let mut spellings = vec![Vec::new()];
        for mut word in words {
            if spellings.len() * word.texts.len() > MAX_SPELLINGS {
                word = Values::unknown();
            }
            let longer = |words: &Vec<String>| {
                Vec::from_iter(word.texts.iter().map(|it| [&words[..], &[it.into()]].concat()))
            };
            spellings = spellings.iter().flat_map(longer).collect();
        }
        spellings.into_iter().for_each(|words| self.act(Action::Start(words)));
    }

    /// The items of a list, in their order, if that is known.
    fn words(&mut self, list: &'a Expr, depth: usize) -> Option<Vec<Values>> {
        match list {
            Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. }) => {
                let word = |item: &'a Expr| match self.value(item) {
                    _ if item.is_starred_expr() => Values::unknown(),
                    values => values.item(),
                };
                Some(elts.iter().map(word).collect())
            }
            Expr::BinOp(ast::ExprBinOp { left, op: Operator::Add, right, .. }) if depth < 8 => {
                let (left, more) = (self.words(left, depth + 1)?, self.words(right, depth + 1));
                self.value(right);
                Some([left, more.unwrap_or_else(|| vec![Values::unknown()])].concat())
            }
            Expr::Name(name) if depth < 8 => {
                let variable = self.scopes.find(self.scope, &name.id)?;
                match self.scopes.variables[&variable][..] {
                    [Binding::Value(value, scope)] if scope == self.scope => {
                        self.words(value, depth + 1)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
