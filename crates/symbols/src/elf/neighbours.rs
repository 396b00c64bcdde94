//! Which data an address can stand for, besides the data at that address.
//!
//! A compiler folds offsets into addresses. `table + 4` may be the end of the table and the start
//! of whatever follows it, and `table[i - 1]` may be read from an address in whatever comes before.
//! The linked file no longer says which was meant, so both count.

use super::{Kind, Layout, Role, Use};

/// How far before an array a pointer may be that is meant for it: one that points where nothing
/// starts, one in an indexed instruction, and one that is probably meant for what it points at.
const FAR: u64 = 1024;
const VERY_FAR: u64 = 4096;
const NEAR: u64 = 16;

/// The atoms that may be meant by `address`, but for `holder`, which holds it. `is_array` says which
/// of them a program could index.
pub(super) fn of(
    layout: &Layout<'_>,
    (address, holder): (u64, Option<usize>),
    usage: Use,
    is_array: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let (image, atoms) = (layout.image, &layout.atoms);
    let held = holder.map(|index| &atoms[index]);
    if matches!(usage, Use::Branch | Use::Access(_) | Use::Unwinding)
        || held.is_some_and(|atom| atom.is_code() || atom.kind == Kind::Table)
    {
        return Vec::new();
    }
    let before = atoms.partition_point(|atom| atom.end <= address).checked_sub(1);
    let starts_string = held.is_some_and(|atom| atom.kind == Kind::Text)
        && !image.bytes_from(address).starts_with(&[0])
        && (image.bytes_from(address.wrapping_sub(1)).starts_with(&[0])
            || before
                .is_none_or(|before| !matches!(atoms[before].kind, Kind::Text | Kind::Unused)));
    // A string is there for a reason, so the only reference to it is meant for it. A label there
    // marks the end of what comes before.
    let first = layout.targets.partition_point(|&target| target < address);
    let is_label = image.symbols.binary_search_by_key(&address, |symbol| symbol.address).is_ok();
    if starts_string
        && !is_label
        && layout.targets.get(first + 1) != Some(&address)
        && usage != Use::Displacement
    {
        return Vec::new();
    }
    let reach = match held {
        _ if usage == Use::Displacement => VERY_FAR,
        _ if starts_string => 0,
        Some(atom) if atom.kind == Kind::Text && usage == Use::Address => NEAR,
        Some(atom) if atom.kind == Kind::Array => 4 * NEAR,
        Some(atom) if atom.kind == Kind::Object && address == atom.start => {
            // It may be the element before the first of the next object.
            let size = atom.end - atom.start;
            if size <= 8 && holder.is_some_and(&is_array) { size } else { 0 }
        }
        Some(atom) if atom.name().starts_with("_ZT") && usage == Use::Address => 0,
        _ => FAR,
    };
    let after = atoms.partition_point(|atom| atom.start <= address);
    let following = (after..atoms.len()).take_while(|&next| atoms[next].start - address <= reach);
    let ended = before.filter(|&before| usage != Use::Base && atoms[before].end == address);
    let has_values = |&index: &usize| atoms[index].role != Role::Zeros && is_array(index);
    ended.into_iter().chain(following).filter(has_values).collect()
}

/// Whether the compiler made an object for its own use, so that no program indexes it.
pub(crate) fn is_generated(name: &str) -> bool {
    ["_ZT", "DW.ref.", "__dso_handle", "_IO_stdin_used", "__hip_"]
        .iter()
        .any(|it| name.starts_with(it))
        || ["__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"].iter().any(|it| name.contains(it))
        || name.ends_with(".kd")
}
