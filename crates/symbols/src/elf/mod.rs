//! Takes a linked ELF file apart, and hashes each piece so that its place does not count.
//!
//! The file is cut into atoms: functions, objects and unnamed data. Every address in an atom is
//! left out of its digest, and what the address leads to goes in: the label of a function, which is
//! watched by itself, and the digest of anything else.

mod amdgpu;
mod atoms;
mod image;
mod labels;
mod link;
mod neighbours;
mod pointers;
mod reference;
mod tables;
mod unwind;
mod x86;

use rayon::prelude::*;

pub(crate) use self::atoms::{Atom, Kind, is_printable};
pub(crate) use self::image::{Image, Role, role};
pub(crate) use self::labels::without_temporary;
pub(crate) use self::link::{Linker, Node, Treatment};
pub(crate) use self::neighbours::is_generated;
pub(crate) use self::reference::{Reference, Use};
pub(crate) use self::tables::{Symbol, Tables};
use crate::Error;
use crate::digest::Digest;

/// A file's atoms, and the addresses in them.
pub(crate) struct Layout<'a> {
    pub image: &'a Image<'a>,
    /// By address.
    pub atoms: Vec<Atom<'a>>,
    pub labels: Vec<String>,
    /// By place.
    references: Vec<Reference>,
    /// The addresses of all references, in order.
    targets: Vec<u64>,
    /// The digests of the unwind tables, by the address of the code that they describe.
    frames: Vec<(u64, Digest)>,
    /// The starts of the atoms whose references may not all be known, in order.
    obscure: Vec<u64>,
}

impl<'a> Layout<'a> {
    pub(crate) fn of(image: &'a Image<'a>) -> Result<Self, Error> {
        let mut atoms = Vec::new();
        for section in image.sections.iter().filter(|section| section.role == Role::Code) {
            atoms::code(image, section, &mut atoms);
        }
        let mut references = image.relocations.clone();
        let scan = if image.is_device { amdgpu::scan } else { x86::scan };
        let scan_all = |atoms: &[Atom<'_>]| {
            let mut found = Vec::new();
            let obscure = atoms.iter().filter(|it| !scan(image, it.start, it.end, &mut found));
            (obscure.map(|atom| atom.start).collect::<Vec<_>>(), found)
        };
        let (obscure, found): (Vec<_>, Vec<_>) = atoms.par_chunks(1024).map(scan_all).unzip();
        let obscure = obscure.concat();
        references.extend(found.into_iter().flatten());
        let mut frames = Vec::new();
        if image.is_device {
            references.extend(amdgpu::descriptors(image));
        } else {
            frames =
                unwind::read(image, &mut references).ok_or(Error::Malformed("unwind tables"))?;
        }
        if image.is_fixed {
            pointers::absolute(image, &mut references);
        }
        let mut cuts = pointers::cuts(image, &references);
        if !image.is_device {
            pointers::tables(image, &atoms, &mut references, &mut cuts);
        }
        references.par_sort_by_key(|reference| reference.at);

        for section in &image.sections {
            match section.role {
                Role::Code | Role::Plt | Role::Derived => {}
                Role::Got => atoms::slots(section, &references, &mut atoms),
                Role::Constants | Role::Variables | Role::Zeros => {
                    atoms::data(image, section, &cuts, &references, &mut atoms);
                }
                role @ (Role::Initializers | Role::Device | Role::Other) => {
                    let (start, end) = (section.start, section.end);
                    atoms.push(Atom { start, end, kind: Kind::Section, role, symbols: &[] });
                }
            }
        }
        atoms.sort_by_key(|atom| atom.start);
        let mut targets: Vec<_> = references.iter().filter_map(Reference::address).collect();
        targets.par_sort_unstable();
        Ok(Self { image, labels: labels::of(&atoms), atoms, references, targets, frames, obscure })
    }

    /// The index of the atom that holds an address.
    pub(crate) fn find(&self, address: u64) -> Option<usize> {
        atoms::find(&self.atoms, address)
    }

    pub(crate) fn bytes(&self, atom: &Atom<'_>) -> &'a [u8] {
        self.image.bytes(atom.start, atom.end)
    }

    pub(crate) fn references_in(&self, atom: &Atom<'_>) -> &[Reference] {
        reference::within(&self.references, atom.start, atom.end)
    }
}

fn without_trailing_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}
