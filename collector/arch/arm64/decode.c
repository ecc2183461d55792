// Turns Capstone's account of arm64 code into instructions that name no processor.
#include <capstone.h>
#include <glib.h>
#include <string.h>

#include "collector/arch/arch.h"
#include "collector/arch/arm64/instructions.h"

// How far a compiler may move two instructions apart that together do one thing.
enum { LOOK_BACK = 8 };
#define AUTHENTICATE_A 0xd50323bfu
#define AUTHENTICATE_B 0xd50323ffu

static bool starts_with(const cs_insn *decoded, const char *prefix) {
  return g_str_has_prefix(decoded->mnemonic, prefix);
}

static uint8_t register_size(unsigned reg) {
  if (reg - ARM64_REG_Q0 < 32) return 16;
  return reg - ARM64_REG_W0 < 31 || reg == ARM64_REG_WZR || reg - ARM64_REG_S0 < 32 ? 4 : 8;
}

static void mark_written(struct instruction *out, unsigned reg) {
  if (register_number(reg) != REGISTER_NONE) out->written |= REGISTER_BIT(register_number(reg));
}

// Capstone's own account of what is written takes a comparison's operand for a result.
static void read_results(struct instruction *out, const cs_insn *decoded) {
  static const char *const without_result[] = {"cmp", "cmn", "ccm", "tst"};
  bool reports_status = starts_with(decoded, "stx") || starts_with(decoded, "stlx");
  bool has_result = out->control == CONTROL_NEXT && (!starts_with(decoded, "st") || reports_status);
  for (size_t index = 0; index < G_N_ELEMENTS(without_result); index++)
    has_result &= !starts_with(decoded, without_result[index]);
  int results = !has_result ? 0 : starts_with(decoded, "ld") ? 2 : 1;
  for (int index = 0; index < MIN(results, decoded->detail->arm64.op_count); index++)
    if (operand(decoded, index)->type == ARM64_OP_REG) mark_written(out, operand(decoded, index)->reg);
  if (out->control == CONTROL_CALL) out->written |= ALL_REGISTERS & ~CALLEE_SAVED_REGISTERS;
}

static void read_memory_operand(struct instruction *out, const cs_insn *decoded, int index) {
  const arm64_op_mem *memory = &operand(decoded, index)->mem;
  bool moves_base = decoded->detail->arm64.writeback,
       moves_it_after = index + 1 < decoded->detail->arm64.op_count;
  if (moves_base) mark_written(out, memory->base);
  if (memory->index != ARM64_REG_INVALID || operand(decoded, 0)->type != ARM64_OP_REG) return;
  char last = decoded->mnemonic[strlen(decoded->mnemonic) - 1];
  out->access_size = last == 'b'   ? 1
                     : last == 'h' ? 2
                     : last == 'w' ? 4
                                   : register_size(operand(decoded, 0)->reg);
  out->pair = index == 2;
  out->stores = starts_with(decoded, "st");
  out->base = register_number(memory->base);
  out->displacement = memory->disp;
  if (moves_base && !moves_it_after) out->destination = out->source = out->base;
  out->fetches = decoded->id == ARM64_INS_LDR && out->access_size == WORD_BYTES && !moves_base;
  if (out->fetches) out->destination = register_number(operand(decoded, 0)->reg);
  if (!out->stores && out->base == REGISTER_SP) out->kind = INSTRUCTION_RESTORE;
}

static void read_move(struct instruction *out, const cs_insn *decoded) {
  const cs_arm64_op *to = operand(decoded, 0), *from = operand(decoded, 1);
  int count = decoded->detail->arm64.op_count;
  if (count < 2 || to->type != ARM64_OP_REG || register_number(to->reg) == REGISTER_NONE) return;
  const cs_arm64_op *last = operand(decoded, count - 1);
  bool sums = (decoded->id == ARM64_INS_ADD || decoded->id == ARM64_INS_SUB) && last->type == ARM64_OP_IMM;
  bool ors_zero = decoded->id == ARM64_INS_ORR && last->type == ARM64_OP_IMM &&
                  register_number(from->reg) == REGISTER_NONE;
  if (decoded->id == ARM64_INS_ADRP || decoded->id == ARM64_INS_ADR) {
    out->destination = register_number(to->reg);
    out->anchor = immediate(last);
    if (decoded->id == ARM64_INS_ADR) out->constant = out->anchor;
  } else if (sums || (decoded->id == ARM64_INS_MOV && from->type == ARM64_OP_REG)) {
    if (sums)
      out->displacement = (int64_t)(decoded->id == ARM64_INS_SUB ? -immediate(last) : immediate(last));
    if (register_size(to->reg) == 8) out->source = register_number(from->reg);
    if (out->source != REGISTER_NONE) out->destination = register_number(to->reg);
  } else if (ors_zero || (starts_with(decoded, "mov") && last->type == ARM64_OP_IMM)) {
    out->constant = decoded->id == ARM64_INS_MOVN ? ~immediate(last) : immediate(last);
  } else {
    return;
  }
  bool shrinks_stack = out->source == REGISTER_SP && out->destination == REGISTER_SP && out->displacement > 0;
  out->kind = shrinks_stack ? INSTRUCTION_RESTORE : INSTRUCTION_MOVE;
}

static void read_branch(struct instruction *out, const cs_insn *decoded) {
  arm64_cc condition = decoded->detail->arm64.cc;
  out->target = branch_target(decoded);
  if (decoded->id == ARM64_INS_BLR || decoded->id == ARM64_INS_BR)
    out->source = register_number(operand(decoded, 0)->reg);
  out->redirectable = out->source != REGISTER_NONE || (out->target && out->control != CONTROL_BRANCH);
  out->emulated = decoded->id != ARM64_INS_BRK;
  if (decoded->id == ARM64_INS_CBZ || condition == ARM64_CC_EQ) out->kind = INSTRUCTION_BRANCH_IF_ZERO;
  if (decoded->id == ARM64_INS_CBNZ || condition == ARM64_CC_NE) out->kind = INSTRUCTION_BRANCH_UNLESS_ZERO;
}

// The instruction shortly before `out`, with no branch between, that last set a register; or NULL.
static struct instruction *last_writer(struct instruction *first, struct instruction *out, unsigned reg) {
  if (register_number(reg) == REGISTER_NONE) return NULL;
  for (struct instruction *each = out;
       each > first && out - each < LOOK_BACK && (--each)->control == CONTROL_NEXT;)
    if (each->written & REGISTER_BIT(register_number(reg))) return each;
  return NULL;
}

// A wide constant is built 16 bits at a time, and a counter is raised in a register and then stored.
static void join_earlier(struct instruction *first, struct instruction *out, const cs_insn *decoded) {
  if (decoded->id != ARM64_INS_MOVK && !out->stores) return;
  struct instruction *earlier = last_writer(first, out, operand(decoded, 0)->reg);
  if (!earlier || earlier->kind != INSTRUCTION_MOVE) return;
  if (!out->stores) {
    out->constant |= earlier->constant & ~((uint64_t)UINT16_MAX << operand(decoded, 1)->shift.value);
    earlier->constant = 0;
  } else if (earlier->displacement == 1) {
    out->kind = INSTRUCTION_ADD;
  }
}

static struct instruction digest(const cs_insn *decoded, const uint8_t *bytes) {
  struct instruction out = {.address = decoded->address,
                            .bytes = bytes,
                            .size = INSTRUCTION_BYTES,
                            .control = control_of(decoded),
                            .base = REGISTER_NONE,
                            .destination = REGISTER_NONE,
                            .source = REGISTER_NONE};
  uint32_t word;
  memcpy(&word, bytes, sizeof word);
  read_results(&out, decoded);
  if (word == AUTHENTICATE_A || word == AUTHENTICATE_B)
    out.kind = INSTRUCTION_RESTORE;
  else if (out.control != CONTROL_NEXT)
    read_branch(&out, decoded);
  else
    read_move(&out, decoded);
  for (int index = 1; index < decoded->detail->arm64.op_count; index++)
    if (operand(decoded, index)->type == ARM64_OP_MEM) read_memory_operand(&out, decoded, index);
  return out;
}

struct instruction *arch_decode(const uint8_t *bytes, size_t size, uint64_t address, size_t *count) {
  csh decoder;
  if (cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &decoder) != CS_ERR_OK) return NULL;
  cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
  cs_insn *decoded = cs_malloc(decoder);
  g_autofree struct instruction *instructions = g_new(struct instruction, size / INSTRUCTION_BYTES);
  for (*count = 0; size && cs_disasm_iter(decoder, &bytes, &size, &address, decoded); ++*count) {
    // A return that checks its address as well is left alone: nothing else may take its place.
    if (starts_with(decoded, "reta")) {
      size = 1;
      break;
    }
    instructions[*count] = digest(decoded, bytes - INSTRUCTION_BYTES);
    join_earlier(instructions, &instructions[*count], decoded);
  }
  cs_free(decoded, 1);
  cs_close(&decoder);
  return size ? NULL : g_steal_pointer(&instructions);
}
