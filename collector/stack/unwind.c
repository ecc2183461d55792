#include "collector/stack/unwind.h"

#include <string.h>

#include "collector/stack/cfi.h"

#define MAX_STEPS 100000
#define MAX_SEARCHES 32
#define SEARCH_BYTES (32u << 10)
#define MAX_REALIGNED_FRAME_BYTES 4096
#define TRIAL_STEPS 12

struct unwinder {
  struct locator *locator;
  struct memory *memory;
  uint64_t snapshot_end;
  int searches;
};

static uint64_t instruction_of(const struct registers *registers) {
  return registers->values[REGISTER_PC] - !registers->interrupted;
}

static bool knows_fp(const struct registers *registers) {
  return registers->known & REGISTER_BIT(REGISTER_FP);
}

static uint64_t link_of(const struct registers *registers) {
  return HAS_LINK_REGISTER && registers->known & REGISTER_BIT(REGISTER_RETURN_ADDRESS)
             ? arch_return_address(registers->values[REGISTER_RETURN_ADDRESS])
             : 0;
}

static bool has_rule(const struct place *place) {
  return place->image && cfi_covers(place->image, place->address);
}

static bool keeps_frame_pointers(struct unwinder *unwinder, const struct place *place) {
  return place->generated || (place->image && place->image == locator_compiler(unwinder->locator));
}

static bool can_step_from(struct unwinder *unwinder, const struct place *place) {
  return has_rule(place) || keeps_frame_pointers(unwinder, place);
}

// Returns through a slot of the stack, knowing nothing of the caller's other registers.
static bool return_through(struct unwinder *unwinder, uint64_t slot, struct registers *caller) {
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

static bool return_through_record(struct unwinder *unwinder, uint64_t record, struct registers *caller) {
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

static uint64_t find_interrupted(struct unwinder *unwinder, const struct registers *registers) {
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

// A rule must start from the true stack pointer.
static enum step settle(struct unwinder *unwinder, const struct place *place, struct registers *registers) {
  return registers->sp_is_floor && has_rule(place)
             ? cfi_settle(place->image, place->address, unwinder->memory, registers)
             : STEP_TAKEN;
}

static enum step step_surely(struct unwinder *unwinder, const struct place *place,
                             struct registers *registers) {
  enum step step = settle(unwinder, place, registers);
  if (step != STEP_TAKEN) return step;
  step = place->image ? cfi_step(place->image, place->address, unwinder->memory, registers) : STEP_NO_RULE;
  if (step != STEP_NO_RULE) return step;
  return keeps_frame_pointers(unwinder, place) ? follow_frame_pointer(unwinder, registers)
                                               : leave_signal_handler(unwinder, registers);
}

// Old return addresses linger on a stack. Most give themselves away by calling some other function than the
// one that would have to be returning to them.
static bool may_have_called(struct unwinder *unwinder, uint64_t callee, const struct place *running) {
  struct place called;
  if (!callee) return true;
  if (!locator_find(unwinder->locator, callee, &called)) return false;
  if (arch_is_stub(memory_code_reader(unwinder->memory), callee))
    return called.image != running->image || !has_rule(running);
  if (!has_rule(&called)) return !has_rule(running);
  uint64_t start, end;
  return called.image == running->image &&
         image_function_at(running->image, running->address, &start, &end) && start == called.address;
}

// Whether the next few frames from a supposed caller are sound. A suspect's call must also lead to the
// running function, which a true caller fails too if it made a tail call.
static bool stands_trial(struct unwinder *unwinder, const struct place *running, struct registers caller,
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

// A sleeping thread's frame pointer is known only if some function below has saved it. The prologue says
// where the frame record should be, and only alloca or arguments on the stack put it further up.
static bool search_frame_record(struct unwinder *unwinder, const struct place *place,
                                struct registers *registers) {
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
  return !above_sp || !function || arch_is_stub(reader, function) ||
         arch_frame_size(reader, function) == above_sp;
}

// The kernel does not show a sleeping thread's link register. So where a function has not stored it, the walk
// goes on from the nearest record. The function that made that record is a gap, unless it is of the same
// library.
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
    struct place called;
    caller.follows_gap = !locator_find(unwinder->locator, callee, &called) || called.image != place->image;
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

static bool search_caller(struct unwinder *unwinder, const struct place *place, struct registers *registers) {
  return return_through_link(unwinder, place, registers) ||
         (has_rule(place) && search_by_rule(unwinder, place, registers)) ||
         search_return_address(unwinder, place, registers);
}

static bool may_search(struct unwinder *unwinder) {
  return ++unwinder->searches <= MAX_SEARCHES;
}

// Past the snapshot the stack is read as it is now. If the frame that spans the two has returned since, what
// lies there is no caller of it.
static bool leaves_snapshot_soundly(struct unwinder *unwinder, const struct place *place,
                                    const struct registers *caller) {
  struct place calling;
  return locator_find_code(unwinder->locator, instruction_of(caller), &calling) &&
         ((calling.generated && !place->image) || stands_trial(unwinder, place, *caller, false));
}

static enum step step_out(struct unwinder *unwinder, struct registers *registers,
                          struct machine_frame *frame) {
  if (registers->follows_gap) {
    *frame = (struct machine_frame){0};
    registers->follows_gap = false;
    return STEP_TAKEN;
  }
  *frame = (struct machine_frame){.pc = registers->values[REGISTER_PC],
                                  .sp = registers->values[REGISTER_SP],
                                  .link = link_of(registers),
                                  .kept_at = registers->kept_at,
                                  .interrupted = registers->interrupted};
  struct place place;
  if (!locator_find_code(unwinder->locator, instruction_of(registers), &place)) return STEP_FAILED;
  settle(unwinder, &place, registers);
  struct registers before = *registers;
  enum step step = step_surely(unwinder, &place, registers);
  if (step == STEP_NEEDS_REGISTER && !knows_fp(registers) && may_search(unwinder) &&
      search_frame_record(unwinder, &place, &before)) {
    settle(unwinder, &place, &before);
    *registers = before;
    step = step_surely(unwinder, &place, registers);
  }
  frame->sp = before.values[REGISTER_SP];
  if (step == STEP_OUTERMOST) return step;
  if (step != STEP_TAKEN)
    return may_search(unwinder) && search_caller(unwinder, &place, registers) ? STEP_TAKEN : STEP_FAILED;
  frame->chained = !has_rule(&place);
  frame->fp = before.values[REGISTER_FP];
  bool leaves =
      frame->sp <= unwinder->snapshot_end && registers->values[REGISTER_SP] > unwinder->snapshot_end;
  return leaves && !registers->interrupted && !leaves_snapshot_soundly(unwinder, &place, registers)
             ? STEP_FAILED
             : step;
}

void unwind(struct locator *locator, struct memory *memory, const struct snapshot *snapshot,
            struct machine_stack *stack) {
  enum { INNERMOST = STACK_MAX_FRAMES - OUTERMOST_FRAMES_KEPT };
  struct unwinder unwinder = {locator, memory, snapshot->registers[REGISTER_SP] + snapshot->stack_size, 0};
  struct registers registers = {.known = snapshot->known, .interrupted = true};
  memcpy(registers.values, snapshot->registers, sizeof registers.values);
  struct machine_frame outermost[OUTERMOST_FRAMES_KEPT];
  size_t count = 0;
  enum step step = snapshot->known & REGISTER_BIT(REGISTER_SP) && snapshot->known & REGISTER_BIT(REGISTER_PC)
                       ? STEP_TAKEN
                       : STEP_FAILED;
  for (; step == STEP_TAKEN && count < MAX_STEPS; count++)
    step = step_out(&unwinder, &registers,
                    count < INNERMOST ? &stack->frames[count] : &outermost[count % OUTERMOST_FRAMES_KEPT]);
  stack->complete = step == STEP_OUTERMOST;
  stack->count = MIN(count, STACK_MAX_FRAMES);
  for (size_t i = INNERMOST; i < stack->count; i++)
    stack->frames[i] = outermost[(count - stack->count + i) % OUTERMOST_FRAMES_KEPT];
  if (count > STACK_MAX_FRAMES) stack->frames[INNERMOST] = (struct machine_frame){0};
}
