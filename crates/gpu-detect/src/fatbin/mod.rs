//! Finds the device code in an ELF file, reading little more than its section table.

mod bundle;
mod inflate;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache};

use crate::TargetId;

/// The GPU code that a file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceCode {
    /// It holds none, or is no ELF file.
    None,
    /// It holds code for these targets: sorted, distinct, and at least one.
    Targets(Vec<TargetId>),
    /// It holds or refers to some, whose targets cannot be read. It may fit any GPU.
    Unknown,
}

/// A file could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
#[non_exhaustive]
pub struct DeviceCodeError {
    /// The file.
    pub path: PathBuf,
    /// What the system said.
    pub cause: io::Error,
}

/// Lists the targets in the offload bundles of an executable, shared library or object.
pub fn device_code(path: &Path) -> Result<DeviceCode, DeviceCodeError> {
    let failed = |cause| DeviceCodeError { path: path.to_owned(), cause };
    // Opening a FIFO would block.
    if !fs::metadata(path).map_err(failed)?.is_file() {
        return Ok(DeviceCode::None);
    }
    Ok(scan(File::open(path).map_err(failed)?))
}

/// Like [`device_code`], for a file in memory.
pub fn device_code_from_bytes(bytes: &[u8]) -> DeviceCode {
    scan(Cursor::new(bytes))
}

/// A section that has to do with device code.
enum Section {
    /// Bundles at this offset, of this size.
    Bundles(u64, u64),
    /// One entry of a relocatable object's bundle, with its ID.
    Entry(Vec<u8>),
    /// Code that is kept elsewhere, or in another format.
    Opaque,
}

fn scan(file: impl Read + Seek) -> DeviceCode {
    let cache = ReadCache::new(file);
    let sections = sections::<FileHeader64<Endianness>, _>(&cache)
        .or_else(|| sections::<FileHeader32<Endianness>, _>(&cache));
    let mut file = cache.into_inner();
    let mut targets = BTreeSet::new();
    let mut bundle_sections = 0;
    for section in sections.unwrap_or_default() {
        let understood = match section {
            // A linker leaves one. Many that overlap would have the file read over and over.
            Section::Bundles(offset, size) if bundle_sections < 16 => {
                bundle_sections += 1;
                bundle::read_section(&mut file, offset, size, &mut targets)
            }
            Section::Entry(id) => bundle::add_target(&id, &mut targets),
            _ => None,
        };
        if understood.is_none() {
            return DeviceCode::Unknown;
        }
    }
    if targets.is_empty() { DeviceCode::None } else { DeviceCode::Targets(Vec::from_iter(targets)) }
}

fn sections<Elf: FileHeader, R: Read + Seek>(file: &ReadCache<R>) -> Option<Vec<Section>> {
    let header = Elf::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let table = header.section_headers(endian, file).ok()?;
    // Read at once: an object built with -ffunction-sections has thousands of names.
    let names = table.get(header.shstrndx(endian, file).ok()? as usize)?.data(endian, file).ok()?;
    let classify = |section: &Elf::SectionHeader| {
        let name = names.get(section.sh_name(endian) as usize..)?;
        let name = name[..name.len().min(bundle::ID_LIMIT)].split(|&byte| byte == 0).next()?;
        match (name, section.file_range(endian)) {
            (b".hip_fatbin", Some((offset, size))) => Some(Section::Bundles(offset, size)),
            (b".hip_fatbin" | b".rocm_kpack_ref" | b".llvm.offloading", _) => Some(Section::Opaque),
            _ => name.strip_prefix(bundle::MAGIC).map(|id| Section::Entry(id.to_vec())),
        }
    };
    Some(table.iter().filter_map(classify).collect())
}
