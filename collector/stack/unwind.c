#include "collector/stack/unwind.h"

#include <string.h>

#include "collector/stack/search.h"

#define MAX_STEPS 100000
#define MAX_SEARCHES 32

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
  step_settle(unwinder, &place, registers);
  struct registers before = *registers;
  enum step step = step_surely(unwinder, &place, registers);
  if (step == STEP_NEEDS_REGISTER && !knows_fp(registers) && may_search(unwinder) &&
      search_frame_record(unwinder, &place, &before)) {
    step_settle(unwinder, &place, &before);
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
