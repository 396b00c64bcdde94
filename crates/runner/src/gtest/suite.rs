//! The `gtest` kind of suite: one program, which is one test.

use std::path::PathBuf;

use rocsift_inventory::{Inventory, absolute};

use super::{GoogleTest, Linkage, linkage, whole};
use crate::command::Commands;
use crate::kind::Definition;
use crate::{
    Adapter, Case, CommandTest, Constraints, Context, Error, Expansion, Launch, Outcome, Suite,
    Task, Tree, Worker, mpi,
};

pub(crate) const DEFINITION: Definition = Definition {
    default_dir: ".",
    adapter: |suite, tree| Box::new(Gtest { suite: suite.clone(), tree: tree.clone() }),
    discover: |_| Vec::new(),
};

struct Gtest {
    suite: Suite,
    tree: Tree,
}

impl Gtest {
    fn launch(&self) -> Launch {
        Launch::runner(&self.suite, "").args(&self.suite.args)
    }

    /// The last word of `program`. Any before it are a wrapper, such as `mpirun -np 4`.
    fn file(&self) -> Option<PathBuf> {
        Some(absolute(&self.suite.dir, self.suite.program.last()?))
    }

    fn is_wrapped(&self) -> bool {
        self.suite.program.len() > 1
    }
}

impl Adapter for Gtest {
    fn list(&mut self) -> Result<Inventory, Error> {
        let Some(name) = self.file().and_then(|file| Some(file.file_name()?.to_str()?.to_owned()))
        else {
            let cure = "name it, as in `program = \"{build}/unit-tests\"`";
            return Err(Error::Invalid(format!(
                "suite `{}` has no program: {cure}",
                self.suite.name
            )));
        };
        // It uses what a command with the same words would.
        let command = [&self.suite.program[..], &self.suite.args].concat();
        let tests = vec![CommandTest { name, command, ..CommandTest::default() }];
        Commands::new(&Suite { tests, ..self.suite.clone() }, &self.tree).list()
    }

    fn constraints(&self, _: usize) -> Constraints {
        Constraints { ranks: mpi::ranks(&self.suite.program), ..Constraints::default() }
    }

    fn divisible_program(&self, _: usize) -> Option<PathBuf> {
        self.file().filter(|_| !self.is_wrapped() && GoogleTest::is_divisible(&self.launch()))
    }

    fn repeat(&self, case: Case<'_>) -> Launch {
        self.launch().args(case.name.map(|name| super::filter(&[name.to_owned()])))
    }

    fn open<'a>(&'a self, context: &Context<'a>) -> Result<Box<dyn Worker + 'a>, Error> {
        Ok(Box::new(GtestWorker { adapter: self, context: context.clone() }))
    }
}

struct GtestWorker<'a> {
    adapter: &'a Gtest,
    context: Context<'a>,
}

impl Worker for GtestWorker<'_> {
    fn expand(&mut self, test: usize) -> Result<Expansion, Error> {
        let Some(file) = self.adapter.divisible_program(test) else { return Ok(Expansion::Whole) };
        // The user says that it is one, so a script that hands on its arguments will do.
        let linkage = linkage::read(&file).unwrap_or(Linkage::Library);
        Ok(Expansion::GoogleTest(GoogleTest::new(self.adapter.launch(), linkage, None)))
    }

    fn run(&mut self, task: &Task<'_>) -> Result<Outcome, Error> {
        match self.adapter.is_wrapped() {
            true => whole::run_behind(
                &self.context,
                self.adapter.launch(),
                task.limit,
                false,
                Outcome::of_exit,
            ),
            false => whole::run(&self.context, self.adapter.launch(), task.limit, Outcome::of_exit),
        }
    }
}
