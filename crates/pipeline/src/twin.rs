//! Selects for a CMake tree for Make in its twin, which is configured alike for Ninja.

use rocsift_baseline::Error::{Program, Regeneration};
use rocsift_inventory::Use;
use rocsift_runner::Kind;
use rocsift_sys::StateFolder;

use crate::listed::Listed;
use crate::project::Project;
use crate::{Config, Error};

impl Project<'_> {
    /// The same project with the twin as its build tree. It stays as it is if its tree is not for
    /// Make, or if there can be no twin, as on a machine without Ninja.
    pub(crate) fn into_twin(self) -> Result<Self, Error> {
        let Some(tree) = &self.make_tree else { return Ok(self) };
        self.check_source(tree.dir(), tree.source_dir())?;
        tree.regenerate_if_stale()?;
        let dir = self.scratch.join("twin");
        if !dir.exists() {
            self.stage("Configuring a twin of this tree for Ninja, to read its graph");
        }
        let made = match tree.is_in_step_with(&dir) {
            true => tree.make_twin(&dir),
            false => self.forcing(tree.dir()).run(|| tree.make_twin(&dir))?,
        };
        match made {
            Err(error @ (Regeneration { .. } | Program { .. })) => {
                self.warn(&format!(
                    "this tree is for Make, and CMake cannot configure a twin of it for Ninja, so \
                     only records can spare a test; is ninja installed? ({error})"
                ));
                return Ok(self);
            }
            made => made?,
        }
        let state = StateFolder::open(Some(&dir)).map_err(Error::io(&dir))?;
        Ok(Self {
            root: self.root.clone(),
            config: Config::load(&self.root)?,
            repository: self
                .repository
                .as_ref()
                .map(|it| rocsift_change::Repository::discover(it.root()))
                .transpose()?,
            build_dir: Some(dir),
            make_tree: None,
            scratch: state.path().to_owned(),
            bytecode: self.bytecode.clone(),
            _state: state,
            request: self.request,
            observer: self.observer,
            original: Some(Box::new(self)),
        })
    }

    /// A suite that the build tree does not define may name that tree's files by their own paths,
    /// which the twin's graph does not know.
    pub(crate) fn widen_for_twin(&self, suites: &mut [Listed]) {
        let is_apart = |it: &&mut Listed| {
            self.original.is_some() && matches!(it.spec.suite.kind, Kind::Pytest | Kind::Command)
        };
        let tests = suites.iter_mut().filter(is_apart).flat_map(|it| &mut it.inventory.tests);
        tests.for_each(|test| test.uses.push(Use::AnyOutput));
    }

    /// If this is a twin, lets the tree that it stands for catch up with its configure step.
    pub(crate) fn update_original(&self) -> Result<(), Error> {
        let tree = self.original.as_ref().and_then(|original| original.make_tree.as_ref());
        match tree.zip(self.build_dir.as_ref()).filter(|(tree, twin)| !tree.is_in_step_with(twin)) {
            Some((tree, twin)) => Ok(self.forcing(tree.dir()).run(|| tree.follow(twin))??),
            None => Ok(()),
        }
    }
}
