//! The state of a walk, as numbered cells, with a log of which cells the recorded files touch.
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
pub(super) const BUILT_IN: u32 = u32::MAX - 1;
/// Unknown for good.
pub(super) const UNSETTLED: u32 = u32::MAX;

/// A cell's number and content, keeping of its era only how that stands to the present one.
#[derive(Clone, Copy, PartialEq)]
struct Fact {
    /// The number, then two bits: never written, of an earlier era, of this one, or built in.
    id_and_age: u32,
    value: Value,
}

impl Fact {
    #[inline]
    fn new(id: u32, Cell { value, era }: Cell, now: u32) -> Self {
        let age = u32::from(era > 0) + u32::from(era >= now) + u32::from(era >= BUILT_IN);
        Self { id_and_age: id << 2 | age, value }
    }

    #[inline]
    fn id(self) -> u32 {
        self.id_and_age >> 2
    }

    #[inline]
    fn cell(self, now: u32) -> Cell {
        Cell { value: self.value, era: [0, FIRST_ERA, now, BUILT_IN][self.id_and_age as usize & 3] }
    }
}

/// What a file needs to find in the cells, and what it leaves there.
pub(super) struct Effects {
    needs: Box<[Fact]>,
    leaves: Box<[Fact]>,
}

impl Effects {
    pub(super) fn len(&self) -> usize {
        self.needs.len() + self.leaves.len()
    }
}

/// The first touch of something by the innermost recorded file.
#[derive(Clone, Copy)]
pub(super) struct Touch<T> {
    pub what: T,
    /// The clock at the touch before. A file that was opened later had not touched it yet.
    pub previous: u64,
}

#[derive(Default)]
pub(super) struct Cells {
    cells: Vec<Cell>,
    /// For each cell, the clock at its last logged touch.
    touched: Vec<u64>,
    written: Vec<u32>,
    /// Each with what was read, or `None` if the cell was overwritten unseen.
    pub log: Vec<Touch<(u32, Option<Cell>)>>,
    /// Tells when the innermost recorded file was opened. 0 if none is open.
    pub clock: u64,
}

impl Cells {
    pub(super) fn clear(&mut self) {
        for id in self.written.drain(..) {
            self.cells[id as usize] = Cell::default();
        }
        self.log.clear();
        self.clock = 0;
    }

    #[inline]
    pub(super) fn get(&mut self, id: u32) -> Cell {
        let cell = *slot(&mut self.cells, id);
        self.touch(id, Some(cell));
        cell
    }

    #[inline]
    pub(super) fn set(&mut self, id: u32, new: Cell) {
        self.touch(id, None);
        let cell = slot(&mut self.cells, id);
        match cell.era {
            UNSETTLED => return,
            0 => self.written.push(id),
            _ => {}
        }
        *cell = new;
    }

    /// For a cell that is not a macro's.
    #[inline]
    pub(super) fn set_plain(&mut self, id: u32, value: Value) {
        self.set(id, Cell { value, era: BUILT_IN });
    }

    #[inline]
    fn touch(&mut self, id: u32, read: Option<Cell>) {
        if self.clock > 0
            && let touched = slot(&mut self.touched, id)
            && *touched < self.clock
        {
            let previous = std::mem::replace(touched, self.clock);
            self.log.push(Touch { what: (id, read), previous });
        }
    }

    /// The effects of the innermost recorded file, whose log starts at `start`, between two eras.
    pub(super) fn effects(&self, start: usize, [then, now]: [u32; 2]) -> Effects {
        let log = &self.log[start..];
        let (mut needs, mut leaves) =
            (Vec::with_capacity(log.len()), Vec::with_capacity(log.len()));
        for &Touch { what: (id, read), .. } in log.iter().filter(|it| it.previous < self.clock) {
            let cell = self.cells[id as usize];
            needs.extend(read.map(|read| Fact::new(id, read, then)));
            leaves.extend((read != Some(cell)).then(|| Fact::new(id, cell, now)));
        }
        Effects { needs: needs[..].into(), leaves: leaves[..].into() }
    }

    /// Whether the cells are as the effects need them. The one that is not goes to the front.
    pub(super) fn allow(&self, Effects { needs, .. }: &mut Effects, era: u32) -> bool {
        let differs =
            |need: &Fact| Fact::new(need.id(), self.cells[need.id() as usize], era) != *need;
        let Some(obstacle) = needs.iter().position(differs) else { return true };
        needs.swap(obstacle, obstacle.min(3));
        needs[..=obstacle.min(3)].rotate_right(1);
        false
    }

    pub(super) fn apply(&mut self, effects: &Effects, era: u32) {
        if self.clock > 0 {
            for need in &effects.needs {
                self.get(need.id());
            }
        }
        effects.leaves.iter().for_each(|fact| self.set(fact.id(), fact.cell(era)));
    }
}
