#include "collector/stack/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#define MAX_CACHED_RULES 2048
#define MAX_OPERANDS 16

// Nearly every register is either not mentioned or saved at a distance from the frame's address. Those two
// cases are worked out once.
struct rule {
  Dwarf_Frame *frame;
  register_set mentioned, saved;
  int32_t distances[REGISTER_COUNT];
};

struct rules {
  Dwarf_CFI *cfi;
  GHashTable *by_address;  // of struct rule, or NULL where there is none
};

// libdw's expression for a register of the caller, which may point into `storage`.
struct expression {
  Dwarf_Op storage[3], *ops;
  size_t count;
};

static bool expression_of(Dwarf_Frame *frame, int number, struct expression *expression) {
  return dwarf_frame_register(frame, number == REGISTER_PC ? REGISTER_RETURN_ADDRESS : number,
                              expression->storage, &expression->ops, &expression->count) == 0;
}

static struct rule *rule_new(Dwarf_Frame *frame) {
  struct rule *rule = g_new0(struct rule, 1);
  rule->frame = frame;
  for (int number = 0; number < REGISTER_COUNT; number++) {
    struct expression where;
    if (!expression_of(frame, number, &where) || where.count == 0) continue;
    rule->mentioned |= REGISTER_BIT(number);
    if (where.count != 2 || where.ops[0].atom != DW_OP_call_frame_cfa ||
        where.ops[1].atom != DW_OP_plus_uconst)
      continue;
    rule->distances[number] = (int32_t)where.ops[1].number;
    if (rule->distances[number] == (int64_t)where.ops[1].number) rule->saved |= REGISTER_BIT(number);
  }
  return rule;
}

static void rule_free(void *data) {
  struct rule *rule = data;
  if (rule) free(rule->frame);
  g_free(rule);
}

static void *rules_new(struct image *image, void *context) {
  (void)context;
  struct rules *rules = g_new(struct rules, 1);
  *rules =
      (struct rules){dwarf_getcfi_elf(image_elf(image)), g_hash_table_new_full(NULL, NULL, NULL, rule_free)};
  return rules;
}

static void rules_free(void *data) {
  struct rules *rules = data;
  g_hash_table_unref(rules->by_address);
  dwarf_cfi_end(rules->cfi);
  g_free(rules);
}

static const struct rule *rule_at(struct image *image, uint64_t address) {
  struct rules *rules = image_attachment(image, rules_new, NULL, rules_free);
  struct rule *rule = NULL;
  if (g_hash_table_lookup_extended(rules->by_address, GSIZE_TO_POINTER(address), NULL, (void **)&rule))
    return rule;
  if (g_hash_table_size(rules->by_address) >= MAX_CACHED_RULES) g_hash_table_remove_all(rules->by_address);
  Dwarf_Frame *frame;
  rule = dwarf_cfi_addrframe(rules->cfi, address, &frame) == 0 ? rule_new(frame) : NULL;
  g_hash_table_insert(rules->by_address, GSIZE_TO_POINTER(address), rule);
  return rule;
}

bool cfi_covers(struct image *image, uint64_t address) {
  return rule_at(image, address) != NULL;
}

bool cfi_is_signal_return(struct image *image, uint64_t address) {
  const struct rule *rule = rule_at(image, address);
  bool signal = false;
  return rule && dwarf_frame_info(rule->frame, NULL, NULL, &signal) >= 0 && signal;
}

// libdw decodes expressions but leaves running them to its caller.
struct machine {
  struct memory *memory;
  const struct registers *registers;
  uint64_t frame_address;
  uint64_t operands[MAX_OPERANDS];
  size_t depth;
  bool is_value, lacks_register;
};

static bool is_below_stack(const struct machine *machine, uint64_t address) {
  uint64_t sp = machine->registers->values[REGISTER_SP];
  return address < sp && sp - address <= RED_ZONE_BYTES;
}

static bool push(struct machine *machine, uint64_t value) {
  if (machine->depth == MAX_OPERANDS) return false;
  machine->operands[machine->depth++] = value;
  return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset) {
  machine->lacks_register = number >= REGISTER_COUNT || !(machine->registers->known & REGISTER_BIT(number));
  return !machine->lacks_register && push(machine, machine->registers->values[number] + offset);
}

static bool combine(struct machine *machine, uint8_t operation) {
  if (machine->depth < 2) return false;
  uint64_t right = machine->operands[--machine->depth], left = machine->operands[--machine->depth];
  switch (operation) {
  case DW_OP_plus:
    return push(machine, left + right);
  case DW_OP_minus:
    return push(machine, left - right);
  case DW_OP_mul:
    return push(machine, left * right);
  case DW_OP_and:
    return push(machine, left & right);
  case DW_OP_shl:
    return push(machine, left << (right & 63));
  case DW_OP_ge:
    return push(machine, (int64_t)left >= (int64_t)right);
  default:
    return false;
  }
}

static bool operate(struct machine *machine, const Dwarf_Op *op) {
  uint64_t *top = machine->depth ? &machine->operands[machine->depth - 1] : NULL;
  switch (op->atom) {
  case DW_OP_lit0 ... DW_OP_lit31:
    return push(machine, (uint64_t)(op->atom - DW_OP_lit0));
  case DW_OP_const1u ... DW_OP_consts:
    return push(machine, op->number);
  case DW_OP_breg0 ... DW_OP_breg31:
    return push_register(machine, (uint64_t)(op->atom - DW_OP_breg0), op->number);
  case DW_OP_bregx:
    return push_register(machine, op->number, op->number2);
  case DW_OP_regx:
    machine->is_value = true;
    return push_register(machine, op->number, 0);
  case DW_OP_call_frame_cfa:
    return push(machine, machine->frame_address);
  case DW_OP_stack_value:
    machine->is_value = true;
    return true;
  case DW_OP_plus_uconst:
    if (top) *top += op->number;
    return top != NULL;
  case DW_OP_deref:
    // OpenSSL's assembly keeps its frame's address just below the stack pointer, where no snapshot reaches.
    return top && !is_below_stack(machine, *top) && memory_stack_word(machine->memory, *top, top);
  case DW_OP_drop:
    if (top) machine->depth--;
    return top != NULL;
  default:
    return combine(machine, op->atom);
  }
}

static bool evaluate(struct machine *machine, const Dwarf_Op *ops, size_t count, uint64_t *result) {
  machine->depth = 0;
  machine->is_value = machine->lacks_register = false;
  if (count > 4 * MAX_OPERANDS) return false;
  for (size_t i = 0; i < count; i++)
    if (!operate(machine, &ops[i])) return false;
  if (machine->depth) *result = machine->operands[machine->depth - 1];
  return machine->depth > 0;
}

// The address of the caller's register, or its value if the machine then says so.
static bool locate(struct machine *machine, const struct rule *rule, int number, uint64_t *result) {
  struct expression where;
  if (!(rule->saved & REGISTER_BIT(number)))
    return expression_of(rule->frame, number, &where) && evaluate(machine, where.ops, where.count, result);
  machine->is_value = false;
  *result = machine->frame_address + (uint64_t)(int64_t)rule->distances[number];
  return true;
}

// False if the rule says nothing of the register.
static bool recover(struct machine *machine, const struct rule *rule, int number, struct registers *caller) {
  if (!(rule->mentioned & REGISTER_BIT(number))) return false;
  uint64_t result;
  bool found = locate(machine, rule, number, &result);
  if (found && !machine->is_value) {
    if (HAS_LINK_REGISTER && number == REGISTER_FP) caller->kept_at = result + FRAME_RECORD_BYTES;
    // In an epilogue the rule still names the slot that the register has already been popped from.
    if (is_below_stack(machine, result) && number != REGISTER_PC) return true;
    found = memory_stack_word(machine->memory, result, &result);
  }
  caller->known &= ~(REGISTER_BIT(number));
  if (found) {
    caller->known |= REGISTER_BIT(number);
    caller->values[number] = result;
  }
  return true;
}

// Whether the function has left its return address in the link register.
static bool keeps_link(const struct rule *rule) {
  struct expression where;
  return HAS_LINK_REGISTER && expression_of(rule->frame, REGISTER_PC, &where) && !where.ops;
}

enum step cfi_settle(struct image *image, uint64_t address, struct memory *memory,
                     struct registers *registers) {
  const struct rule *rule = rule_at(image, address);
  Dwarf_Op *ops;
  size_t count;
  // From a frame address and a stack pointer of 0, the rules give offsets.
  struct registers origin = {.known = REGISTER_BIT(REGISTER_SP)};
  struct machine machine = {.memory = memory, .registers = &origin};
  uint64_t record, size;
  if (!rule || dwarf_frame_cfa(rule->frame, &ops, &count) != 0) return STEP_NO_RULE;
  // A rule that needs another register needs no stack pointer.
  if (!evaluate(&machine, ops, count, &size)) return machine.lacks_register ? STEP_TAKEN : STEP_FAILED;
  if (!(registers->known & REGISTER_BIT(REGISTER_FP)) || !locate(&machine, rule, REGISTER_FP, &record) ||
      machine.is_value)
    return STEP_NEEDS_REGISTER;
  uint64_t sp = registers->values[REGISTER_FP] - record - size;
  if (sp < registers->values[REGISTER_SP]) return STEP_FAILED;
  registers->values[REGISTER_SP] = sp;
  registers->sp_is_floor = false;
  return STEP_TAKEN;
}

enum step cfi_step(struct image *image, uint64_t address, struct memory *memory,
                   struct registers *registers) {
  const struct rule *rule = rule_at(image, address);
  struct registers caller = *registers;
  Dwarf_Op *ops;
  size_t count;
  if (!rule || dwarf_frame_info(rule->frame, NULL, NULL, &caller.interrupted) != REGISTER_RETURN_ADDRESS ||
      dwarf_frame_cfa(rule->frame, &ops, &count) != 0)
    return STEP_NO_RULE;
  struct machine machine = {.memory = memory, .registers = registers};
  if (!evaluate(&machine, ops, count, &machine.frame_address))
    return machine.lacks_register ? STEP_NEEDS_REGISTER : STEP_FAILED;
  caller.known = (caller.known & CALLEE_SAVED_REGISTERS) | REGISTER_BIT(REGISTER_SP);
  caller.values[REGISTER_SP] = machine.frame_address;
  caller.sp_is_floor = false;
  if (!recover(&machine, rule, REGISTER_PC, &caller)) {
    if (!keeps_link(rule)) return STEP_OUTERMOST;
    if (registers->known & REGISTER_BIT(REGISTER_RETURN_ADDRESS)) caller.known |= REGISTER_BIT(REGISTER_PC);
    caller.values[REGISTER_PC] = registers->values[REGISTER_RETURN_ADDRESS];
  }
  if (!(caller.known & REGISTER_BIT(REGISTER_PC))) return STEP_FAILED;
  caller.values[REGISTER_PC] = arch_return_address(caller.values[REGISTER_PC]);
  caller.kept_at = HAS_LINK_REGISTER ? 0 : machine.frame_address - SAVED_REGISTERS_BYTES;
  for (int number = 0; number < REGISTER_PC; number++)
    if (caller.interrupted || CALLEE_SAVED_REGISTERS & REGISTER_BIT(number))
      recover(&machine, rule, number, &caller);
  if (caller.values[REGISTER_PC] == 0) return STEP_FAILED;
  // Only a signal handler may be on another stack. vfork holds its return address in a register.
  uint64_t least = registers->values[REGISTER_SP] + !registers->interrupted;
  if (!caller.interrupted && caller.values[REGISTER_SP] < least) return STEP_FAILED;
  *registers = caller;
  return STEP_TAKEN;
}
