//! Variables, rules and the scopes that hold them. Each `subninja` opens a scope.

use rustc_hash::FxHashMap;

use crate::intern::Interner;

/// The interned name of a variable or a rule.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Name(u32);

/// The three variables that an edge supplies, then all those that a rule may set.
const RESERVED: [&str; 14] = [
    "in",
    "in_newline",
    "out",
    "command",
    "depfile",
    "dyndep",
    "pool",
    "rspfile",
    "rspfile_content",
    "deps",
    "description",
    "generator",
    "msvc_deps_prefix",
    "restat",
];

impl Name {
    pub(crate) const IN: Self = Self(0);
    pub(crate) const IN_NEWLINE: Self = Self(1);
    pub(crate) const OUT: Self = Self(2);
    pub(crate) const COMMAND: Self = Self(3);
    pub(crate) const DEPFILE: Self = Self(4);
    pub(crate) const DYNDEP: Self = Self(5);
    pub(crate) const POOL: Self = Self(6);
    pub(crate) const RSPFILE: Self = Self(7);
    pub(crate) const RSPFILE_CONTENT: Self = Self(8);

    pub(crate) fn is_rule_variable(self) -> bool {
        (Self::COMMAND.0..RESERVED.len() as u32).contains(&self.0)
    }
}

/// A variable and its interned, already expanded value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    pub(crate) name: Name,
    pub(crate) value: u32,
}

pub(crate) struct Rule {
    pub(crate) name: String,
    pub(crate) variables: Vec<(Name, Vec<Part>)>,
}

/// A part of a rule's variable, which is expanded anew for each edge.
pub(crate) enum Part {
    Text(Box<[u8]>),
    Variable(Name),
}

impl Rule {
    pub(crate) fn variable(&self, name: Name) -> Option<&[Part]> {
        self.variables.iter().find(|(own, _)| *own == name).map(|(_, parts)| parts.as_slice())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RuleId(u32);

impl RuleId {
    pub(crate) const PHONY: Self = Self(0);
}

#[derive(Clone, Copy)]
pub(crate) struct ScopeId(u32);

impl ScopeId {
    pub(crate) const ROOT: Self = Self(0);
}

#[derive(Default)]
struct Scope {
    parent: Option<ScopeId>,
    variables: FxHashMap<Name, u32>,
    rules: FxHashMap<Name, RuleId>,
}

pub(crate) struct Scopes {
    names: Interner<u8>,
    values: Interner<u8>,
    scopes: Vec<Scope>,
    rules: Vec<Rule>,
}

impl Scopes {
    pub(crate) fn new() -> Self {
        let (names, values) = Default::default();
        let mut scopes = Self { names, values, scopes: vec![Scope::default()], rules: Vec::new() };
        for name in RESERVED {
            scopes.intern_name(name.as_bytes());
        }
        scopes.add_rule(ScopeId::ROOT, Rule { name: "phony".into(), variables: Vec::new() });
        scopes
    }

    pub(crate) fn intern_name(&mut self, name: &[u8]) -> Name {
        Name(self.names.intern(name))
    }

    pub(crate) fn find_name(&self, name: &[u8]) -> Option<Name> {
        self.names.find(name).map(Name)
    }

    pub(crate) fn spelling(&self, name: Name) -> &[u8] {
        self.names.get(name.0)
    }

    pub(crate) fn bind(&mut self, name: &[u8], value: &[u8]) -> Binding {
        Binding { name: self.intern_name(name), value: self.values.intern(value) }
    }

    pub(crate) fn open(&mut self, parent: ScopeId) -> ScopeId {
        self.scopes.push(Scope { parent: Some(parent), ..Scope::default() });
        ScopeId(self.scopes.len() as u32 - 1)
    }

    pub(crate) fn set(&mut self, scope: ScopeId, binding: Binding) {
        self.scopes[scope.0 as usize].variables.insert(binding.name, binding.value);
    }

    /// The value among an edge's own bindings.
    pub(crate) fn bound(&self, bindings: &[Binding], name: Name) -> Option<&[u8]> {
        let binding = bindings.iter().rfind(|binding| binding.name == name)?;
        Some(self.values.get(binding.value))
    }

    /// The value in this very scope.
    pub(crate) fn own(&self, scope: ScopeId, name: Name) -> Option<&[u8]> {
        self.scopes[scope.0 as usize].variables.get(&name).map(|&value| self.values.get(value))
    }

    /// The value in this scope, or the nearest one around it.
    pub(crate) fn inherited(&self, scope: ScopeId, name: Name) -> Option<&[u8]> {
        let value = self.chain(scope).find_map(|scope| scope.variables.get(&name))?;
        Some(self.values.get(*value))
    }

    /// Returns false if the scope already had a rule of that name.
    pub(crate) fn add_rule(&mut self, scope: ScopeId, rule: Rule) -> bool {
        let (name, id) = (self.intern_name(rule.name.as_bytes()), RuleId(self.rules.len() as u32));
        self.rules.push(rule);
        self.scopes[scope.0 as usize].rules.insert(name, id).is_none()
    }

    pub(crate) fn find_rule(&self, scope: ScopeId, name: &[u8]) -> Option<RuleId> {
        let name = self.find_name(name)?;
        self.chain(scope).find_map(|scope| scope.rules.get(&name).copied())
    }

    pub(crate) fn rule(&self, id: RuleId) -> &Rule {
        &self.rules[id.0 as usize]
    }

    fn chain(&self, scope: ScopeId) -> impl Iterator<Item = &Scope> {
        let get = |id: ScopeId| &self.scopes[id.0 as usize];
        std::iter::successors(Some(get(scope)), move |scope| scope.parent.map(get))
    }
}
