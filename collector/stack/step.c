#include "collector/stack/step.h"

bool return_through(struct unwinder *unwinder, uint64_t slot, struct registers *caller) {
  *caller =
      (struct registers){.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC),
                         .sp_is_floor = HAS_LINK_REGISTER,
                         .kept_at = slot + WORD_BYTES - (HAS_LINK_REGISTER ? 0 : SAVED_REGISTERS_BYTES)};
  caller->values[REGISTER_SP] = slot + WORD_BYTES;
  uint64_t saved;
  if (!memory_stack_word(unwinder->memory, slot, &saved)) return false;
  caller->values[REGISTER_PC] = arch_return_address(saved);
  return true;
}

bool return_through_record(struct unwinder *unwinder, uint64_t record, struct registers *caller) {
  if (record % WORD_BYTES || !return_through(unwinder, record + WORD_BYTES, caller)) return false;
  caller->known |= REGISTER_BIT(REGISTER_FP);
  return memory_stack_word(unwinder->memory, record, &caller->values[REGISTER_FP]);
}

static enum step follow_frame_pointer(struct unwinder *unwinder, struct registers *registers) {
  if (!knows_fp(registers)) return STEP_NEEDS_REGISTER;
  uint64_t record = registers->values[REGISTER_FP];
  struct registers caller;
  struct place place;
  if (record < registers->values[REGISTER_SP] || !return_through_record(unwinder, record, &caller) ||
      !locator_find_code(unwinder->locator, caller.values[REGISTER_PC], &place))
    return STEP_FAILED;
  *registers = caller;
  return STEP_TAKEN;
}

uint64_t find_interrupted(struct unwinder *unwinder, const struct registers *registers) {
  return registers->sp_is_floor
             ? 0
             : arch_interrupted_registers(memory_code_reader(unwinder->memory),
                                          registers->values[REGISTER_PC], registers->values[REGISTER_SP]);
}

static enum step leave_signal_handler(struct unwinder *unwinder, struct registers *registers) {
  uint64_t saved = find_interrupted(unwinder, registers);
  if (!saved) return STEP_NO_RULE;
  struct registers interrupted = {.known = ALL_REGISTERS, .interrupted = true};
  for (uint64_t number = 0; number < REGISTER_COUNT; number++)
    if (!memory_stack_word(unwinder->memory, saved + number * WORD_BYTES, &interrupted.values[number]))
      return STEP_FAILED;
  *registers = interrupted;
  return STEP_TAKEN;
}

// Older C libraries give a program's first function no rule.
static bool begins_program(const struct place *place) {
  enum { FIRST_FUNCTION_BYTES = 96 };
  GElf_Ehdr header;
  return place->image && gelf_getehdr(image_elf(place->image), &header) && header.e_entry &&
         place->address - header.e_entry < FIRST_FUNCTION_BYTES;
}

enum step step_settle(struct unwinder *unwinder, const struct place *place, struct registers *registers) {
  return registers->sp_is_floor && has_rule(place)
             ? cfi_settle(place->image, place->address, unwinder->memory, registers)
             : STEP_TAKEN;
}

enum step step_surely(struct unwinder *unwinder, const struct place *place, struct registers *registers) {
  enum step step = step_settle(unwinder, place, registers);
  if (step != STEP_TAKEN) return step;
  step = place->image ? cfi_step(place->image, place->address, unwinder->memory, registers) : STEP_NO_RULE;
  if (step != STEP_NO_RULE) return step;
  if (begins_program(place)) return STEP_OUTERMOST;
  return keeps_frame_pointers(unwinder, place) ? follow_frame_pointer(unwinder, registers)
                                               : leave_signal_handler(unwinder, registers);
}
