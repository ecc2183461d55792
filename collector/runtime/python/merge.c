#include "collector/runtime/python/merge.h"

// The machine frame that holds an address, searching inwards from `from`. One that stands for frames left out
// has no address, and its neighbour takes in theirs.
static size_t frame_holding(const struct machine_stack *machine, size_t from, uint64_t address) {
  for (size_t i = MIN(from + 1, machine->count); i-- > 0;)
    if (machine->frames[i].sp && machine->frames[i].sp <= address)
      return i + 1 == machine->count ? machine->count : i;
  return PYTHON_UNPLACED;
}

static bool snapshot_agrees(struct walk *walk, struct python_anchor anchor) {
  uint64_t word;
  return memory_stack_word(walk->memory, anchor.address, &word) && word == anchor.word;
}

// Places frames from the outermost in, and returns how many are left.
static size_t place_agreed(struct walk *walk, const GArray *frames, size_t *places) {
  size_t place = walk->machine->count;
  for (size_t i = frames->len; i-- > 0;) {
    struct python_anchor anchor = g_array_index(frames, struct python_frame, i).anchor;
    if (anchor.address) place = frame_holding(walk->machine, place, anchor.address);
    if (anchor.address && (place == PYTHON_UNPLACED || !snapshot_agrees(walk, anchor))) return i + 1;
    places[i] = place;
  }
  return 0;
}

struct python_merge python_merge(struct walk *walk, const GArray *frames, uint64_t evaluator_start,
                                 uint64_t evaluator_size, GArray *places) {
  const struct machine_stack *machine = walk->machine;
  size_t *place = (size_t *)g_array_set_size(places, frames->len)->data;
  size_t left = place_agreed(walk, frames, place), agreed = left < frames->len ? place[left] : machine->count;
  // Just outside the outermost call of the evaluator for which no frame is left, or 0.
  size_t past_stray = agreed;
  while (past_stray &&
         machine_frame_instruction(&machine->frames[past_stray - 1]) - evaluator_start >= evaluator_size)
    past_stray--;
  if (!past_stray)
    return (struct python_merge){.first_python = left,
                                 .evaluator = agreed < machine->count ? agreed : PYTHON_UNPLACED};
  for (size_t i = 0; i < left; i++) place[i] = past_stray;
  return (struct python_merge){
      .first_machine = past_stray, .evaluator = PYTHON_UNPLACED, .has_returned = left == 0};
}
