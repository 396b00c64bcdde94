//! The state of a walk, as numbered cells, with a log of which cells each open file has touched.
//!
//! There is a cell for each macro, and a few for each file.

use super::choices::Value;
use crate::table::slot;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Cell {
    pub value: Value,
    /// The last era in which the value is trusted. 0 until the cell is first written.
    pub era: u32,
}

/// Trusted only while every file could be read.
pub(super) const FIRST_ERA: u32 = 1;
/// In an effect: whichever era is current.
const CURRENT: u32 = 2;
pub(super) const BUILT_IN: u32 = u32::MAX - 1;
/// Unknown for good.
pub(super) const UNSETTLED: u32 = u32::MAX;

impl Cell {
    /// Keeps of the era only how it stands to `now`.
    #[inline]
    fn relative(self, now: u32) -> Self {
        match self.era {
            0 | BUILT_IN.. => self,
            era => Self { era: if era == now { CURRENT } else { FIRST_ERA }, ..self },
        }
    }
}

/// A file's effect on one cell, and what it needs to find there.
#[derive(Clone, Copy)]
pub(super) struct Effect {
    id: u32,
    before: Cell,
    after: Cell,
}

/// The first touch of something by the innermost open file.
#[derive(Clone, Copy)]
pub(super) struct Touch<T> {
    pub what: T,
    /// The clock at the touch before. A file that was opened later had not touched it yet.
    pub previous: u64,
}

#[derive(Default)]
pub(super) struct Cells {
    /// Each with the clock at its last logged touch.
    cells: Vec<(Cell, u64)>,
    written: Vec<u32>,
    pub log: Vec<Touch<(u32, Cell)>>,
    /// Tells when the innermost open file was opened.
    pub clock: u64,
}

impl Cells {
    pub(super) fn clear(&mut self) {
        for id in self.written.drain(..) {
            self.cells[id as usize].0 = Cell::default();
        }
        self.log.clear();
        self.clock = 0;
    }

    #[inline]
    pub(super) fn get(&mut self, id: u32) -> Cell {
        let (cell, touched) = slot(&mut self.cells, id);
        if *touched < self.clock {
            self.log.push(Touch { what: (id, *cell), previous: *touched });
            *touched = self.clock;
        }
        *cell
    }

    #[inline]
    pub(super) fn set(&mut self, id: u32, new: Cell) {
        match self.get(id).era {
            UNSETTLED => return,
            0 => self.written.push(id),
            _ => {}
        }
        self.cells[id as usize].0 = new;
    }

    /// For a cell that is not a macro's.
    #[inline]
    pub(super) fn set_plain(&mut self, id: u32, value: Value) {
        self.set(id, Cell { value, era: BUILT_IN });
    }

    /// The effects of the innermost open file, whose log starts at `start`, between two eras.
    pub(super) fn effects(&self, start: usize, [then, now]: [u32; 2]) -> Vec<Effect> {
        let first = self.log[start..].iter().filter(|touch| touch.previous < self.clock);
        let effect = |&Touch { what: (id, before), .. }: &Touch<(u32, Cell)>| Effect {
            id,
            before: before.relative(then),
            after: self.cells[id as usize].0.relative(now),
        };
        first.map(effect).collect()
    }

    /// Whether the cells are as the effects need them. The one that is not goes to the front.
    pub(super) fn allow(&self, effects: &mut [Effect], era: u32) -> bool {
        let differs =
            |effect: &Effect| self.cells[effect.id as usize].0.relative(era) != effect.before;
        let Some(obstacle) = effects.iter().position(differs) else { return true };
        effects.swap(obstacle, obstacle.min(3));
        effects[..=obstacle.min(3)].rotate_right(1);
        false
    }

    pub(super) fn apply(&mut self, effects: &[Effect], era: u32) {
        for &Effect { id, after, .. } in effects {
            if after.era == 0 {
                self.get(id);
            } else {
                self.set(
                    id,
                    Cell { era: if after.era == CURRENT { era } else { after.era }, ..after },
                );
            }
        }
    }
}
