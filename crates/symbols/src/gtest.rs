//! The functions of a GoogleTest program that only register its cases.
//!
//! Every process runs all of them, and they change whenever a case is added or moves to another
//! line. So they count only for the suites that they register. That is safe only if they do nothing
//! else: an initializer that may call other code, or touch a variable of another source file, counts
//! for every suite as any function does.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::digest::{self, Digest, Hasher};
use crate::elf::{Kind, Role};
use crate::program::{Item, Program};

/// Parts of the names that compilers give to static initializers, and GoogleTest to its helpers.
const REGISTERING: [&str; 6] = [
    "_GLOBAL__sub_I_",
    "_GLOBAL__I_",
    "__cxx_global_var_init",
    "__static_initialization_and_destruction_",
    "13AddToRegistryEv",
    "_EvalGenerat",
];

/// The starts of the names of GoogleTest's functions that only fill its registry.
const FRAMEWORK: [&str; 6] = [
    "_ZN7testing8internal",
    "_ZNK7testing8internal",
    "_ZN7testing7Message",
    "_ZN7testing4Test",
    "_ZN7testing8UnitTest11GetInstance",
    "_ZN7testing8UnitTest27parameterized_test_registry",
];

/// Parts of the names of GoogleTest's functions and variables that concern every suite.
const SETTINGS: [&str; 4] =
    ["14AddEnvironment", "18TestEventListeners", "9listeners", "FLAGS_gtest_"];

/// The starts of the names in the C++ runtime and library, which leave the process as it was.
const HARMLESS: &str = "_Zn _Zd _ZT _ZS _ZNS _ZNKS _ZN9__gnu_cxx __cxa_ __gxx_ _Unwind_ __stack_chk_ \
    __dynamic_cast __libc_single_threaded __mem";

/// What those use of C's.
const HARMLESS_IN_C: &str = "abort bcmp free isalnum isspace malloc memchr memcmp memcpy memmove \
    memset strchr strcmp strlen strncmp";

/// Parts of the names of those in the C++ library that do change it.
const NOT_HARMLESS: &str = "6locale6global set_terminate set_new_handler sync_with_stdio filebuf \
    fstream filesystem 6thread 3pmr _ZSt4cout _ZSt3cin _ZSt4clog";

/// Parts of the names of variables that hold what was registered, or that belong to the C++ runtime.
const BOOKKEEPING: &str = "10test_info_E gtest_ 7testing8internal 7testing8UnitTest11GetInstance \
    __ioinit __dso_handle DW.ref. _ZSt4cerr __libc_single_threaded";

/// The registering functions, by item.
#[derive(Default)]
pub(crate) struct Registrations(FxHashMap<usize, Registration>);

struct Registration {
    /// Itself and all that it refers to.
    reached: Vec<usize>,
    /// The variables of its own source file that it may set up.
    variables: Vec<usize>,
}

impl Registrations {
    pub(crate) fn find(program: &Program) -> Self {
        let items = program.items.iter().enumerate();
        let candidates = items.filter(|(_, it)| it.kind == Kind::Function && registers(it.name()));
        Self(candidates.filter_map(|(at, _)| Some((at, Registration::of(program, at)?))).collect())
    }

    pub(crate) fn contains(&self, item: usize) -> bool {
        self.0.contains_key(&item)
    }

    /// Those that have nothing to do with a suite. None, if we cannot see where it is registered.
    pub(crate) fn of_others(&self, program: &Program, suite: &str) -> FxHashSet<usize> {
        // A suite's name may be `Prefix/Fixture` or `Fixture/0`.
        let words: Vec<_> = suite.split('/').filter(|word| word.parse::<u32>().is_err()).collect();
        let is_own = |registration: &&Registration| {
            let mut names = registration.reached.iter().map(|&item| program.items[item].name());
            names.any(|name| words.iter().any(|word| concerns(name, word)))
        };
        let own: FxHashSet<_> = self.0.values().filter(is_own).flat_map(|it| &it.reached).collect();
        self.0.keys().filter(|item| !own.is_empty() && !own.contains(item)).copied().collect()
    }

    pub(crate) fn sets_up_any(&self, item: usize, variables: &FxHashSet<usize>) -> bool {
        self.0[&item].variables.iter().any(|variable| variables.contains(variable))
    }

    /// The digest of which variables they set up.
    pub(crate) fn variables(&self, program: &Program) -> Digest {
        let variables = self.0.values().flat_map(|registration| &registration.variables);
        Hasher::default().set(variables.map(|&it| digest::of(&program.items[it].label))).finish()
    }
}

impl Registration {
    /// `None` if the function may do more than register, or registers nothing.
    fn of(program: &Program, function: usize) -> Option<Self> {
        let file = program.items[function].file();
        let (mut seen, mut pending) = (FxHashSet::from_iter([function]), vec![function]);
        let mut variables = Vec::new();
        while let Some(index) = pending.pop() {
            let node = &program.items[index].node;
            let mut imports = node.imports.iter().map(|&symbol| &program.dynamic[symbol]);
            if node.sets_mode || !imports.all(|(name, is_defined)| *is_defined || is_harmless(name))
            {
                return None;
            }
            for &(target, _) in node.targets.iter().filter(|(target, _)| seen.insert(*target)) {
                let item = &program.items[target];
                let is_variable = matches!(item.role, Role::Variables | Role::Zeros);
                if is_setting(item.name()) {
                    return None;
                } else if !is_variable || item.kind == Kind::Slot || item.name().starts_with("_ZT")
                {
                    pending.extend(may_run_now(item).then_some(target));
                } else if BOOKKEEPING.split(' ').any(|part| item.name().contains(part)) {
                } else if item.kind == Kind::Object && item.is_local && item.file() == file {
                    variables.push(target);
                    pending.push(target);
                } else {
                    return None;
                }
            }
        }
        let has_subject = seen.iter().any(|&item| is_generated(program.items[item].name()));
        has_subject.then(|| Self { reached: Vec::from_iter(seen), variables })
    }
}

fn registers(name: &str) -> bool {
    // The factory of a case is made and destroyed in every process, but used in its own alone.
    REGISTERING.iter().any(|part| name.contains(part))
        || (is_framework(name) && is_generated(name) && !name.contains("10CreateTestE"))
}

/// Whether a name is that of a test's class or of its helpers, or has one as an argument.
fn is_generated(name: &str) -> bool {
    name.contains("_Test") || name.contains("gtest_")
}

fn is_framework(name: &str) -> bool {
    FRAMEWORK.iter().any(|start| name.starts_with(start))
}

fn is_setting(name: &str) -> bool {
    SETTINGS.iter().any(|part| name.contains(part))
}

fn is_harmless(import: &str) -> bool {
    (is_framework(import)
        || HARMLESS.split(' ').any(|start| import.starts_with(start))
        || HARMLESS_IN_C.split(' ').any(|name| import == name))
        && !NOT_HARMLESS.split(' ').any(|part| import.contains(part))
}

/// Whether what an item leads to may take effect during registration. A virtual table, a fixture's
/// set-up and a generator of parameters are only stored. The last is judged by itself.
fn may_run_now(item: &Item) -> bool {
    let name = item.name();
    let is_stored =
        ["SetUpTest", "TearDownTest", "_EvalGenerat"].iter().any(|it| name.contains(it));
    !(is_stored || name.starts_with("_ZT") || is_framework(name))
}

/// Whether a mangled name has `word` as a fixture, or in a name that GoogleTest made of it.
fn concerns(name: &str, word: &str) -> bool {
    let in_made_name = name.match_indices(&format!("{word}_")).any(|(at, _)| {
        name[..at].ends_with(|letter: char| letter.is_ascii_digit()) || name.contains("gtest_")
    });
    in_made_name
        || ['E', 'I'].iter().any(|next| name.contains(&format!("{}{word}{next}", word.len())))
}
