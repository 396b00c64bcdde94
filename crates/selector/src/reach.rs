//! Which tests a change reaches, and by which way.
//!
//! The surest evidence spreads first, so that a chain holds a call or a guess only where it must.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use rocsift_depgraph::{FileId, Impact, Role};
use rocsift_inventory::{Call, Capabilities, Capability, Evidence, Link};
use rocsift_references::lists;
use rustc_hash::FxHashMap;

use crate::catalog::{Catalog, Target, Tie, User, is_exact};
use crate::change::Change;
use crate::reason::{Choice, Decision, Reason};
use crate::touched::Touched;

/// The way from a change to a user.
#[derive(Clone)]
pub(crate) struct Way {
    file: usize,
    unbounded: bool,
    /// Whether it needs a capability of the test's own.
    is_open: bool,
    chain: Arc<[Link]>,
}

impl Way {
    fn then(&self, link: Link) -> Self {
        let is_new = match (self.chain.last(), &link) {
            (Some(Link::Changed(last, _) | Link::File(last)), Link::File(next)) => last != next,
            (Some(Link::Call(call)), Link::File(next)) => call.file != *next,
            (Some(Link::Guess(file, _)), Link::File(next)) => file != next,
            _ => true,
        };
        let chain = self.chain.iter().cloned().chain(is_new.then_some(link)).collect();
        Self { chain, ..*self }
    }
}

/// For each user, the way to it, if one is known.
type Ways = Vec<Option<Way>>;

/// Walks from the change to the tests, for one choice of device passes.
pub(crate) struct Reach<'a> {
    pub(crate) catalog: &'a Catalog<'a>,
    pub(crate) change: &'a Change<'a>,
    pub(crate) touched: &'a Touched<'a>,
    /// For each changed file, the capabilities that reach it, and whether it is a test itself.
    pub(crate) kinds: &'a [(Capabilities, bool)],
    pub(crate) impact: Option<&'a Impact<'a>>,
    /// A changed file that alters the build in a way that the graph does not show.
    pub(crate) alters_build: Option<usize>,
}

impl<'a> Reach<'a> {
    /// For each test, why it is affected, if it is.
    pub(crate) fn tests(&self) -> Vec<Option<Choice>> {
        let (catalog, users) = (self.catalog, &self.catalog.users);
        let mut ways: Ways = vec![None; users.len()];
        let mut outputs = FxHashMap::default();
        self.spread(&mut ways, false, |user| self.named(user, true, &mut outputs));
        self.spread(&mut ways, false, |user| self.named(user, false, &mut outputs));
        let any_output = users.iter().any(|user| user.any_output).then(|| self.to_any_output());
        let any_output = any_output.flatten();
        self.spread(&mut ways, false, |user| any_output.clone().filter(|_| user.any_output));

        let targets = self.targets();
        self.spread(&mut ways, true, |user| {
            user.calls.iter().find_map(|call| self.called(user, call, &targets))
        });
        self.spread(&mut ways, true, |user| self.guessed(user));
        // Whoever can load any library can do what that library does.
        if let Some(way) = ways[catalog.libraries].clone() {
            self.spread(&mut ways, true, |user| {
                let call = user.calls.iter().find(|call| call.can.meets(Capabilities::LOAD))?;
                Some(way.then(Link::Call(Arc::clone(call))))
            });
        }
        let ways = ways.into_iter().zip(&catalog.first_calls);
        ways.map(|(way, call)| way.map(|way| self.choice(way, *call))).collect()
    }

    /// Spreads from each user that `start` gives a way, up to the tests. A way that `needs_call`
    /// enters only the tests that have a capability.
    fn spread(
        &self,
        ways: &mut Ways,
        needs_call: bool,
        mut start: impl FnMut(&User<'a>) -> Option<Way>,
    ) {
        let Catalog { users, first_calls, .. } = self.catalog;
        let may_enter =
            |user: usize| !needs_call || first_calls.get(user).is_none_or(Option::is_some);
        let starts =
            users.iter().enumerate().filter(|&(at, _)| ways[at].is_none() && may_enter(at));
        let mut queue: VecDeque<_> = starts
            .filter_map(|(at, it)| Some((at, Way { is_open: needs_call, ..start(it)? })))
            .collect();
        while let Some((position, way)) = queue.pop_front() {
            let user = &users[position];
            if ways[position].is_some() {
                continue;
            }
            if !user.parents.is_empty() {
                let onward = way.then(match user.label.starts_with('/') {
                    true => Link::File(user.label.into()),
                    false => Link::Group(user.label.into()),
                });
                // A test whose fixture runs differently is affected, whatever it can do itself.
                let is_test = position < first_calls.len();
                let parents = user.parents.iter().filter(|&&it| is_test || may_enter(it));
                queue.extend(parents.map(|&parent| (parent, onward.clone())));
            }
            ways[position] = Some(way);
        }
    }

    /// The way to a file or an output that the user names. With `surely`, only a declared one.
    fn named(
        &self,
        user: &User<'a>,
        surely: bool,
        known: &mut FxHashMap<FileId, Option<Way>>,
    ) -> Option<Way> {
        let mut targets = user.targets().filter(|(_, certain)| *certain == surely);
        if let Some(&file) = targets.find_map(|(target, _)| self.touched.named_by(target).first()) {
            return Some(self.way(file, []));
        }
        let impact = self.impact?;
        let counts = |&&(output, tie): &&(FileId, Tie)| match tie {
            Tie::Open => false,
            _ if surely => tie != Tie::Possible && impact.surely_affects(output),
            _ => impact.affects(output),
        };
        let &(output, _) = user.outputs.iter().find(counts)?;
        known.entry(output).or_insert_with(|| self.to_output(output)).clone()
    }

    /// For each capability, the way to something changed or affected that it reaches.
    pub(crate) fn targets(&self) -> [Option<Way>; 4] {
        Capability::ALL.map(Capabilities::only).map(|can| {
            let file = self.kinds.iter().position(|(kind, _)| kind.meets(can));
            file.map(|file| self.way(file, [])).or_else(|| {
                let mut outputs = self.catalog.reachable.iter();
                let (output, _) =
                    outputs.find(|(it, kind)| kind.meets(can) && self.affects(*it))?;
                self.to_output(*output)
            })
        })
    }

    /// The way through one of a user's calls.
    pub(crate) fn called(
        &self,
        user: &User<'a>,
        call: &'a Arc<Call>,
        targets: &[Option<Way>; 4],
    ) -> Option<Way> {
        let by_kind = || call.can.iter().find_map(|can| targets[can as usize].clone());
        let by_name = call.names.iter().find_map(|name| {
            self.meant_by(name, |(_, is_test)| !is_test || is_exact(name) || lists(&call.name))
        });
        let by_output = || self.opened_output(user).filter(|_| !call.names.is_empty());
        Some(by_name.or_else(by_kind).or_else(by_output)?.then(Link::Call(Arc::clone(call))))
    }

    /// The way through one of a user's guesses.
    pub(crate) fn guessed(&self, user: &User<'a>) -> Option<Way> {
        let mut names =
            user.guesses.iter().flat_map(|&it| it.names.iter().map(move |name| (it, name)));
        let found = names.find_map(|(guess, name)| {
            let counts =
                |(kind, is_test): (_, bool)| guess.may_mean(kind) && (!is_test || is_exact(name));
            Some(self.meant_by(name, counts)?.then(Link::Guess(guess.file.clone(), name.clone())))
        });
        found.or_else(|| {
            let (guess, way) = (user.guesses.first()?, self.opened_output(user)?);
            let Some(Link::File(output)) = way.chain.last() else { return Some(way) };
            let name = output.file_name().unwrap_or_default().to_string_lossy().into_owned();
            Some(way.then(Link::Guess(guess.file.clone(), name)))
        })
    }

    /// The way to a changed file of this name whose kind `counts`. A pattern stands for another
    /// test's own file only where it picks among the files of a folder.
    fn meant_by(
        &self,
        name: &'a str,
        counts: impl Fn((Capabilities, bool)) -> bool,
    ) -> Option<Way> {
        let mut files = self.touched.named_by(Target::Name(name)).iter();
        Some(self.way(*files.find(|&&file| counts(self.kinds[file]))?, []))
    }

    fn opened_output(&self, user: &User<'_>) -> Option<Way> {
        let is_open = |(output, tie): &&(FileId, Tie)| *tie == Tie::Open && self.affects(*output);
        self.to_output(user.outputs.iter().find(is_open)?.0)
    }

    fn affects(&self, output: FileId) -> bool {
        self.impact.is_some_and(|impact| impact.affects(output))
    }

    fn to_output(&self, output: FileId) -> Option<Way> {
        let (file, chain) = self.impact?.chain(output)?;
        Some(self.way(file, chain))
    }

    fn to_any_output(&self) -> Option<Way> {
        let graph = self.catalog.graph;
        // The stamp of a `lint` target is affected by every source, and means nothing.
        let counts = |&output: &FileId| {
            graph.is_some_and(|g| {
                g.role(output) != Some(Role::Stamp) || g.is_built_by_default(output)
            })
        };
        let is_program =
            |&output: &FileId| graph.is_some_and(|g| g.role(output) == Some(Role::Executable));
        let outputs = || self.impact.into_iter().flat_map(Impact::outputs).filter(counts);
        let output = outputs().find(is_program).or_else(|| outputs().next());
        let way = output.and_then(|output| self.to_output(output));
        let way = way.or_else(|| Some(self.way(self.alters_build?, [])))?;
        Some(Way { unbounded: true, ..way })
    }

    fn way(&self, file: usize, rest: impl IntoIterator<Item = Link>) -> Way {
        let changed = &self.change.files[file];
        let first = Link::Changed(changed.path.clone(), changed.detail.clone());
        Way {
            file,
            unbounded: false,
            is_open: false,
            chain: [first].into_iter().chain(rest).collect(),
        }
    }

    fn choice(&self, way: Way, first_call: Option<&Arc<Call>>) -> Choice {
        let show = |path: &Path| self.change.show(path);
        let path = show(&self.change.files[way.file].path);
        let evidence = way.chain.iter().map(Link::evidence).max().unwrap_or_default();
        let in_chain = way.chain.iter().rev().find_map(|link| match link {
            Link::Call(call) => Some(call),
            _ => None,
        });
        let call = in_chain.or(first_call.filter(|_| way.is_open)).map(|call| call.shown(&show));
        let reason = match (evidence, call) {
            (Evidence::Guessed, Some(call)) if way.is_open => Reason::Guessed { path, call },
            (_, Some(call)) => Reason::Capability { path, call, in_build: !way.is_open },
            _ if way.unbounded => Reason::Unbounded { path },
            _ => Reason::Changed { path },
        };
        Choice { decision: Decision::Run, reason, evidence, chain: way.chain }
    }
}
