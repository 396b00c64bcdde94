//! The macros of one pass, and how far each can be trusted.
//!
//! A file that cannot be read may define or undefine anything. After one, the project's conditions
//! trust only the compiler's own macros and what the project has defined since.

use rustc_hash::FxHashMap;

use super::choices::{Choices, Value};
use crate::eval::Meaning;
use crate::symbols::{Class, Symbols};
use crate::table::slot;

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

#[derive(Clone, Copy, Default)]
struct Slot {
    value: Value,
    /// The last era in which the value is trusted. 0 until the macro is first written.
    era: u32,
}

/// Trusted only while every file could be read.
const FIRST_ERA: u32 = 1;
const BUILT_IN: u32 = u32::MAX - 1;
/// Unknown for good.
const UNSETTLED: u32 = u32::MAX;
/// Real stacks are a few deep.
const MAX_PUSHES: usize = 64;

pub(super) struct Macros<'t> {
    symbols: &'t Symbols,
    slots: Vec<Slot>,
    written: Vec<u32>,
    stacks: FxHashMap<u32, Vec<Value>>,
    /// Goes up at each file that cannot be read.
    era: u32,
    /// The compiler's own macros are unknown.
    blind: bool,
    any_gpu: bool,
    retargeted: bool,
}

impl<'t> Macros<'t> {
    pub(super) fn new(symbols: &'t Symbols) -> Self {
        let (slots, written, stacks) = Default::default();
        Self {
            symbols,
            slots,
            written,
            stacks,
            era: FIRST_ERA,
            blind: false,
            any_gpu: false,
            retargeted: false,
        }
    }

    pub(super) fn start(&mut self, built_in: &[(u32, Value)], blind: bool, any_gpu: bool) {
        for name in self.written.drain(..) {
            self.slots[name as usize] = Slot::default();
        }
        self.stacks.clear();
        (self.era, self.blind, self.any_gpu) = (FIRST_ERA + u32::from(blind), blind, any_gpu);
        self.retargeted = false;
        for &(name, value) in built_in {
            self.store(name, Slot { value, era: BUILT_IN });
        }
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
        self.store(name, Slot { value: Value::UNKNOWN, era: UNSETTLED });
    }

    /// The macro's value. System headers and include guards are not `wary`: they take it as last
    /// seen, which keeps one pending file from opening every branch of the standard library.
    #[inline]
    pub(super) fn get(&self, name: u32, wary: bool) -> Value {
        let slot = self.slots.get(name as usize).copied().unwrap_or_default();
        let suspect = self.any_gpu || wary && (self.retargeted || self.is_doubtful());
        if suspect && !self.trusts(name, slot, wary) { Value::UNKNOWN } else { slot.value }
    }

    fn trusts(&self, name: u32, slot: Slot, wary: bool) -> bool {
        let current = !wary || !self.is_doubtful() || slot.era >= self.era;
        let untouched = slot.era == 0 || slot.era == BUILT_IN;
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
        self.store(name, Slot { value, era: if wary { self.era } else { FIRST_ERA } });
    }

    #[inline]
    fn store(&mut self, name: u32, new: Slot) {
        let slot = slot(&mut self.slots, name);
        if slot.era == 0 {
            self.written.push(name);
        }
        if slot.era != UNSETTLED {
            *slot = new;
        }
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
        let coin = choices.coin();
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
        let empty = choices.equals(carried, Value::EMPTY);
        let restores = choices.without(live, empty);
        if restores != Value::NEVER {
            self.set(name, carried, restores, wary, choices);
        }
    }
}
