// Finds the phases in uv_run. A phase's function is known by the fields of the loop that it uses. Pending and
// closing are often inlined, and are then the code that is reached only by taking their list from the loop.
#include "collector/libuv/layout.h"
#include "collector/libuv/sites_finder.h"

enum { LONGEST_HELPER = 128, EVENTS_A_WAIT = 1024 };

static bool uses_field(const struct code *code, int64_t field) {
  for (size_t index = 0; index < code->count; index++)
    if (code_field(code, index) == field) return true;
  return false;
}

// Of the reads of a list, only moving it away writes to its head.
static bool takes_pending(const struct code *code, size_t index) {
  int64_t field = code_field(code, index);
  return code->at[index].stores && (field == UV_LOOP_PENDING || field == UV_LOOP_PENDING + 8);
}

// Poll may keep the loop on its stack, where it is not followed, but it always asks epoll for this many
// events.
static bool asks_for_events(const struct code *code, size_t index) {
  return code->at[index].kind == INSTRUCTION_MOVE && code->at[index].constant == EVENTS_A_WAIT;
}

static bool any(const struct code *code, bool (*holds)(const struct code *, size_t)) {
  for (size_t index = 0; index < code->count; index++)
    if (holds(code, index)) return true;
  return false;
}

static enum phase phase_of_function(const struct libuv *libuv, uint64_t address) {
  static const struct {
    int64_t field;
    enum phase phase;
  } lists[] = {{UV_LOOP_IDLE, PHASE_IDLE},
               {UV_LOOP_PREPARE, PHASE_PREPARE},
               {UV_LOOP_CHECK, PHASE_CHECK},
               {UV_LOOP_TIMER_HEAP, PHASE_TIMERS},
               {UV_LOOP_CLOSING, PHASE_CLOSING}};
  g_autoptr(code_t) code = code_read(libuv->image, address, REGISTER_FIRST_ARGUMENT);
  if (!code) return PHASE_UNKNOWN;
  bool watches = uses_field(code, UV_LOOP_WATCHED) || uses_field(code, UV_LOOP_WATCHER_QUEUE) ||
                 any(code, asks_for_events);
  if (watches && code->count > LONGEST_HELPER) return PHASE_POLL;
  if (any(code, takes_pending)) return PHASE_PENDING;
  // The functions that work out the timeout read these lists too, but call nothing back.
  for (size_t index = 0; code_has_computed_call(code) && index < G_N_ELEMENTS(lists); index++)
    if (uses_field(code, libuv->shift + lists[index].field)) return lists[index].phase;
  return PHASE_UNKNOWN;
}

// The first instruction that runs when the closing list, which `store` has just emptied, held something.
static size_t closing_begins(const struct code *run, size_t store) {
  for (size_t index = store; index < run->count && run->at[index].control != CONTROL_CALL; index++) {
    if (run->at[index].kind == INSTRUCTION_BRANCH_IF_ZERO) return index + 1;
    if (run->at[index].kind == INSTRUCTION_BRANCH_UNLESS_ZERO) return code_index(run, run->at[index].target);
    if (run->at[index].control != CONTROL_NEXT) break;
  }
  return run->count;
}

// Marks all that can be reached from `from` without entering what is already marked.
static void flood(const struct code *run, enum phase *labels, size_t from, enum phase label) {
  size_t next[2];
  labels[from] = label;
  for (size_t count = code_successors(run, from, next); count--;)
    if (labels[next[count]] == PHASE_STATES) flood(run, labels, next[count], label);
}

// Gives each instruction PHASE_PENDING, PHASE_CLOSING, or PHASE_UNKNOWN for uv_run's own. Returns where
// inlined closing begins, or run->count.
static size_t label_inlined_phases(const struct code *run, int shift, enum phase *labels) {
  size_t closing = run->count;
  for (size_t index = 0; index < run->count; index++) {
    labels[index] = takes_pending(run, index) ? PHASE_PENDING : PHASE_STATES;
    if (run->at[index].stores && code_field(run, index) == shift + UV_LOOP_CLOSING && closing == run->count)
      closing = closing_begins(run, index);
  }
  if (closing < run->count) labels[closing] = PHASE_CLOSING;
  flood(run, labels, 0, PHASE_UNKNOWN);
  if (closing < run->count) flood(run, labels, closing, PHASE_CLOSING);
  for (size_t index = 0; index < run->count; index++)
    if (takes_pending(run, index)) flood(run, labels, index, PHASE_PENDING);
  // The cases of a switch are reached through a table, and belong with the code that they go on to.
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t index = run->count; index--;) {
      size_t next[2];
      for (size_t count = code_successors(run, index, next); labels[index] == PHASE_STATES && count--;) {
        if (labels[next[count]] != PHASE_PENDING && labels[next[count]] != PHASE_CLOSING) continue;
        labels[index] = labels[next[count]];
        changed = true;
      }
    }
  }
  // What is left follows closing's switch, and rejoins uv_run at the test for a next handle.
  for (size_t index = 0; closing < run->count && index < run->count; index++)
    if (labels[index] == PHASE_STATES) labels[index] = PHASE_CLOSING;
  return closing;
}

static bool add_phase_site(struct libuv *libuv, enum site_kind kind, const struct instruction *instruction,
                           enum phase phase, unsigned *found) {
  struct site *site = add_site(libuv, kind, instruction);
  if (site) site->phase = phase;
  *found |= 1u << phase;
  return site != NULL;
}

static bool add_call(struct libuv *libuv, const struct code *run, size_t index, enum phase phase,
                     unsigned *found) {
  const struct instruction *call = &run->at[index];
  if (phase == PHASE_PENDING) {
    if (!add_phase_site(libuv, SITE_CALLBACK, call, phase, found)) return false;
  } else if (phase != PHASE_CLOSING) {
    bool given_loop =
        run->before[index].held[REGISTER_FIRST_ARGUMENT] == 0 && call->target && !call->through_slot;
    phase = given_loop ? phase_of_function(libuv, call->target) : PHASE_UNKNOWN;
    if (phase == PHASE_UNKNOWN) return true;
    if (!call->redirectable) return false;
    if (!add_phase_site(libuv, SITE_PHASE, call, phase, found)) return false;
  }
  if (libuv->call_count == LIBUV_MAX_CALLS) return false;
  libuv->calls[libuv->call_count].return_address = call->address + call->size;
  libuv->calls[libuv->call_count++].phase = phase;
  return true;
}

// The return instruction itself is left as it is, since that is where tools break.
static bool add_exit(struct libuv *libuv, const struct code *run, size_t index) {
  size_t first = index;
  while (run->at[index].address - run->at[first].address < JUMP_BYTES) {
    if (!first || run->before[first].is_jump_target || run->at[first - 1].kind != INSTRUCTION_RESTORE)
      return false;
    first--;
  }
  struct instruction restores = run->at[first];
  restores.size = (uint8_t)(run->at[index].address - restores.address);
  return restores.size <= sizeof libuv->sites[0].bytes && add_site(libuv, SITE_EPILOGUE, &restores) &&
         add_site(libuv, SITE_RETURN, &run->at[index]);
}

bool find_phase_sites(struct libuv *libuv, const struct code *run) {
  g_autofree enum phase *labels = g_new(enum phase, run->count);
  size_t closing = label_inlined_phases(run, libuv->shift, labels);
  unsigned found = 0;
  bool returns = false;
  for (size_t index = 0; index < run->count; index++) {
    const struct instruction *instruction = &run->at[index];
    if (instruction->control == CONTROL_CALL && !add_call(libuv, run, index, labels[index], &found))
      return false;
    if (instruction->control == CONTROL_RETURN && !(returns = add_exit(libuv, run, index))) return false;
    // For a libuv that was linked without its version.
    if (labels[index] == PHASE_UNKNOWN && instruction->stores && instruction->access_size == 8 &&
        instruction->displacement == UV_INTERNAL_ITERATIONS && instruction->kind == INSTRUCTION_ADD)
      libuv->counts_iterations = true;
  }
  // A jump is cheaper to probe than the move before it.
  while (closing < run->count && run->at[closing].control == CONTROL_NEXT) closing++;
  if (closing < run->count && !add_phase_site(libuv, SITE_CALLBACK, &run->at[closing], PHASE_CLOSING, &found))
    return false;
  return returns && found == (1u << PHASE_COUNT) - 1;
}
