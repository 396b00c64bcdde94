//! Hashes each atom, with what its references lead to in place of their addresses.

use std::sync::OnceLock;

use bstr::ByteSlice;
use rayon::prelude::*;

use super::reference::{self, Reference, Target, Use};
use super::{Atom, Kind, Layout, Role, is_generated, neighbours, without_trailing_zeros, x86};
use crate::digest::{self, Digest, Hasher};

/// What an atom refers to. A node that is no atom stands for references from outside the atoms.
#[derive(Default)]
pub(crate) struct Node {
    /// Covers all that the node needs.
    pub digest: Digest,
    /// The atoms whose content it depends on.
    pub needs: Vec<usize>,
    /// The atoms at its addresses, and whether it branches there. Neighbours are not among them.
    pub targets: Vec<(usize, bool)>,
    /// The indices of the dynamic symbols that it names.
    pub imports: Vec<usize>,
    /// Whether it is code that changes how the processor calculates.
    pub sets_mode: bool,
}

/// How an atom differs from the usual.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Treatment {
    Usual,
    /// Its content and references do not count.
    Skipped,
    /// It only stands for something on the GPU, and is no array.
    Handle,
}

pub(crate) struct Linker<'a> {
    layout: &'a Layout<'a>,
    treatments: Vec<Treatment>,
    /// Folders whose paths are left out of strings, so that a checkout may move.
    roots: &'a [&'a [u8]],
    whole: OnceLock<Digest>,
}

impl<'a> Linker<'a> {
    pub(crate) fn new(
        layout: &'a Layout<'a>,
        roots: &'a [&'a [u8]],
        treatment: impl Fn(&Atom<'_>) -> Treatment,
    ) -> Self {
        let treatments = layout.atoms.iter().map(treatment).collect();
        Self { layout, treatments, roots, whole: OnceLock::new() }
    }

    /// A node for each atom, and then one for each of the `extra` lists of references.
    pub(crate) fn link(&self, extra: &[Vec<Reference>]) -> Vec<Node> {
        let outside =
            extra.par_iter().map(|references| self.node(Hasher::default(), references, 0));
        let atoms = (0..self.layout.atoms.len()).into_par_iter().map(|index| self.atom(index));
        let mut nodes: Vec<_> = atoms.chain(outside).collect();
        let own: Vec<_> = nodes.iter().map(|node| node.digest).collect();
        let needs: Vec<_> = nodes.iter().map(|node| node.needs.clone()).collect();
        for (node, digest) in nodes.iter_mut().zip(digest::close(&own, &needs)) {
            node.digest = digest;
        }
        nodes
    }

    /// The text with each root's path replaced by its number.
    pub(crate) fn portable(&self, text: &[u8]) -> Vec<u8> {
        let replace = |text: Vec<u8>, (number, root)| text.replace(root, [0xff, number]);
        (0..).zip(self.roots).fold(text.to_vec(), replace)
    }

    fn atom(&self, index: usize) -> Node {
        let (layout, atom) = (self.layout, &self.layout.atoms[index]);
        if self.treatments[index] == Treatment::Skipped {
            return Node::default();
        }
        let references = layout.references_in(atom);
        let mut hasher = Hasher::default();
        hasher.number(atom.role as u64).bytes(self.content(index, references));
        if atom.kind == Kind::Object {
            hasher.bytes(&layout.labels[index]).number(atom.end - atom.start);
        }
        if atom.is_code() {
            let first = layout.frames.partition_point(|(at, _)| *at < atom.start);
            for (at, frame) in layout.frames[first..].iter().take_while(|(at, _)| *at < atom.end) {
                hasher.number(at - atom.start).digest(*frame);
            }
        }
        if layout.obscure.binary_search(&atom.start).is_ok() {
            hasher.digest(self.whole());
        }
        let mut node = self.node(hasher, references, atom.start);
        node.sets_mode =
            atom.is_code() && !layout.image.is_device && x86::sets_mode(layout.bytes(atom));
        if atom.kind == Kind::Array {
            // Nothing says where an unnamed array ends, so adjacent ones count as one.
            let joins = |other: &usize| {
                layout.atoms.get(*other).is_some_and(|it| {
                    it.kind == Kind::Array && (it.start == atom.end || it.end == atom.start)
                })
            };
            node.needs.extend([index.wrapping_sub(1), index + 1].into_iter().filter(joins));
        }
        node
    }

    /// An atom's bytes, with zeros for its addresses.
    fn content(&self, index: usize, references: &[Reference]) -> Vec<u8> {
        let (layout, atom) = (self.layout, &self.layout.atoms[index]);
        if atom.kind == Kind::Text {
            // The linker stores a string that is the end of another only once.
            let rest = layout.image.bytes_from(atom.end - 1);
            let end = atom.end + rest.find_byte(0).unwrap_or(rest.len()) as u64;
            return self.portable(&unpadded(layout.image.bytes(atom.start, end), atom.start));
        }
        let mut bytes = layout.bytes(atom).to_vec();
        for reference in references {
            let field = bytes.iter_mut().skip((reference.at - atom.start) as usize);
            field.take(reference.width.into()).for_each(|byte| *byte = 0);
        }
        // Unnamed data ends in whatever padding the next atom needs.
        bytes.truncate(without_trailing_zeros(&bytes).len());
        bytes
    }

    fn node(&self, mut hasher: Hasher, references: &[Reference], start: u64) -> Node {
        let mut node = Node::default();
        for reference in references {
            hasher.number(reference.at - start);
            match reference.to {
                Target::Address(to) => self.follow(to, reference.usage, &mut hasher, &mut node),
                Target::Symbol { index, kind, addend } => {
                    hasher.number(kind.into()).number(addend);
                    let named = self.layout.image.dynamic.get(index).filter(|_| index != 0);
                    let Some((symbol, version)) = named else { continue };
                    hasher.bytes(symbol.name).bytes(version).number(symbol.binding.into());
                    node.imports.push(index);
                    if symbol.is_placed() {
                        // A label with no size may mark the end of what comes before it.
                        let is_label = symbol.size == 0 && !symbol.is_function();
                        let usage = if is_label { Use::Address } else { Use::Access(0) };
                        self.follow(symbol.address, usage, &mut hasher, &mut node);
                    } else if symbol.is_defined() {
                        hasher.number(symbol.address);
                    }
                }
            }
        }
        Node { digest: hasher.finish(), ..node }
    }

    /// Adds what an address stands for.
    fn follow(&self, mut address: u64, usage: Use, hasher: &mut Hasher, node: &mut Node) {
        let (layout, image) = (self.layout, self.layout.image);
        if image.role_at(address) == Some(Role::Plt) {
            address = x86::plt_slot(image, address).unwrap_or(address);
        }
        let holder = layout.find(address);
        if let Some(index) = holder {
            self.follow_into(index, address, usage, hasher, node);
        } else {
            // Data among code may only look like an address, so every bit of this one must count.
            let table = image.section_at(address).filter(|section| section.role == Role::Derived);
            let before =
                layout.atoms[..layout.atoms.partition_point(|it| it.end <= address)].last();
            let origin = table.map(|table| table.start).or(before.map(|atom| atom.end));
            hasher
                .bytes(table.map_or("", |table| table.name))
                .number(address - origin.unwrap_or(0));
            // No function or variable is there, so a branch leads to code that we do not know.
            if image.role_at(address) == Some(Role::Plt) {
                hasher.digest(self.whole());
            }
        }
        let is_slot = holder.is_some_and(|index| layout.atoms[index].kind == Kind::Slot);
        if !is_slot || usage == Use::Base {
            let is_array = |index| self.is_array(index);
            let others = neighbours::of(layout, (address, holder), usage, is_array);
            node.needs.extend(others);
        }
    }

    fn follow_into(
        &self,
        index: usize,
        address: u64,
        usage: Use,
        hasher: &mut Hasher,
        node: &mut Node,
    ) {
        let (layout, atom) = (self.layout, &self.layout.atoms[index]);
        node.targets.push((index, usage == Use::Branch));
        hasher.bytes(&layout.labels[index]).number(address - atom.start);
        let is_unnamed_constant = atom.role == Role::Constants && atom.kind != Kind::Object;
        match usage {
            // A breakpoint on its first instruction says whether it ran.
            Use::Branch | Use::Address | Use::Base | Use::Access(0)
                if atom.kind == Kind::Function
                    && address == atom.start
                    && !layout.image.is_device => {}
            Use::Access(size @ 1..)
                if is_unnamed_constant
                    && reference::within(&layout.references, address, address + size)
                        .is_empty() =>
            {
                hasher.bytes(layout.image.bytes(address, address + size));
            }
            Use::Access(size @ 1..) => {
                let overlaps = |next: &usize| layout.atoms[*next].start < address + size;
                node.needs.extend((index..layout.atoms.len()).take_while(overlaps));
            }
            _ => node.needs.push(index),
        }
        // The medium code model adds 64-bit offsets to the start of the global offset table.
        if atom.kind == Kind::Slot
            && !matches!(usage, Use::Access(_) | Use::Branch)
            && layout
                .image
                .section_at(address)
                .is_some_and(|it| it.name == ".got.plt" && it.start == address)
        {
            hasher.digest(self.whole());
        }
    }

    fn is_array(&self, index: usize) -> bool {
        let atom = &self.layout.atoms[index];
        match atom.kind {
            Kind::Object => {
                self.treatments[index] == Treatment::Usual && !is_generated(atom.name())
            }
            Kind::Array => true,
            Kind::Unused => !self.layout.bytes(atom).iter().all(|&byte| byte == 0),
            _ => false,
        }
    }

    /// The digest of all that is loaded.
    fn whole(&self) -> Digest {
        *self.whole.get_or_init(|| {
            let sections = self.layout.image.sections.iter();
            let kept = sections.filter(|section| section.name != ".note.gnu.build-id");
            Hasher::default().set(kept.map(|section| digest::of(section.bytes))).finish()
        })
    }
}

/// Strings without the zeros that align them. Unused strings may follow the one that is referred to.
fn unpadded(text: &[u8], mut address: u64) -> Vec<u8> {
    let mut kept = Vec::with_capacity(text.len());
    for run in without_trailing_zeros(text).chunk_by(|a, b| (*a == 0) == (*b == 0)) {
        address += run.len() as u64;
        let is_padding = run[0] == 0 && address.is_multiple_of(8);
        kept.extend_from_slice(if is_padding { &run[..1] } else { run });
    }
    kept
}
