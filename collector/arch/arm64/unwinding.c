// What unwinding needs to know of arm64's instructions.
#include <glib.h>

#include "collector/arch/arm64/instructions.h"

static csh decoder;
static cs_insn *instruction;

// The result lasts until the next call. Walks take turns, so one decoder serves them all.
static const cs_insn *decode(struct code_reader reader, uint64_t address) {
  if (!instruction) {
    if (cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &decoder) != CS_ERR_OK) return NULL;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    instruction = cs_malloc(decoder);
  }
  uint8_t bytes[INSTRUCTION_BYTES];
  const uint8_t *code = bytes;
  size_t size = sizeof bytes;
  if (address % size || !reader.read(reader.source, address, bytes, size)) return NULL;
  return cs_disasm_iter(decoder, &code, &size, &address, instruction) ? instruction : NULL;
}

static bool has_operand(const cs_insn *decoded, int index, int number) {
  return index < decoded->detail->arm64.op_count && operand(decoded, index)->type == ARM64_OP_REG &&
         register_number(operand(decoded, index)->reg) == number;
}

bool arch_call_before(struct code_reader reader, uint64_t address, uint64_t *callee) {
  const cs_insn *call = decode(reader, address - INSTRUCTION_BYTES);
  if (!call || control_of(call) != CONTROL_CALL) return false;
  *callee = branch_target(call);
  return true;
}

// A PLT entry finds its slot from x16, and jumps through x17.
uint64_t arch_stub_slot(struct code_reader reader, uint64_t address) {
  enum { LONGEST_STUB = 6, REGISTER_SLOT = 16, REGISTER_TARGET };
  uint64_t slot = 0;
  const cs_insn *step;
  for (int i = 0; i < LONGEST_STUB && (step = decode(reader, address)); i++, address += INSTRUCTION_BYTES) {
    if (control_of(step) != CONTROL_NEXT)
      return step->id == ARM64_INS_BR && has_operand(step, 0, REGISTER_TARGET) ? slot : 0;
    if (step->id == ARM64_INS_ADRP && has_operand(step, 0, REGISTER_SLOT)) slot = immediate(operand(step, 1));
    if (step->id == ARM64_INS_LDR && slot && operand(step, 1)->type == ARM64_OP_MEM)
      slot += (uint64_t)operand(step, 1)->mem.disp;
  }
  return 0;
}

// How much an instruction takes from the stack pointer.
static uint64_t allocation(const cs_insn *step) {
  const cs_arm64_op *last = operand(step, MAX(step->detail->arm64.op_count, 1) - 1);
  if (step->id == ARM64_INS_SUB && has_operand(step, 0, REGISTER_SP) && last->type == ARM64_OP_IMM)
    return immediate(last);
  bool pushes = step->detail->arm64.writeback && last->type == ARM64_OP_MEM && last->mem.base == ARM64_REG_SP;
  return pushes && last->mem.disp < 0 ? (uint64_t) - (int64_t)last->mem.disp : 0;
}

uint64_t arch_frame_size(struct code_reader reader, uint64_t function) {
  uint64_t size = 0;
  bool framed = false;
  const cs_insn *step;
  for (int i = 0; i < 64 && (step = decode(reader, function)); i++, function += INSTRUCTION_BYTES) {
    if (framed && control_of(step) != CONTROL_NEXT) break;
    if (framed) {
      size += allocation(step);
    } else if (has_operand(step, 0, REGISTER_FP) && has_operand(step, 1, REGISTER_SP)) {
      framed = true;
      size = step->id == ARM64_INS_ADD ? immediate(operand(step, 2)) : 0;
    }
  }
  return size;
}

struct successors arch_successors(struct code_reader reader, uint64_t address) {
  const cs_insn *step = decode(reader, address);
  // Capstone does not know the newest instructions, which compilers at run time use for arithmetic.
  if (!step) return (struct successors){.next = address + INSTRUCTION_BYTES};
  enum instruction_control control = control_of(step);
  return (struct successors){
      .next = control == CONTROL_JUMP || control == CONTROL_RETURN ? 0 : address + INSTRUCTION_BYTES,
      .jump = control == CONTROL_CALL ? 0 : branch_target(step),
      .calls = control == CONTROL_CALL};
}
