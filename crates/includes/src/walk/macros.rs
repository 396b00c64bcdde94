//! The macros of one pass, and how far each can be trusted.
//!
//! A file that cannot be read may define or undefine anything. After one, the project's conditions
//! trust only the compiler's own macros and what the project has defined since.

use rustc_hash::FxHashMap;

use super::cells::{BUILT_IN, Cell, Cells, FIRST_ERA, UNSETTLED};
use super::choices::{Choices, Value};
use crate::eval::Meaning;
use crate::symbols::{Class, Symbols};

impl Value {
    pub(super) const UNDEFINED: Self = Self(0);
    pub(super) const UNKNOWN: Self = Self(2);
    /// Defined, as something unknown.
    pub(super) const OPAQUE: Self = Self(3);
    /// The bottom of a `push_macro` stack.
    const EMPTY: Self = Self(4);
    const FIRST_BODY: u32 = 5;

    pub(super) fn body(id: u32) -> Self {
        Self(Self::FIRST_BODY + id)
    }

    /// Of a leaf.
    pub(super) fn meaning(self, symbols: &Symbols) -> Meaning<'_> {
        match self {
            Self::UNDEFINED => Meaning::Undefined,
            Self::OPAQUE => Meaning::Opaque,
            Self(id @ Self::FIRST_BODY..) => {
                Meaning::Defined(symbols.bodies.key(id - Self::FIRST_BODY))
            }
            _ => Meaning::Unknown,
        }
    }
}

/// Real stacks are a few deep.
const MAX_PUSHES: usize = 64;

pub(super) struct Macros<'t> {
    symbols: &'t Symbols,
    pub cells: Cells,
    /// Goes up at each file that cannot be read.
    pub era: u32,
    /// The cell that counts the coins tossed in the innermost open file.
    pub tosses: u32,
    stacks: FxHashMap<u32, Vec<Value>>,
    /// The compiler's own macros are unknown.
    blind: bool,
    any_gpu: bool,
    retargeted: bool,
    unsettled: bool,
    /// An `#import` was met, so any file may be one to read only once.
    pub imported: bool,
}

impl<'t> Macros<'t> {
    pub(super) fn new(symbols: &'t Symbols) -> Self {
        let (cells, tosses, stacks, [blind, any_gpu, retargeted, unsettled, imported]) =
            Default::default();
        Self {
            symbols,
            cells,
            era: FIRST_ERA,
            tosses,
            stacks,
            blind,
            any_gpu,
            retargeted,
            unsettled,
            imported,
        }
    }

    pub(super) fn start(&mut self, built_in: &[(u32, Value)], blind: bool, any_gpu: bool) {
        self.cells.clear();
        self.stacks.clear();
        (self.era, self.blind, self.any_gpu) = (FIRST_ERA + u32::from(blind), blind, any_gpu);
        (self.retargeted, self.unsettled, self.imported) = (false, false, false);
        for &(name, value) in built_in {
            self.cells.set(name, Cell { value, era: BUILT_IN });
        }
    }

    /// What decides, besides the cells, how macros read. `None` if there is more to it just now.
    pub(super) fn modes(&self) -> Option<[bool; 2]> {
        let plain = self.stacks.is_empty() && !self.retargeted && !self.unsettled && !self.imported;
        plain.then_some([self.is_doubtful(), self.any_gpu])
    }

    /// A condition independent of all others in this walk, and the same in the next such walk.
    pub(super) fn toss(&mut self, choices: &mut Choices) -> Value {
        let Value(count) = self.cells.get(self.tosses).value;
        self.cells.set_plain(self.tosses, Value(count + 1));
        choices.coin((self.tosses, count))
    }

    pub(super) fn doubt(&mut self) {
        self.era += 1;
    }

    pub(super) fn is_doubtful(&self) -> bool {
        self.era > FIRST_ERA
    }

    pub(super) fn retarget(&mut self) {
        self.retargeted = true;
    }

    pub(super) fn unsettle(&mut self, name: u32) {
        self.unsettled = true;
        self.cells.set(name, Cell { value: Value::UNKNOWN, era: UNSETTLED });
    }

    /// The macro's value. System headers and include guards are not `wary`: they take it as last
    /// seen, which keeps one pending file from opening every branch of the standard library.
    #[inline]
    pub(super) fn get(&mut self, name: u32, wary: bool) -> Value {
        let cell = self.cells.get(name);
        let suspect = self.any_gpu || wary && (self.retargeted || self.is_doubtful());
        if suspect && !self.trusts(name, cell, wary) { Value::UNKNOWN } else { cell.value }
    }

    fn trusts(&self, name: u32, cell: Cell, wary: bool) -> bool {
        let current = !wary || !self.is_doubtful() || cell.era >= self.era;
        let untouched = cell.era == 0 || cell.era == BUILT_IN;
        match self.symbols.macros.value(name) {
            Class::Processor | Class::Gpu if self.any_gpu && untouched => false,
            Class::Cpu if wary && self.retargeted => false,
            Class::Processor => current || untouched,
            Class::Platform | Class::Gpu | Class::Cpu => current || untouched && !self.blind,
            Class::Anyone => current,
        }
    }

    /// Gives the macro `value` where `live` holds.
    #[inline]
    pub(super) fn set(
        &mut self,
        name: u32,
        value: Value,
        live: Value,
        wary: bool,
        choices: &mut Choices,
    ) {
        let value = if live == Value::ALWAYS {
            value
        } else {
            choices.select(live, value, self.get(name, wary))
        };
        self.cells.set(name, Cell { value, era: if wary { self.era } else { FIRST_ERA } });
    }

    /// The condition under which the macro is not defined.
    #[inline]
    pub(super) fn is_undefined(&mut self, name: u32, wary: bool, choices: &mut Choices) -> Value {
        let value = self.get(name, wary);
        if value.is_leaf() && value != Value::UNKNOWN {
            return Value::truth(value == Value::UNDEFINED);
        }
        let (undefined, unknown) =
            (choices.equals(value, Value::UNDEFINED), choices.equals(value, Value::UNKNOWN));
        if unknown == Value::NEVER {
            return undefined;
        }
        let coin = self.toss(choices);
        // Remembering the toss makes a second test of the same macro agree with the first.
        if value == Value::UNKNOWN && self.get(name, false) == Value::UNDEFINED {
            let tossed = choices.select(coin, Value::UNDEFINED, Value::OPAQUE);
            self.set(name, tossed, Value::ALWAYS, wary, choices);
        }
        choices.select(unknown, coin, undefined)
    }

    pub(super) fn push(&mut self, name: u32, live: Value, wary: bool, choices: &mut Choices) {
        let mut carried = self.get(name, wary);
        let stack = self.stacks.entry(name).or_default();
        if stack.len() >= MAX_PUSHES {
            return self.unsettle(name);
        }
        stack.push(Value::EMPTY);
        for level in stack {
            (*level, carried) = (choices.select(live, carried, *level), *level);
        }
    }

    pub(super) fn pop(&mut self, name: u32, live: Value, wary: bool, choices: &mut Choices) {
        let stack = self.stacks.entry(name).or_default();
        let mut carried = Value::EMPTY;
        for level in stack.iter_mut().rev() {
            (*level, carried) = (choices.select(live, carried, *level), *level);
        }
        stack.pop_if(|level| *level == Value::EMPTY);
        if stack.is_empty() {
            self.stacks.remove(&name);
        }
        let empty = choices.equals(carried, Value::EMPTY);
        let restores = choices.without(live, empty);
        if restores != Value::NEVER {
            self.set(name, carried, restores, wary, choices);
        }
    }
}
