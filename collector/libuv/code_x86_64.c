#include "collector/libuv/code_x86_64.h"

#include <capstone.h>

enum {
  MAX_FUNCTION_SIZE = 16384,
  MAX_HELD_OFFSET = 4096,
  CALLEE_SAVED = 1 << 3 | 1 << 5 | 0xf << 12,
};

static int register_number(unsigned reg) {
  static const x86_reg names[8][5] = {
      {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
      {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
      {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
      {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
      {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
      {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
      {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
      {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
  };
  static const x86_reg numbered[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};
  if (reg == X86_REG_INVALID) return CODE_NONE;
  for (int number = 0; number < 8; number++)
    for (size_t width = 0; width < G_N_ELEMENTS(names[0]); width++)
      if (names[number][width] == reg) return number;
  for (size_t width = 0; width < G_N_ELEMENTS(numbered); width++)
    if (reg - numbered[width] < 8) return 8 + (int)(reg - numbered[width]);
  return CODE_NONE;
}

static enum flow flow_of(csh decoder, const cs_insn *decoded) {
  if (decoded->id == X86_INS_CALL) return FLOW_CALL;
  if (decoded->id == X86_INS_RET) return FLOW_RETURN;
  if (decoded->id == X86_INS_JMP || decoded->id == X86_INS_UD2) return FLOW_JUMP;
  return cs_insn_group(decoder, decoded, CS_GRP_JUMP) ? FLOW_BRANCH : FLOW_NEXT;
}

static void read_memory_operand(struct instruction *out, const cs_x86_op *operand, bool first) {
  const x86_op_mem *memory = &operand->mem;
  if (out->id == X86_INS_NOP || memory->index != X86_REG_INVALID || memory->segment != X86_REG_INVALID)
    return;
  out->access_size = out->id == X86_INS_LEA ? 0 : operand->size;
  // Capstone's own access flags are wrong for some vector moves.
  out->stores = first && out->flow == FLOW_NEXT && out->id != X86_INS_CMP && out->id != X86_INS_TEST &&
                out->id != X86_INS_PUSH;
  if (memory->base == X86_REG_RIP) {
    out->constant = out->address + out->size + (uint64_t)memory->disp;
    out->through_slot = out->flow != FLOW_NEXT;
  } else {
    out->base = register_number(memory->base);
    out->displacement = memory->disp;
  }
}

static void read_copy(struct instruction *out, const cs_x86 *detail) {
  const cs_x86_op *to = &detail->operands[0], *from = &detail->operands[1];
  if (detail->op_count != 2 || to->type != X86_OP_REG || to->size != 8) return;
  if (out->id == X86_INS_MOV && from->type == X86_OP_REG) {
    out->source = register_number(from->reg);
  } else if (out->id == X86_INS_LEA) {
    out->source = out->base;
  } else if (out->id == X86_INS_ADD && from->type == X86_OP_IMM) {
    out->source = register_number(to->reg);
    out->displacement = from->imm;
  }
  if (out->source != CODE_NONE) out->destination = register_number(to->reg);
}

static struct instruction digest(csh decoder, const cs_insn *decoded, const uint8_t *bytes) {
  struct instruction out = {.address = decoded->address,
                            .bytes = bytes,
                            .size = (uint8_t)decoded->size,
                            .id = decoded->id,
                            .flow = flow_of(decoder, decoded),
                            .base = CODE_NONE,
                            .destination = CODE_NONE,
                            .source = CODE_NONE};
  const cs_x86 *detail = &decoded->detail->x86;
  for (int index = 0; index < detail->op_count; index++) {
    const cs_x86_op *operand = &detail->operands[index];
    if (operand->type == X86_OP_MEM) read_memory_operand(&out, operand, index == 0);
    if (operand->type == X86_OP_IMM && !out.constant) out.constant = (uint64_t)operand->imm;
  }
  if (out.flow != FLOW_NEXT) {
    out.target = out.flow == FLOW_RETURN ? 0 : out.constant;
    out.constant = 0;
  }
  read_copy(&out, detail);
  cs_regs read, written;
  uint8_t read_count, written_count;
  if (cs_regs_access(decoder, decoded, read, &read_count, written, &written_count) != CS_ERR_OK) {
    out.written = UINT16_MAX;
    return out;
  }
  for (int index = 0; index < written_count; index++)
    if (register_number(written[index]) != CODE_NONE)
      out.written |= (uint16_t)(1 << register_number(written[index]));
  if (out.flow == FLOW_CALL) out.written |= (uint16_t)~CALLEE_SAVED;
  return out;
}

static void step(const struct instruction *instruction, int32_t after[CODE_REGISTERS]) {
  for (int reg = 0; reg < CODE_REGISTERS; reg++)
    after[reg] = instruction->written >> reg & 1 ? CODE_NONE : instruction->held[reg];
  if (instruction->destination == CODE_NONE || instruction->held[instruction->source] == CODE_NONE) return;
  int64_t offset = instruction->held[instruction->source] + instruction->displacement;
  if (ABS(offset) < MAX_HELD_OFFSET) after[instruction->destination] = (int32_t)offset;
}

// Where paths meet, a register holds the argument only if it does on all of them. True if that is news.
static bool merge(struct instruction *instruction, const int32_t held[CODE_REGISTERS]) {
  bool changed = !instruction->reached;
  for (int reg = 0; reg < CODE_REGISTERS; reg++) {
    int32_t merged = !instruction->reached || instruction->held[reg] == held[reg] ? held[reg] : CODE_NONE;
    changed |= merged != instruction->held[reg];
    instruction->held[reg] = merged;
  }
  instruction->reached = true;
  return changed;
}

static void follow_argument(struct code *code, int argument) {
  for (size_t index = 0; index < code->count; index++) {
    struct instruction *instruction = &code->at[index];
    for (int reg = 0; reg < CODE_REGISTERS; reg++) instruction->held[reg] = CODE_NONE;
    size_t target = code_index(code, instruction->target);
    if (target < code->count) code->at[target].is_jump_target = true;
  }
  code->at[0].held[argument] = 0;
  code->at[0].reached = true;
  g_autoptr(GArray) work = g_array_new(FALSE, FALSE, sizeof(size_t));
  g_array_append_vals(work, &(size_t){0}, 1);
  while (work->len) {
    size_t index = g_array_index(work, size_t, work->len - 1), next[2];
    g_array_set_size(work, work->len - 1);
    int32_t after[CODE_REGISTERS];
    step(&code->at[index], after);
    for (size_t count = code_successors(code, index, next); count--;)
      if (merge(&code->at[next[count]], after)) g_array_append_val(work, next[count]);
  }
}

static struct code *decode(const uint8_t *bytes, uint64_t start, size_t size) {
  csh decoder;
  if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK) return NULL;
  cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
  cs_insn *decoded = cs_malloc(decoder);
  g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(struct instruction));
  uint64_t address = start;
  while (cs_disasm_iter(decoder, &bytes, &size, &address, decoded)) {
    struct instruction instruction = digest(decoder, decoded, bytes - decoded->size);
    g_array_append_val(instructions, instruction);
  }
  cs_free(decoded, 1);
  cs_close(&decoder);
  if (size || !instructions->len) return NULL;
  struct code *code = g_malloc(sizeof *code + instructions->len * sizeof code->at[0]);
  *code = (struct code){.start = start, .end = address, .count = instructions->len};
  memcpy(code->at, instructions->data, code->count * sizeof code->at[0]);
  return code;
}

struct code *code_read(struct image *image, uint64_t address, int argument) {
  uint64_t start, end;
  size_t available;
  if (!image_function_at(image, address, &start, &end) || start != address) return NULL;
  const uint8_t *bytes = image_bytes(image, address, &available);
  if (!bytes || end - start > MIN(available, MAX_FUNCTION_SIZE)) return NULL;
  struct code *code = decode(bytes, start, end - start);
  if (code) follow_argument(code, argument);
  return code;
}

struct code *code_read_symbol(struct image *image, const char *name, int argument) {
  struct symbol symbol;
  return image_symbol(image, name, &symbol) ? code_read(image, symbol.address, argument) : NULL;
}

static int compare_address(const void *key, const void *element) {
  uint64_t wanted = *(const uint64_t *)key, address = ((const struct instruction *)element)->address;
  return (wanted > address) - (wanted < address);
}

size_t code_index(const struct code *code, uint64_t address) {
  const struct instruction *found = bsearch(&address, code->at, code->count, sizeof *found, compare_address);
  return found ? (size_t)(found - code->at) : code->count;
}

// A failed assertion does not return. It is the only call here that takes four constants.
static bool is_assertion(const struct code *code, size_t index) {
  enum { ARGUMENTS = 4 };
  if (code->at[index].flow != FLOW_CALL || index < ARGUMENTS) return false;
  for (size_t before = index - ARGUMENTS; before < index; before++)
    if (!code->at[before].constant || code->at[before].access_size) return false;
  return true;
}

size_t code_successors(const struct code *code, size_t index, size_t next[2]) {
  const struct instruction *instruction = &code->at[index];
  size_t count = 0;
  if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH) {
    next[0] = code_index(code, instruction->target);
    count += next[0] < code->count;
  }
  bool stops =
      instruction->flow == FLOW_JUMP || instruction->flow == FLOW_RETURN || is_assertion(code, index);
  if (!stops && index + 1 < code->count) next[count++] = index + 1;
  return count;
}

int64_t code_field(const struct instruction *instruction) {
  if (instruction->base == CODE_NONE || instruction->held[instruction->base] == CODE_NONE) return CODE_NONE;
  return instruction->held[instruction->base] + instruction->displacement;
}

bool code_is_computed_call(const struct instruction *instruction) {
  return instruction->flow == FLOW_CALL && !instruction->target;
}

bool code_is_callee_saved(int reg) {
  return CALLEE_SAVED >> reg & 1;
}
