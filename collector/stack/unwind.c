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
  *caller = (struct registers){.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC)};
  caller->values[REGISTER_SP] = slot + WORD_BYTES;
  return memory_stack_word(unwinder->memory, slot, &caller->values[REGISTER_PC]);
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

static enum step step_surely(struct unwinder *unwinder, const struct place *place,
                             struct registers *registers) {
  enum step step =
      place->image ? cfi_step(place->image, place->address, unwinder->memory, registers) : STEP_NO_RULE;
  if (step != STEP_NO_RULE || !keeps_frame_pointers(unwinder, place)) return step;
  return follow_frame_pointer(unwinder, registers);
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
    if (place.image && cfi_is_signal_return(place.image, place.address)) return true;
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
    if (!stands_trial(unwinder, place, caller, !measured || into > 0)) continue;
    registers->values[REGISTER_FP] = lowest + into;
    registers->known |= REGISTER_BIT(REGISTER_FP);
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

static bool search_caller(struct unwinder *unwinder, const struct place *place, struct registers *registers) {
  return (has_rule(place) && search_entry_pointer(unwinder, place, registers)) ||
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
  *frame = (struct machine_frame){.pc = registers->values[REGISTER_PC],
                                  .sp = registers->values[REGISTER_SP],
                                  .interrupted = registers->interrupted};
  struct place place;
  if (!locator_find_code(unwinder->locator, instruction_of(registers), &place)) return STEP_FAILED;
  struct registers before = *registers;
  enum step step = step_surely(unwinder, &place, registers);
  if (step == STEP_NEEDS_REGISTER && !knows_fp(registers) && may_search(unwinder) &&
      search_frame_record(unwinder, &place, &before)) {
    *registers = before;
    step = step_surely(unwinder, &place, registers);
  }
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
