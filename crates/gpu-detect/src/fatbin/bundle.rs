//! Walks the clang offload bundles of a `.hip_fatbin` section: one for each translation unit.
//!
//! Every function gives `None` for what it does not understand.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use super::inflate;
use crate::TargetId;

pub(super) const MAGIC: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8; 4] = b"CCOB";
const ALIGNMENT: u64 = 4096;

/// Real IDs are under 100 bytes, and real files have tens of targets and hundreds of bundles.
pub(super) const ID_LIMIT: usize = 512;
const TARGET_LIMIT: usize = 1024;
const BUNDLE_LIMIT: usize = 1 << 15;

pub(super) fn read_section(
    file: &mut (impl Read + Seek),
    offset: u64,
    size: u64,
    targets: &mut BTreeSet<TargetId>,
) -> Option<()> {
    let mut file = BufReader::new(file);
    let mut at = 0;
    // Set after a bundle that does not give its length.
    let mut searching = false;
    for _ in 0..BUNDLE_LIMIT {
        file.seek(SeekFrom::Start(offset.checked_add(at)?)).ok()?;
        let mut rest = file.by_ref().take(size.checked_sub(at)?);
        if searching {
            skip_to_aligned_magic(&mut rest, at)?;
        } else {
            skip_padding(&mut rest)?;
        }
        if rest.limit() == 0 {
            return Some(());
        }
        at = size - rest.limit();
        let length = read_bundle(&mut rest, targets)?;
        searching = length == 0;
        at = at.checked_add(length.max(1))?;
    }
    None
}

/// Adds the target of an entry, unless it is the host's.
pub(super) fn add_target(id: &[u8], targets: &mut BTreeSet<TargetId>) -> Option<()> {
    if !id.starts_with(b"host-") {
        targets.insert(TargetId::from_isa(str::from_utf8(id).ok()?)?);
    }
    (targets.len() <= TARGET_LIMIT).then_some(())
}

/// Reads one bundle's targets, and gives its length: 0 if it does not say.
fn read_bundle(bundle: &mut impl BufRead, targets: &mut BTreeSet<TargetId>) -> Option<u64> {
    let magic = array::<4>(bundle)?;
    if &magic != COMPRESSED_MAGIC {
        return read_plain(&mut magic.chain(bundle), targets);
    }
    let (version, method) = (number::<2>(bundle)?, number::<2>(bundle)?);
    let (length, _raw_length) = match version {
        1 => (0, number::<4>(bundle)?),
        2 => (number::<4>(bundle)?, number::<4>(bundle)?),
        3 => (number::<8>(bundle)?, number::<8>(bundle)?),
        _ => return None,
    };
    let _hash = number::<8>(bundle)?;
    let head = match method {
        0 => inflate::zlib_head(bundle)?,
        1 => inflate::zstd_head(bundle)?,
        _ => return None,
    };
    read_plain(&mut head.as_slice(), targets).map(|_| length)
}

fn read_plain(bundle: &mut impl Read, targets: &mut BTreeSet<TargetId>) -> Option<u64> {
    array(bundle).filter(|magic| magic == MAGIC)?;
    let count = number::<8>(bundle).filter(|&count| count <= TARGET_LIMIT as u64)?;
    let (mut header_end, mut code_end) = (MAGIC.len() as u64 + 8, 0);
    for _ in 0..count {
        code_end = code_end.max(number::<8>(bundle)?.checked_add(number::<8>(bundle)?)?);
        let id_length = number::<8>(bundle).filter(|&length| length <= ID_LIMIT as u64)?;
        let mut id = vec![0; id_length as usize];
        bundle.read_exact(&mut id).ok()?;
        add_target(&id, targets)?;
        header_end += 3 * 8 + id_length;
    }
    Some(header_end.max(code_end))
}

fn skip_padding(section: &mut impl BufRead) -> Option<()> {
    loop {
        match section.fill_buf().ok()?.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Some(()),
            zeros => section.consume(zeros),
        }
    }
}

/// Only page boundaries are tried, since a payload can hold the magic by chance.
fn skip_to_aligned_magic(section: &mut impl BufRead, mut at: u64) -> Option<()> {
    loop {
        let ahead = section.fill_buf().ok()?;
        let magics = [&COMPRESSED_MAGIC[..], &MAGIC[..]];
        let is_start = magics.iter().any(|magic| magic.iter().zip(ahead).all(|(a, b)| a == b));
        if ahead.is_empty() || (at.is_multiple_of(ALIGNMENT) && is_start) {
            return Some(());
        }
        let step = (ALIGNMENT - at % ALIGNMENT).min(ahead.len() as u64);
        section.consume(step as usize);
        at += step;
    }
}

fn array<const N: usize>(source: &mut impl Read) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes).ok().map(|()| bytes)
}

/// Reads a little-endian number of `N` bytes.
fn number<const N: usize>(source: &mut impl Read) -> Option<u64> {
    Some(array::<N>(source)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
