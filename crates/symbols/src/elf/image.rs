//! A linked file as it is loaded: its sections, symbols and relocations.

use object::LittleEndian as LE;
use object::elf::{self, SectionHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rela, SectionHeader};

use super::reference::{Reference, Target, Use};
use super::tables::{Symbol, Tables, string};
use crate::Error;

/// Addresses stay far below this, so that sums of them cannot overflow.
const ADDRESS_LIMIT: u64 = 1 << 56;

/// Compilers align arrays up to this unasked.
const USUAL_ALIGNMENT: u64 = 32;

pub(crate) struct Image<'a> {
    /// An AMD GPU's code object, and no x86-64 file.
    pub is_device: bool,
    /// Linked for one address, so that a pointer looks like any other number.
    pub is_fixed: bool,
    /// Those that are loaded, by address.
    pub sections: Vec<Section<'a>>,
    /// Those that have an address, by address.
    pub symbols: Vec<Symbol<'a>>,
    /// The dynamic symbols, each with its version.
    pub dynamic: Vec<(Symbol<'a>, &'a [u8])>,
    pub relocations: Vec<Reference>,
    /// The functions that the loader calls by itself: the entry point, `DT_INIT` and `DT_FINI`.
    pub entry_points: Vec<u64>,
    /// The functions that choose among implementations while the file is relocated.
    pub resolvers: Vec<u64>,
    /// What else the loader is told, as tags with numbers or texts.
    pub settings: Vec<(u64, u64, &'a str)>,
}

pub(crate) struct Section<'a> {
    pub name: &'a str,
    pub start: u64,
    pub end: u64,
    /// Where it starts in the file.
    pub offset: u64,
    /// Empty if it is filled with zeros.
    pub bytes: &'a [u8],
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Code,
    Plt,
    Got,
    Constants,
    Variables,
    Zeros,
    Initializers,
    /// Device code, and the records that describe it to the GPU's runtime.
    Device,
    /// Tables that the linker derives from the rest, or that we read by their own rules.
    Derived,
    /// Anything else. A program may walk such a section from end to end.
    Other,
}

impl<'a> Image<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let tables = Tables::parse(bytes)?;
        let (machine, kind) = (tables.header.e_machine(LE), tables.header.e_type(LE));
        if !matches!((machine, kind), (elf::EM_X86_64 | elf::EM_AMDGPU, elf::ET_EXEC | elf::ET_DYN))
        {
            return Err(Error::Unsupported);
        }
        let mut image = Self {
            is_device: machine == elf::EM_AMDGPU,
            is_fixed: kind == elf::ET_EXEC,
            sections: sections(&tables)?,
            symbols: tables.symbols(elf::SHT_SYMTAB)?,
            dynamic: dynamic_symbols(&tables)?,
            relocations: Vec::new(),
            entry_points: vec![tables.header.e_entry(LE)],
            resolvers: Vec::new(),
            settings: vec![(0, tables.header.e_flags(LE).into(), "")],
        };
        if image.symbols.is_empty() && image.is_device {
            image.symbols.extend(image.dynamic.iter().map(|(symbol, _)| symbol));
        } else if image.symbols.is_empty() {
            return Err(Error::Stripped);
        }
        image.symbols.retain(|symbol| symbol.is_placed() && !symbol.name.is_empty());
        image.symbols.sort_by_key(|symbol| (symbol.address, symbol.is_local(), symbol.name));
        let resolvers = image.symbols.iter().filter(|symbol| symbol.kind == elf::STT_GNU_IFUNC);
        image.resolvers.extend(resolvers.map(|symbol| symbol.address));
        image.read_settings(&tables)?;
        for section in tables.sections.iter().filter(|section| is_loaded(section)) {
            image.read_relocations(section, bytes)?;
        }
        Ok(image)
    }

    pub(crate) fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        let after = self.sections.partition_point(|section| section.start <= address);
        self.sections[..after].last().filter(|section| address < section.end)
    }

    pub(crate) fn role_at(&self, address: u64) -> Option<Role> {
        self.section_at(address).map(|section| section.role)
    }

    /// The bytes from an address to the end of its section.
    pub(crate) fn bytes_from(&self, address: u64) -> &'a [u8] {
        let rest = |section: &Section<'a>| section.bytes.get((address - section.start) as usize..);
        self.section_at(address).and_then(rest).unwrap_or_default()
    }

    /// The bytes of a range, as far as its first section holds them.
    pub(crate) fn bytes(&self, start: u64, end: u64) -> &'a [u8] {
        let rest = self.bytes_from(start);
        &rest[..rest.len().min(end.saturating_sub(start) as usize)]
    }

    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        self.bytes_from(address).first_chunk().copied().map(u64::from_le_bytes)
    }

    fn read_settings(&mut self, tables: &Tables<'a, &'a [u8]>) -> Result<(), Error> {
        for segment in tables.header.program_headers(LE, tables.data)? {
            let kind = segment.p_type(LE);
            if matches!(kind, elf::PT_TLS | elf::PT_GNU_STACK) {
                let values = [segment.p_memsz(LE), segment.p_align(LE), segment.p_flags(LE).into()];
                self.settings.extend(values.map(|value| (kind.into(), value, "")));
            }
        }
        for section in tables.sections.iter() {
            // A variable's own alignment is not kept, but its section has the greatest.
            let (name, alignment) = (tables.name(section)?, section.sh_addralign(LE));
            let is_data =
                matches!(role(name, section), Role::Constants | Role::Variables | Role::Zeros);
            if is_loaded(section) && is_data && alignment > USUAL_ALIGNMENT {
                self.settings.push((0, alignment, name));
            }
            let Some((entries, _)) = section.dynamic(LE, tables.data)? else { continue };
            let strings = tables.strings(section)?;
            for entry in entries {
                let (tag, value) = (entry.d_tag(LE), entry.d_val(LE));
                match entry.tag32(LE) {
                    _ if entry.is_string(LE) => {
                        self.settings.push((tag, 0, string(strings, value)?));
                    }
                    Some(elf::DT_FLAGS | elf::DT_FLAGS_1 | elf::DT_SYMBOLIC | elf::DT_BIND_NOW) => {
                        self.settings.push((tag, value, ""));
                    }
                    Some(elf::DT_INIT | elf::DT_FINI) => self.entry_points.push(value),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn read_relocations(
        &mut self,
        section: &SectionHeader64<LE>,
        file: &'a [u8],
    ) -> Result<(), Error> {
        let malformed = || Error::Malformed("relocations");
        if section.sh_type(LE) == elf::SHT_REL {
            return Err(malformed());
        }
        for at in section.relr(LE, file)?.into_iter().flatten() {
            let to = Target::Address(self.word(at).ok_or_else(malformed)?);
            self.relocations.push(Reference { at, width: 8, to, usage: Use::Address });
        }
        for entry in section.rela(LE, file)?.map_or(&[][..], |(entries, _)| entries) {
            let (kind, addend) = (entry.r_type(LE, false), entry.r_addend(LE) as u64);
            let symbol = entry.r_sym(LE, false) as usize;
            let (width, is_relative) = match (self.is_device, kind) {
                (true, _) => (8, kind == R_AMDGPU_RELATIVE64),
                (_, elf::R_X86_64_NONE) => continue,
                (_, elf::R_X86_64_RELATIVE) => (8, true),
                (_, elf::R_X86_64_IRELATIVE) => {
                    self.resolvers.push(addend);
                    (8, true)
                }
                (_, elf::R_X86_64_COPY) => (0, false),
                (_, elf::R_X86_64_PC32 | elf::R_X86_64_32 | elf::R_X86_64_32S) => (4, false),
                _ => (8, false),
            };
            let to = match is_relative {
                true => Target::Address(addend),
                false if symbol != 0 && symbol >= self.dynamic.len() => return Err(malformed()),
                false => Target::Symbol { index: symbol, kind, addend },
            };
            let at = entry.r_offset(LE);
            self.section_at(at).ok_or_else(malformed)?;
            self.relocations.push(Reference { at, width, to, usage: Use::Address });
        }
        Ok(())
    }
}

const R_AMDGPU_RELATIVE64: u32 = 13;

fn is_loaded(section: &SectionHeader64<LE>) -> bool {
    section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0 && section.sh_size(LE) > 0
}

fn sections<'a>(tables: &Tables<'a, &'a [u8]>) -> Result<Vec<Section<'a>>, Error> {
    let mut sections = Vec::new();
    for header in tables.sections.iter().filter(|section| is_loaded(section)) {
        let (name, start, size) = (tables.name(header)?, header.sh_addr(LE), header.sh_size(LE));
        if start.max(size) > ADDRESS_LIMIT {
            return Err(Error::Malformed("sections"));
        }
        // Zeroed thread-local variables take no room in the image.
        let is_thread_local = header.sh_flags(LE) & u64::from(elf::SHF_TLS) != 0;
        if !is_thread_local || header.sh_type(LE) != elf::SHT_NOBITS {
            let (bytes, role) = (header.data(LE, tables.data)?, role(name, header));
            let offset = header.sh_offset(LE);
            sections.push(Section { name, start, end: start + size, offset, bytes, role });
        }
    }
    sections.sort_by_key(|section| section.start);
    match sections.windows(2).all(|pair| pair[0].end <= pair[1].start) {
        true => Ok(sections),
        false => Err(Error::Malformed("sections")),
    }
}

pub(crate) fn role(name: &str, header: &SectionHeader64<LE>) -> Role {
    let is_code = header.sh_flags(LE) & u64::from(elf::SHF_EXECINSTR) != 0;
    let is = |family: &str| {
        name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    match (header.sh_type(LE), name) {
        (_, ".hip_fatbin" | ".hipFatBinSegment" | ".nv_fatbin" | ".nvFatBinSegment") => {
            Role::Device
        }
        (_, "__nv_relfatbin" | "__nv_module_id") => Role::Device,
        (elf::SHT_NOBITS, ".relro_padding") => Role::Derived,
        (elf::SHT_NOBITS, _) => Role::Zeros,
        (elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY, _) => {
            Role::Initializers
        }
        (
            elf::SHT_DYNAMIC | elf::SHT_DYNSYM | elf::SHT_STRTAB | elf::SHT_RELA | elf::SHT_RELR,
            _,
        )
        | (elf::SHT_HASH | elf::SHT_GNU_HASH, _)
        | (elf::SHT_GNU_VERSYM | elf::SHT_GNU_VERNEED | elf::SHT_GNU_VERDEF, _)
        | (_, ".note.gnu.build-id" | ".eh_frame" | ".eh_frame_hdr" | ".gcc_except_table")
        | (_, ".sframe" | ".stapsdt.base") => Role::Derived,
        _ if is_code && (is(".plt") || is(".iplt")) => Role::Plt,
        _ if is_code => Role::Code,
        _ if is(".got") => Role::Got,
        _ if is(".rodata") || is(".data.rel.ro") || is(".lrodata") => Role::Constants,
        _ if is(".data") || is(".ldata") => Role::Variables,
        _ => Role::Other,
    }
}

fn dynamic_symbols<'a>(
    tables: &Tables<'a, &'a [u8]>,
) -> Result<Vec<(Symbol<'a>, &'a [u8])>, Error> {
    let versions = tables.sections.versions(LE, tables.data)?.unwrap_or_default();
    let with_version = |(index, symbol)| {
        let version = versions.version(versions.version_index(LE, object::SymbolIndex(index)))?;
        Ok((symbol, version.map_or(&[][..], |version| version.name())))
    };
    tables.symbols(elf::SHT_DYNSYM)?.into_iter().enumerate().map(with_version).collect()
}
