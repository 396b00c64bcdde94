//! Finds the addresses in x86-64 code, whose relocations the linker has thrown away.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::image::Image;
use super::reference::{Reference, Use};

/// How many instructions around a `lea` are searched for the use of its result.
const NEARBY: usize = 12;

/// Adds the references that lead out of the code from `start` to `end`. Returns false if there may
/// be more.
pub(super) fn scan(image: &Image<'_>, start: u64, end: u64, found: &mut Vec<Reference>) -> bool {
    let mut decoder = Decoder::with_ip(64, image.bytes(start, end), start, DecoderOptions::NONE);
    let (mut code, mut fields) = (Vec::new(), Vec::new());
    while decoder.can_decode() {
        let instruction = decoder.decode();
        if instruction.is_invalid() {
            return false;
        }
        let may_refer = image.is_fixed
            || instruction.is_ip_rel_memory_operand()
            || instruction.op0_kind() == OpKind::NearBranch64;
        if may_refer {
            fields.push((code.len(), decoder.get_constant_offsets(&instruction)));
        }
        code.push(instruction);
    }

    let is_outside = |address| !(start..end).contains(&address);
    for (index, offsets) in fields {
        let instruction = &code[index];
        let displacement = instruction.ip() + offsets.displacement_offset() as u64;
        let immediate = instruction.ip() + offsets.immediate_offset() as u64;
        if instruction.op0_kind() == OpKind::NearBranch64 {
            let to = instruction.near_branch_target();
            if is_outside(to) {
                found.push(Reference::new(immediate, offsets.immediate_size(), to, Use::Branch));
            }
            continue;
        }
        if instruction.is_ip_rel_memory_operand() {
            let to = instruction.ip_rel_memory_address();
            if is_outside(to) {
                found.push(Reference::new(displacement, 4, to, usage(&code, index)));
            } else if code[index..].iter().take(3).any(|it| it.op1_kind() == OpKind::Immediate64) {
                // The large code model adds 64-bit offsets to the function's own address.
                return false;
            }
        } else if image.is_fixed && offsets.displacement_size() >= 4 {
            let to = instruction.memory_displacement64();
            let is_plain =
                [instruction.memory_base(), instruction.memory_index()] == [Register::None; 2];
            let usage = if is_plain { usage(&code, index) } else { Use::Displacement };
            if instruction.segment_prefix() != Register::FS && is_in_span(image, to) {
                found.push(Reference::new(displacement, offsets.displacement_size(), to, usage));
            }
        }
        if image.is_fixed && offsets.immediate_size() >= 4 {
            let mut operands = 0..instruction.op_count();
            let value = operands.find_map(|operand| instruction.try_immediate(operand).ok());
            if let Some(to) = value.filter(|&to| is_in_span(image, to)) {
                found.push(Reference::new(immediate, offsets.immediate_size(), to, Use::Address));
            }
        }
    }
    found.extend(fall_through(image, &code, end));
    true
}

/// Whether a number could be an address in a file that was linked for one place.
pub(super) fn is_in_span(image: &Image<'_>, number: u64) -> bool {
    let ends = image.sections.first().zip(image.sections.last());
    ends.is_some_and(|(first, last)| (first.start..=last.end).contains(&number))
}

/// The slot of the global offset table through which a stub of the PLT jumps.
pub(super) fn plt_slot(image: &Image<'_>, stub: u64) -> Option<u64> {
    let decoder = Decoder::with_ip(64, image.bytes_from(stub), stub, DecoderOptions::NONE);
    let jump = decoder.into_iter().take(4).find(|it| it.flow_control() != FlowControl::Next)?;
    jump.is_ip_rel_memory_operand().then(|| jump.ip_rel_memory_address())
}

/// Whether code reads a distance from a table, and adds it to the table's address.
pub(super) fn adds_table_entry(bytes: &[u8]) -> bool {
    let code: Vec<_> = Decoder::new(64, bytes, DecoderOptions::NONE).into_iter().collect();
    code.iter().enumerate().any(|(index, read)| {
        let (table, entry) = (read.memory_base(), read.op0_register());
        let adds = |it: &Instruction| {
            let operands = match it.mnemonic() {
                Mnemonic::Add => [it.op0_register(), it.op1_register()],
                _ => [it.memory_base(), it.memory_index()],
            };
            operands == [table, entry] || operands == [entry, table]
        };
        read.mnemonic() == Mnemonic::Movsxd
            && read.op1_kind() == OpKind::Memory
            && code[index + 1..].iter().take(NEARBY).any(adds)
    })
}

/// Whether code sets the rounding of floating-point numbers, or the treatment of the smallest.
pub(super) fn sets_mode(bytes: &[u8]) -> bool {
    // The opcode, and the middle of the next byte. Few functions have to be decoded for that.
    let may = bytes.windows(2).any(|it| matches!((it[0], it[1] >> 3 & 7), (0xae, 2) | (0xd9, 5)));
    may && Decoder::new(64, bytes, DecoderOptions::NONE)
        .into_iter()
        .any(|it| matches!(it.mnemonic(), Mnemonic::Ldmxcsr | Mnemonic::Vldmxcsr | Mnemonic::Fldcw))
}

/// How many of these bytes only fill the room before the next function.
pub(super) fn padding(bytes: &[u8]) -> usize {
    let mut length = 0;
    while let Some(byte) = bytes.get(length) {
        length += match byte {
            0x00 | 0x90 | 0xcc => 1,
            _ => match Decoder::new(64, &bytes[length..], DecoderOptions::NONE).decode() {
                nop if nop.mnemonic() == Mnemonic::Nop => nop.len(),
                _ => break,
            },
        };
    }
    length
}

/// Hand-written code may run on into the next function.
fn fall_through(image: &Image<'_>, code: &[Instruction], end: u64) -> Option<Reference> {
    let last = code.iter().rfind(|instruction| instruction.mnemonic() != Mnemonic::Nop)?;
    let runs_on = matches!(last.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch);
    (runs_on && last.mnemonic() != Mnemonic::Hlt).then(|| {
        let next = end + padding(image.bytes_from(end)) as u64;
        Reference::new(end - 1, 0, next, Use::Branch)
    })
}

/// What the instruction at `index` does with the address in its memory operand.
fn usage(code: &[Instruction], index: usize) -> Use {
    let instruction = &code[index];
    if instruction.mnemonic() != Mnemonic::Lea {
        return Use::Access(instruction.memory_size().size().max(1) as u64);
    }
    let register = instruction.op0_register().full_register();
    let is_operand = |it: &Instruction| {
        (0..it.op_count()).any(|operand| it.op_register(operand).full_register() == register)
    };
    let is_base = |it: &Instruction| [it.memory_base(), it.memory_index()].contains(&register);
    let first_use = code[index + 1..]
        .iter()
        .take(NEARBY)
        .take_while(|it| {
            matches!(it.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch)
        })
        .find(|it| is_operand(it) || is_base(it));
    let reads_forward = first_use.is_some_and(|it| {
        is_base(it) && it.mnemonic() != Mnemonic::Lea && it.memory_displacement64() as i64 >= 0
    });
    let mut around = code[index.saturating_sub(NEARBY)..].iter().take(2 * NEARBY);
    if reads_forward && !around.any(may_make_negative_index) { Use::Base } else { Use::Address }
}

fn may_make_negative_index(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Neg | Mnemonic::Not => true,
        Mnemonic::Mov => {
            instruction.op1_kind() == OpKind::Immediate32to64 && instruction.immediate32to64() < 0
        }
        _ => false,
    }
}
