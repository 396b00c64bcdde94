//! Cuts the sections of a linked file into atoms: the pieces that a linker moves as a whole.

use std::collections::BTreeMap;

use object::elf;

use super::image::{Image, Role, Section};
use super::reference::{self, Reference};
use super::tables::Symbol;
use super::{without_trailing_zeros, x86};

#[derive(Clone, Copy)]
pub(crate) struct Atom<'a> {
    pub start: u64,
    pub end: u64,
    pub kind: Kind,
    pub role: Role,
    /// All the names of a function or an object, the exported ones first.
    pub symbols: &'a [Symbol<'a>],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Function,
    /// Code that no symbol calls a function, so that no breakpoint watches it.
    LooseCode,
    /// Data with a name and a size.
    Object,
    /// Unnamed data that reads as strings.
    Text,
    /// An unnamed table of jumps or of distances.
    Table,
    /// Other unnamed data whose address is taken, or that follows such data and may belong to it.
    Array,
    /// Unnamed data that only single instructions read.
    Constant,
    /// Unnamed data to which nothing refers.
    Unused,
    /// An entry of the global offset table, or a pointer of that sort for the unwinder.
    Slot,
    /// A section that is not cut.
    Section,
}

/// Why the data is cut at an address. Of several reasons, the last here holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cut {
    Access,
    Pointer,
    Slot,
    Table,
}

impl Atom<'_> {
    pub(crate) fn name(&self) -> &str {
        self.symbols.first().map_or("", |symbol| symbol.name)
    }

    pub(crate) fn is_code(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::LooseCode)
    }
}

/// The functions of a section, and whatever lies between them that is not padding.
pub(super) fn code<'a>(image: &'a Image<'a>, section: &Section<'_>, atoms: &mut Vec<Atom<'a>>) {
    let is_start = |names: &&[Symbol<'_>]| names.iter().any(Symbol::is_function);
    let mut functions = names_in(image, section).filter(is_start).peekable();
    let loose = |from: u64, end: u64| {
        let padding = if image.is_device { 0 } else { x86::padding(image.bytes(from, end)) };
        let (start, kind) = (from + padding as u64, Kind::LooseCode);
        (start < end).then_some(Atom { start, end, kind, role: section.role, symbols: &[] })
    };
    let mut at = section.start;
    while let Some(symbols) = functions.next() {
        let start = symbols[0].address;
        atoms.extend(loose(at, start));
        let limit = functions.peek().map_or(section.end, |next| next[0].address);
        at = match size(symbols) {
            0 => limit,
            size => limit.min(start.saturating_add(size)),
        };
        atoms.push(Atom { start, end: at, kind: Kind::Function, role: section.role, symbols });
    }
    atoms.extend(loose(at, section.end));
}

/// The objects of a section, and the unnamed data between them, which is cut where it is referred to.
pub(super) fn data<'a>(
    image: &'a Image<'a>,
    section: &Section<'_>,
    cuts: &BTreeMap<u64, Cut>,
    references: &[Reference],
    atoms: &mut Vec<Atom<'a>>,
) {
    let unnamed = |from: u64, to: u64, atoms: &mut Vec<Atom<'a>>| {
        let (mut start, mut previous, mut is_blob) = (from, Kind::Object, false);
        for end in cuts.range(from + 1..to.max(from + 1)).map(|(&at, _)| at).chain([to]) {
            let has_pointers = !reference::within(references, start, end).is_empty();
            let is_constant = section.role == Role::Constants;
            // As `.incbin` leaves it. Nothing says which parts are text, or where it ends.
            is_blob |= is_constant && has_label(image, start);
            let kind = match cuts.get(&start) {
                _ if start == end => break,
                None => Kind::Unused,
                Some(Cut::Slot) => Kind::Slot,
                Some(Cut::Table) => Kind::Table,
                Some(_) if is_blob => Kind::Array,
                Some(_) if is_constant && !has_pointers && is_text(image.bytes(start, end)) => {
                    Kind::Text
                }
                Some(Cut::Access) if is_constant && previous != Kind::Array => Kind::Constant,
                Some(_) => Kind::Array,
            };
            atoms.push(Atom { start, end, kind, role: section.role, symbols: &[] });
            (start, previous) = (end, kind);
        }
    };
    let mut at = section.start;
    for symbols in names_in(image, section).filter(|symbols| size(symbols) > 0) {
        let start = symbols[0].address;
        let end = section.end.min(start.saturating_add(size(symbols)));
        match atoms.last_mut() {
            Some(outer) if start < at => outer.end = outer.end.max(end),
            _ => {
                unnamed(at, start, atoms);
                atoms.push(Atom { start, end, kind: Kind::Object, role: section.role, symbols });
            }
        }
        at = at.max(end);
    }
    unnamed(at, section.end, atoms);
}

/// The entries of a global offset table. Those for thread-local variables take two words.
pub(super) fn slots(section: &Section<'_>, references: &[Reference], atoms: &mut Vec<Atom<'_>>) {
    let is_pair = |reference: &Reference| {
        matches!(
            reference.to,
            reference::Target::Symbol { kind: elf::R_X86_64_DTPMOD64 | elf::R_X86_64_TLSDESC, .. }
        )
    };
    let mut start = section.start;
    while start < section.end {
        let has_two = reference::within(references, start, start + 1).iter().any(is_pair);
        let end = section.end.min(start + if has_two { 16 } else { 8 });
        atoms.push(Atom { start, end, kind: Kind::Slot, role: section.role, symbols: &[] });
        start = end;
    }
}

/// The index of the atom that holds an address.
pub(crate) fn find(atoms: &[Atom<'_>], address: u64) -> Option<usize> {
    let index = atoms.partition_point(|atom| atom.end <= address);
    atoms.get(index).filter(|atom| atom.start <= address).map(|_| index)
}

/// Whether bytes could be characters and terminators.
pub(crate) fn is_printable(bytes: &[u8]) -> bool {
    let is_allowed = |c: char| !c.is_control() || matches!(c, '\0' | '\t'..='\r' | '\x1b');
    str::from_utf8(bytes).is_ok_and(|text| text.chars().all(is_allowed))
}

/// An array of small numbers is printable too, but has a zero among its first two bytes.
fn is_text(bytes: &[u8]) -> bool {
    !without_trailing_zeros(bytes).iter().take(2).any(|&byte| byte == 0) && is_printable(bytes)
}

/// Whether an assembly source has named an address.
fn has_label(image: &Image<'_>, address: u64) -> bool {
    let first = image.symbols.partition_point(|symbol| symbol.address < address);
    let mut here = image.symbols[first..].iter().take_while(|symbol| symbol.address == address);
    here.any(|symbol| symbol.size == 0 && !symbol.name.starts_with(".L"))
}

/// The symbols of a section, grouped by address.
fn names_in<'a>(
    image: &'a Image<'a>,
    section: &Section<'_>,
) -> impl Iterator<Item = &'a [Symbol<'a>]> + use<'a> {
    let index = |address| image.symbols.partition_point(|symbol| symbol.address < address);
    image.symbols[index(section.start)..index(section.end)].chunk_by(|a, b| a.address == b.address)
}

fn size(names: &[Symbol<'_>]) -> u64 {
    // The C runtime gives no size to this pointer, which every static constructor refers to.
    let size = |symbol: &Symbol<'_>| if symbol.name == "__dso_handle" { 8 } else { symbol.size };
    names.iter().map(size).max().unwrap_or(0)
}
