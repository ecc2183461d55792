#include "collector/stack/search.h"

#define SEARCH_BYTES (32u << 10)
#define MAX_REALIGNED_FRAME_BYTES 4096
#define MAX_CALLER_BYTES 4096
#define TRIAL_STEPS 12

// Old return addresses linger on a stack. Most give themselves away by calling some other function than the
// one that would have to be returning to them.
static bool may_have_called(struct unwinder *unwinder, uint64_t callee, const struct place *running) {
  struct place called;
  if (!callee) return true;
  if (!locator_find(unwinder->locator, callee, &called)) return false;
  if (arch_stub_slot(memory_code_reader(unwinder->memory), callee))
    return called.image != running->image || !has_rule(running);
  if (!has_rule(&called)) return !has_rule(running);
  uint64_t start, end;
  return called.image == running->image &&
         image_function_at(running->image, running->address, &start, &end) && start == called.address;
}

bool stands_trial(struct unwinder *unwinder, const struct place *running, struct registers caller,
                  bool suspect) {
  for (int i = 0; i < TRIAL_STEPS; i++) {
    struct place place;
    uint64_t callee = 0;
    // Most suspects are no address at all. Any other may be in code that is newer than our list of mappings.
    __typeof__(locator_find) *find = i == 0 && suspect ? locator_find : locator_find_code;
    if (!find(unwinder->locator, instruction_of(&caller), &place) || !place.executable) return false;
    if ((place.image && cfi_is_signal_return(place.image, place.address)) ||
        find_interrupted(unwinder, &caller))
      return true;
    // A compiler at run time rewrites its own return addresses when it throws code away or enters a function
    // midway.
    if (!arch_call_before(memory_code_reader(unwinder->memory), caller.values[REGISTER_PC], &callee) &&
        (i == 0 || has_rule(&place)))
      return false;
    if (i == 0 && suspect && !(can_step_from(unwinder, &place) && may_have_called(unwinder, callee, running)))
      return false;
    // Expected there, and a direct call to this very function: no oddity further out can outweigh that.
    if (i == 0 && !suspect && callee && has_rule(running) && may_have_called(unwinder, callee, running))
      return true;
    enum step step = step_surely(unwinder, &place, &caller);
    if (step != STEP_TAKEN) return step != STEP_FAILED;
  }
  return true;
}

bool search_frame_record(struct unwinder *unwinder, const struct place *place, struct registers *registers) {
  uint64_t start, end, lowest = registers->values[REGISTER_SP];
  bool measured = has_rule(place) && image_function_at(place->image, place->address, &start, &end);
  if (measured)
    lowest += arch_frame_size(memory_code_reader(unwinder->memory),
                              instruction_of(registers) - (place->address - start));
  for (uint64_t into = 0; into < SEARCH_BYTES; into += WORD_BYTES) {
    struct registers caller;
    if (!return_through_record(unwinder, lowest + into, &caller)) return false;
    // The record does not show where its frame ends, but the rule does.
    struct registers supposed = *registers;
    supposed.values[REGISTER_FP] = lowest + into;
    supposed.known |= REGISTER_BIT(REGISTER_FP);
    if (caller.sp_is_floor && measured &&
        (caller = supposed, step_surely(unwinder, place, &caller) != STEP_TAKEN))
      continue;
    if (!stands_trial(unwinder, place, caller, !measured || into > 0 || registers->sp_is_floor)) continue;
    *registers = supposed;
    return true;
  }
  return false;
}

// For code with neither call frame information nor frame pointers, such as musl's. Its callers of the same
// kind are passed over, since nothing could tell them from leftovers.
static bool search_return_address(struct unwinder *unwinder, const struct place *place,
                                  struct registers *registers) {
  for (uint64_t into = 0; into < SEARCH_BYTES; into += WORD_BYTES) {
    uint64_t slot = registers->values[REGISTER_SP] + into, record = slot - WORD_BYTES;
    bool chained = knows_fp(registers) && registers->values[REGISTER_FP] == record;
    struct registers caller;

    if (!(chained ? return_through_record(unwinder, record, &caller)
                  : return_through(unwinder, slot, &caller)))
      return false;
    if (!stands_trial(unwinder, place, caller, !chained)) continue;
    *registers = caller;
    return true;
  }
  return false;
}

// OpenSSL's hashes keep the stack pointer that they were entered with below the current one, out of a
// snapshot's reach, but leave copies of it in their frame.
static bool search_entry_pointer(struct unwinder *unwinder, const struct place *place,
                                 struct registers *registers) {
  uint64_t sp = registers->values[REGISTER_SP], entry;
  for (uint64_t slot = sp;
       slot - sp < MAX_REALIGNED_FRAME_BYTES && memory_stack_word(unwinder->memory, slot, &entry);
       slot += WORD_BYTES) {
    struct registers caller;
    if (entry <= slot || entry - sp > MAX_REALIGNED_FRAME_BYTES ||
        !return_through(unwinder, entry, &caller) || !stands_trial(unwinder, place, caller, false))
      continue;
    *registers = caller;
    return true;
  }
  return false;
}

// Code with no call frame information may have made no record yet, or may never make one. Its link register
// then leads to its caller; after a call of its own it leads back into such code.
static bool return_through_link(struct unwinder *unwinder, const struct place *place,
                                struct registers *registers) {
  struct registers caller = {.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC) |
                                      (registers->known & REGISTER_BIT(REGISTER_FP)),
                             .sp_is_floor = true},
                   recorded;
  caller.values[REGISTER_PC] = link_of(registers);
  caller.values[REGISTER_SP] = registers->values[REGISTER_SP];
  caller.values[REGISTER_FP] = registers->values[REGISTER_FP];
  struct place calling;
  if (!caller.values[REGISTER_PC] || !locator_find(unwinder->locator, instruction_of(&caller), &calling) ||
      !can_step_from(unwinder, &calling))
    return false;
  if (return_through_record(unwinder, registers->values[REGISTER_FP], &recorded) &&
      recorded.values[REGISTER_PC] == caller.values[REGISTER_PC])
    caller = recorded;
  if (!stands_trial(unwinder, place, caller, false)) return false;
  *registers = caller;
  return true;
}

// Whether a record so far above the stack pointer can be this function's.
static bool fits_frame(struct unwinder *unwinder, uint64_t function, uint64_t above_sp) {
  struct code_reader reader = memory_code_reader(unwinder->memory);
  return !above_sp || !function || arch_stub_slot(reader, function) ||
         arch_frame_size(reader, function) == above_sp;
}

// Where a function's one call of the running function returns to; 0 if it has none, or several. Any of
// several will do in an interpreter, whose frames show no line.
static uint64_t find_only_call(struct unwinder *unwinder, uint64_t function, const struct place *running,
                               uint64_t pc) {
  struct code_reader reader = memory_code_reader(unwinder->memory);
  struct place place;
  uint64_t start, end, wanted, found = 0, callee;
  if (!image_function_at(running->image, running->address, &wanted, &end) ||
      !locator_find(unwinder->locator, function, &place) || !place.image ||
      !image_function_at(place.image, place.address, &start, &end) || end - place.address > MAX_CALLER_BYTES)
    return 0;
  wanted += pc - running->address;
  for (uint64_t site = function + JUMP_BYTES; site - function <= end - place.address; site += JUMP_BYTES) {
    if (!arch_call_before(reader, site, &callee) ||
        (callee != wanted && memory_word(unwinder->memory, arch_stub_slot(reader, callee)) != wanted))
      continue;
    if (found && place.image != locator_interpreter(unwinder->locator)) return 0;
    found = site;
  }
  return found;
}

// The kernel does not show a sleeping thread's link register. So where a function has not stored it, the walk
// goes on from the nearest record, which is its caller's. If the place in that caller cannot be told, it is a
// gap, unless both are in one library.
static bool search_nearest_record(struct unwinder *unwinder, const struct place *place,
                                  struct registers *registers) {
  uint64_t sp = registers->values[REGISTER_SP];
  for (uint64_t record = sp; record - sp < SEARCH_BYTES; record += WORD_BYTES) {
    struct registers caller;
    struct place calling;
    uint64_t callee;
    if (!return_through_record(unwinder, record, &caller)) return false;
    if (caller.values[REGISTER_FP] <= record ||
        !locator_find(unwinder->locator, instruction_of(&caller), &calling) || !calling.executable ||
        !arch_call_before(memory_code_reader(unwinder->memory), caller.values[REGISTER_PC], &callee) ||
        !fits_frame(unwinder, callee, record - sp) || !stands_trial(unwinder, place, caller, false))
      continue;
    uint64_t site = find_only_call(unwinder, callee, place, instruction_of(registers));
    struct place called;
    caller.follows_gap =
        !site && (!locator_find(unwinder->locator, callee, &called) || called.image != place->image);
    if (site) {
      caller.values[REGISTER_PC] = site;
      caller.values[REGISTER_SP] = sp;
      caller.values[REGISTER_FP] = record;
      caller.kept_at = 0;
    }
    *registers = caller;
    return true;
  }
  return false;
}

// For a function that keeps no frame pointer, above one that has no call frame information.
static bool search_stack_pointer(struct unwinder *unwinder, const struct place *place,
                                 struct registers *registers) {
  for (uint64_t into = 0; into < SEARCH_BYTES; into += WORD_BYTES) {
    struct registers caller = *registers;
    caller.values[REGISTER_SP] += into;
    caller.sp_is_floor = false;
    if (step_surely(unwinder, place, &caller) != STEP_TAKEN || !stands_trial(unwinder, place, caller, true))
      continue;
    *registers = caller;
    return true;
  }
  return false;
}

static bool search_by_rule(struct unwinder *unwinder, const struct place *place,
                           struct registers *registers) {
  if (!HAS_LINK_REGISTER) return search_entry_pointer(unwinder, place, registers);
  if (registers->sp_is_floor) return search_stack_pointer(unwinder, place, registers);
  return registers->interrupted && search_nearest_record(unwinder, place, registers);
}

bool search_caller(struct unwinder *unwinder, const struct place *place, struct registers *registers) {
  return return_through_link(unwinder, place, registers) ||
         (has_rule(place) && search_by_rule(unwinder, place, registers)) ||
         search_return_address(unwinder, place, registers);
}
