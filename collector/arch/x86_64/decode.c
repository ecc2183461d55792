// Turns Capstone's account of x86-64 code into instructions that name no processor.
#include <capstone.h>
#include <glib.h>

#include "collector/arch/arch.h"

// A call through the GOT, or one that the linker has made direct and padded.
enum { LONGEST_CALL_BYTES = 6 };

static int register_number(unsigned reg) {
  static const x86_reg names[8][5] = {
      {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
      {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
      {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
      {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
      {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
      {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
      {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
      {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
  };
  static const x86_reg numbered[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};
  if (reg == X86_REG_INVALID) return REGISTER_NONE;
  for (int number = 0; number < 8; number++)
    for (size_t width = 0; width < G_N_ELEMENTS(names[0]); width++)
      if (names[number][width] == reg) return number;
  for (size_t width = 0; width < G_N_ELEMENTS(numbered); width++)
    if (reg - numbered[width] < 8) return 8 + (int)(reg - numbered[width]);
  return REGISTER_NONE;
}

static enum instruction_control control_of(csh decoder, const cs_insn *decoded) {
  if (decoded->id == X86_INS_CALL) return CONTROL_CALL;
  if (decoded->id == X86_INS_RET) return CONTROL_RETURN;
  if (decoded->id == X86_INS_JMP || decoded->id == X86_INS_UD2) return CONTROL_JUMP;
  return cs_insn_group(decoder, decoded, CS_GRP_JUMP) ? CONTROL_BRANCH : CONTROL_NEXT;
}

static enum instruction_kind kind_of(unsigned id) {
  switch (id) {
  case X86_INS_MOV:
  case X86_INS_LEA:
    return INSTRUCTION_MOVE;
  case X86_INS_ADD:
  case X86_INS_INC:
    return INSTRUCTION_ADD;
  case X86_INS_POP:
    return INSTRUCTION_RESTORE;
  case X86_INS_JE:
    return INSTRUCTION_BRANCH_IF_ZERO;
  case X86_INS_JNE:
    return INSTRUCTION_BRANCH_UNLESS_ZERO;
  default:
    return INSTRUCTION_OTHER;
  }
}

static void read_memory_operand(struct instruction *out, unsigned id, const cs_x86_op *operand, bool first) {
  const x86_op_mem *memory = &operand->mem;
  if (id == X86_INS_NOP || memory->index != X86_REG_INVALID || memory->segment != X86_REG_INVALID) return;
  out->access_size = id == X86_INS_LEA ? 0 : operand->size;
  // Capstone's own access flags are wrong for some vector moves.
  out->stores =
      first && out->control == CONTROL_NEXT && id != X86_INS_CMP && id != X86_INS_TEST && id != X86_INS_PUSH;
  if (memory->base == X86_REG_RIP) {
    out->constant = out->address + out->size + (uint64_t)memory->disp;
    out->through_slot = out->control != CONTROL_NEXT;
  } else {
    out->base = register_number(memory->base);
    out->displacement = memory->disp;
  }
}

static void read_copy(struct instruction *out, unsigned id, const cs_x86 *detail) {
  const cs_x86_op *to = &detail->operands[0], *from = &detail->operands[1];
  if (detail->op_count != 2 || to->type != X86_OP_REG || to->size != 8) return;
  if (id == X86_INS_MOV && from->type == X86_OP_REG) {
    out->source = register_number(from->reg);
  } else if (id == X86_INS_LEA) {
    out->source = out->base;
  } else if (id == X86_INS_ADD && from->type == X86_OP_IMM) {
    out->source = register_number(to->reg);
    out->displacement = from->imm;
  }
  if (out->source != REGISTER_NONE) out->destination = register_number(to->reg);
}

static struct instruction digest(csh decoder, const cs_insn *decoded, const uint8_t *bytes) {
  struct instruction out = {.address = decoded->address,
                            .bytes = bytes,
                            .size = (uint8_t)decoded->size,
                            .kind = kind_of(decoded->id),
                            .control = control_of(decoder, decoded),
                            .base = REGISTER_NONE,
                            .destination = REGISTER_NONE,
                            .source = REGISTER_NONE};
  const cs_x86 *detail = &decoded->detail->x86;
  for (int index = 0; index < detail->op_count; index++) {
    const cs_x86_op *operand = &detail->operands[index];
    if (operand->type == X86_OP_MEM) read_memory_operand(&out, decoded->id, operand, index == 0);
    if (operand->type == X86_OP_IMM && !out.constant) out.constant = (uint64_t)operand->imm;
  }
  if (out.control != CONTROL_NEXT) {
    out.target = out.control == CONTROL_RETURN ? 0 : out.constant;
    out.constant = 0;
    out.redirectable = out.target && out.size >= JUMP_BYTES && out.size <= LONGEST_CALL_BYTES;
    out.emulated = out.target && !out.through_slot;
  }
  read_copy(&out, decoded->id, detail);
  cs_regs read, written;
  uint8_t read_count, written_count;
  if (cs_regs_access(decoder, decoded, read, &read_count, written, &written_count) != CS_ERR_OK) {
    out.written = ALL_REGISTERS;
    return out;
  }
  for (int index = 0; index < written_count; index++)
    if (register_number(written[index]) != REGISTER_NONE)
      out.written |= REGISTER_BIT(register_number(written[index]));
  if (out.control == CONTROL_CALL) out.written |= ALL_REGISTERS & ~CALLEE_SAVED_REGISTERS;
  return out;
}

struct instruction *arch_decode(const uint8_t *bytes, size_t size, uint64_t address, size_t *count) {
  csh decoder;
  if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK) return NULL;
  cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
  cs_insn *decoded = cs_malloc(decoder);
  g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(struct instruction));
  while (cs_disasm_iter(decoder, &bytes, &size, &address, decoded)) {
    struct instruction instruction = digest(decoder, decoded, bytes - decoded->size);
    g_array_append_val(instructions, instruction);
  }
  cs_free(decoded, 1);
  cs_close(&decoder);
  if (size || !instructions->len) return NULL;
  return g_array_steal(instructions, count);
}
