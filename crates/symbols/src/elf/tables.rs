//! The section and symbol tables of a 64-bit, little-endian ELF file.

use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{Dyn, FileHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, ReadRef};

use crate::Error;

/// A file whose tables are read on demand, so that one of gigabytes costs little.
pub(crate) struct Tables<'a, R: ReadRef<'a>> {
    pub data: R,
    pub header: &'a FileHeader64<LE>,
    pub sections: SectionTable<'a, FileHeader64<LE>, R>,
    names: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) struct Symbol<'a> {
    pub name: &'a str,
    /// The source file of a `static` symbol, without its folder. Otherwise empty.
    pub file: &'a str,
    pub address: u64,
    pub size: u64,
    pub kind: u8,
    pub binding: u8,
    pub other: u8,
    pub section: u16,
}

impl Symbol<'_> {
    pub(crate) fn is_defined(&self) -> bool {
        self.section != elf::SHN_UNDEF
    }

    pub(crate) fn is_local(&self) -> bool {
        self.binding == elf::STB_LOCAL
    }

    pub(crate) fn is_function(&self) -> bool {
        self.is_defined() && matches!(self.kind, elf::STT_FUNC | elf::STT_GNU_IFUNC)
    }

    /// Whether `address` is one in the loaded file.
    pub(crate) fn is_placed(&self) -> bool {
        let is_special = matches!(self.kind, elf::STT_TLS | elf::STT_SECTION | elf::STT_FILE);
        self.is_defined() && self.section != elf::SHN_ABS && !is_special
    }
}

impl<'a, R: ReadRef<'a>> Tables<'a, R> {
    pub(crate) fn parse(data: R) -> Result<Self, Error> {
        let header = FileHeader64::<LE>::parse(data).map_err(|_| Error::Unsupported)?;
        header.endian().map_err(|_| Error::Unsupported)?;
        let sections = header.sections(LE, data)?;
        let names = match sections.is_empty() {
            true => &[],
            false => sections.section(header.section_strings_index(LE, data)?)?.data(LE, data)?,
        };
        Ok(Self { data, header, sections, names })
    }

    pub(crate) fn name(&self, section: &SectionHeader64<LE>) -> Result<&'a str, Error> {
        string(self.names, section.sh_name(LE).into())
    }

    /// The strings that a symbol table or the dynamic section refers to.
    pub(crate) fn strings(&self, section: &SectionHeader64<LE>) -> Result<&'a [u8], Error> {
        Ok(self.sections.section(section.link(LE))?.data(LE, self.data)?)
    }

    /// The texts of the dynamic section's entries with this tag.
    pub(crate) fn dynamic_texts(&self, tag: u32) -> Result<Vec<&'a str>, Error> {
        let Some((entries, link)) = self.sections.dynamic(LE, self.data)? else {
            return Ok(Vec::new());
        };
        let strings = self.sections.section(link)?.data(LE, self.data)?;
        let tagged = entries.iter().filter(|entry| entry.tag32(LE) == Some(tag));
        tagged.map(|entry| string(strings, entry.d_val(LE))).collect()
    }

    /// The entries of `SHT_SYMTAB` or `SHT_DYNSYM`, by index. None if there is no such table.
    pub(crate) fn symbols(&self, kind: u32) -> Result<Vec<Symbol<'a>>, Error> {
        let Some(table) = self.sections.iter().find(|section| section.sh_type(LE) == kind) else {
            return Ok(Vec::new());
        };
        let strings = self.strings(table)?;
        let mut file = "";
        let symbol = |raw: &Sym64<LE>| {
            let name = string(strings, raw.st_name(LE).into())?;
            if raw.st_type() == elf::STT_FILE {
                file = name.rsplit('/').next().unwrap_or(name);
            }
            // A linker turns hidden symbols into local ones, and lists them under any file.
            let is_static = raw.is_local() && raw.st_visibility() == elf::STV_DEFAULT;
            Ok(Symbol {
                name,
                file: if is_static { file } else { "" },
                address: raw.st_value(LE),
                size: raw.st_size(LE),
                kind: raw.st_type(),
                binding: raw.st_bind(),
                other: raw.st_other(),
                section: raw.st_shndx(LE),
            })
        };
        table.data_as_array::<Sym64<LE>, _>(LE, self.data)?.iter().map(symbol).collect()
    }
}

/// The string at an offset in a string table.
pub(crate) fn string(table: &[u8], offset: u64) -> Result<&str, Error> {
    let text = || {
        let rest = table.get(usize::try_from(offset).ok()?..)?;
        std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_str().ok()
    };
    text().ok_or(Error::Malformed("names"))
}
