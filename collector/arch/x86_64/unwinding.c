// What unwinding needs to know of x86-64's instructions.
#include <capstone.h>
#include <glib.h>

#include "collector/arch/arch.h"

static csh decoder;
static cs_insn *instruction;

// The result lasts until the next call. Walks take turns, so one decoder serves them all.
static const cs_insn *decode(struct code_reader reader, uint64_t address, size_t size) {
  if (!instruction) {
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK) return NULL;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    instruction = cs_malloc(decoder);
  }
  uint8_t bytes[16];
  const uint8_t *code = bytes;
  size = MIN(size, sizeof bytes);
  if (!reader.read(reader.source, address, bytes, size)) return NULL;
  return cs_disasm_iter(decoder, &code, &size, &address, instruction) ? instruction : NULL;
}

static const cs_x86_op *operand(const cs_insn *decoded, int index) {
  return &decoded->detail->x86.operands[index];
}

static bool is_register(const cs_x86_op *candidate, x86_reg name) {
  return candidate->type == X86_OP_REG && candidate->reg == name;
}

bool arch_call_before(struct code_reader reader, uint64_t address, uint64_t *callee) {
  static const uint8_t sizes[] = {JUMP_BYTES, 2, 3, 6, 4, 7};
  for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
    const cs_insn *call = decode(reader, address - sizes[i], sizes[i]);
    if (!call || call->id != X86_INS_CALL || call->size != sizes[i]) continue;
    *callee = operand(call, 0)->type == X86_OP_IMM ? (uint64_t)operand(call, 0)->imm : 0;
    return true;
  }
  return false;
}

uint64_t arch_stub_slot(struct code_reader reader, uint64_t address) {
  const cs_insn *first = decode(reader, address, SIZE_MAX);
  if (first && first->id == X86_INS_ENDBR64) first = decode(reader, address + first->size, SIZE_MAX);
  bool jumps = first && first->id == X86_INS_JMP && operand(first, 0)->type == X86_OP_MEM;
  return jumps ? first->address + first->size + (uint64_t)operand(first, 0)->mem.disp : 0;
}

uint64_t arch_frame_size(struct code_reader reader, uint64_t function) {
  uint64_t size = 0;
  bool framed = false;
  const cs_insn *step;
  for (int i = 0; i < 64 && (step = decode(reader, function, SIZE_MAX)); i++, function += step->size) {
    if (!framed)
      framed = step->id == X86_INS_MOV && is_register(operand(step, 0), X86_REG_RBP) &&
               is_register(operand(step, 1), X86_REG_RSP);
    else if (step->id == X86_INS_PUSH)
      size += WORD_BYTES;
    else if (step->id == X86_INS_SUB && is_register(operand(step, 0), X86_REG_RSP) &&
             operand(step, 1)->type == X86_OP_IMM && operand(step, 1)->imm > 0)
      size += (uint64_t)operand(step, 1)->imm;
    else if (cs_insn_group(decoder, step, CS_GRP_JUMP) || cs_insn_group(decoder, step, CS_GRP_CALL) ||
             cs_insn_group(decoder, step, CS_GRP_RET))
      break;
  }
  return size;
}

struct successors arch_successors(struct code_reader reader, uint64_t address) {
  struct successors successors = {0};
  const cs_insn *step = decode(reader, address, SIZE_MAX);
  if (!step || step->id == X86_INS_RET || step->id == X86_INS_INT3) return successors;
  if (step->id != X86_INS_JMP) successors.next = address + step->size;
  if (cs_insn_group(decoder, step, CS_GRP_JUMP) && operand(step, 0)->type == X86_OP_IMM)
    successors.jump = (uint64_t)operand(step, 0)->imm;
  successors.calls = step->id == X86_INS_CALL;
  return successors;
}
