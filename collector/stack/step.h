// One step from a frame to its caller that needs no search: by call frame information, or by a frame pointer.
#pragma once

#include "collector/stack/cfi.h"
#include "collector/stack/locator.h"

struct unwinder {
  struct locator *locator;
  struct memory *memory;
  uint64_t snapshot_end;
  int searches;
};

static inline uint64_t instruction_of(const struct registers *registers) {
  return registers->values[REGISTER_PC] - !registers->interrupted;
}

static inline bool knows_fp(const struct registers *registers) {
  return registers->known & REGISTER_BIT(REGISTER_FP);
}

static inline uint64_t link_of(const struct registers *registers) {
  return HAS_LINK_REGISTER && registers->known & REGISTER_BIT(REGISTER_RETURN_ADDRESS)
             ? arch_return_address(registers->values[REGISTER_RETURN_ADDRESS])
             : 0;
}

static inline bool has_rule(const struct place *place) {
  return place->image && cfi_covers(place->image, place->address);
}

static inline bool keeps_frame_pointers(struct unwinder *unwinder, const struct place *place) {
  return place->generated || (place->image && place->image == locator_compiler(unwinder->locator));
}

static inline bool can_step_from(struct unwinder *unwinder, const struct place *place) {
  return has_rule(place) || keeps_frame_pointers(unwinder, place);
}

// Returns through a slot of the stack, knowing nothing of the caller's other registers.
bool return_through(struct unwinder *unwinder, uint64_t slot, struct registers *caller);
bool return_through_record(struct unwinder *unwinder, uint64_t record, struct registers *caller);
// Where the registers are that a signal handler returns to, if no rule says so; else 0.
uint64_t find_interrupted(struct unwinder *unwinder, const struct registers *registers);
// Makes the stack pointer exact, as a rule must start from the true one.
enum step step_settle(struct unwinder *unwinder, const struct place *place, struct registers *registers);
enum step step_surely(struct unwinder *unwinder, const struct place *place, struct registers *registers);
