#include "collector/libuv/code_flow.h"

enum { MAX_FUNCTION_SIZE = 16384, MAX_HELD_OFFSET = 4096 };

// The global that an instruction reaches from an anchor, or 0.
static uint64_t anchored_address(const struct code *code, size_t index) {
  const struct instruction *instruction = &code->at[index];
  int from = instruction->base != REGISTER_NONE ? instruction->base : instruction->source;
  uint64_t anchor = from != REGISTER_NONE ? code->before[index].anchors[from] : 0;
  return anchor ? anchor + (uint64_t)instruction->displacement : 0;
}

static struct code_state step(const struct code *code, size_t index) {
  const struct instruction *instruction = &code->at[index];
  struct code_state after = code->before[index];
  for (int reg = 0; reg < REGISTER_COUNT; reg++) {
    if (!(instruction->written & REGISTER_BIT(reg))) continue;
    after.held[reg] = CODE_UNKNOWN;
    after.anchors[reg] = 0;
  }
  if (instruction->destination == REGISTER_NONE) return after;
  after.anchors[instruction->destination] = instruction->anchor ? instruction->anchor : anchored_address(code, index);
  int32_t held = instruction->source == REGISTER_NONE ? CODE_UNKNOWN : code->before[index].held[instruction->source];
  int64_t offset = held + instruction->displacement;
  if (held != CODE_UNKNOWN && ABS(offset) < MAX_HELD_OFFSET) after.held[instruction->destination] = (int32_t)offset;
  return after;
}

// Where paths meet, a register holds something only if it does on all of them. True if that is news.
static bool merge(struct code_state *state, const struct code_state *other) {
  bool changed = !state->reached;
  for (int reg = 0; reg < REGISTER_COUNT; reg++) {
    int32_t held = !state->reached || state->held[reg] == other->held[reg] ? other->held[reg] : CODE_UNKNOWN;
    uint64_t anchor = !state->reached || state->anchors[reg] == other->anchors[reg] ? other->anchors[reg] : 0;
    changed |= held != state->held[reg] || anchor != state->anchors[reg];
    state->held[reg] = held;
    state->anchors[reg] = anchor;
  }
  state->reached = true;
  return changed;
}

static void follow_argument(struct code *code, int argument) {
  for (size_t index = 0; index < code->count; index++) {
    for (int reg = 0; reg < REGISTER_COUNT; reg++) code->before[index].held[reg] = CODE_UNKNOWN;
    size_t target = code_index(code, code->at[index].target);
    if (target < code->count) code->before[target].is_jump_target = true;
  }
  code->before[0].held[argument] = 0;
  code->before[0].reached = true;
  g_autoptr(GArray) work = g_array_new(FALSE, FALSE, sizeof(size_t));
  g_array_append_vals(work, &(size_t){0}, 1);
  while (work->len) {
    size_t index = g_array_index(work, size_t, work->len - 1), next[2];
    g_array_set_size(work, work->len - 1);
    struct code_state after = step(code, index);
    for (size_t count = code_successors(code, index, next); count--;)
      if (merge(&code->before[next[count]], &after)) g_array_append_val(work, next[count]);
  }
  for (size_t index = 0; index < code->count; index++)
    if (anchored_address(code, index)) code->at[index].constant = anchored_address(code, index);
}

struct code *code_read(struct image *image, uint64_t address, int argument) {
  uint64_t start, end;
  size_t available;
  if (!image_function_at(image, address, &start, &end) || start != address) return NULL;
  const uint8_t *bytes = image_bytes(image, address, &available);
  if (!bytes || end - start > MIN(available, MAX_FUNCTION_SIZE)) return NULL;
  size_t count;
  struct instruction *instructions = arch_decode(bytes, end - start, start, &count);
  if (!instructions) return NULL;
  struct code *code = g_new(struct code, 1);
  *code = (struct code){start, end, count, instructions, g_new0(struct code_state, count)};
  follow_argument(code, argument);
  return code;
}

void code_free(struct code *code) {
  if (!code) return;
  g_free(code->at);
  g_free(code->before);
  g_free(code);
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
  if (code->at[index].control != CONTROL_CALL || index < ARGUMENTS) return false;
  for (size_t before = index - ARGUMENTS; before < index; before++) {
    const struct instruction *instruction = &code->at[before];
    if (instruction->access_size || !(instruction->constant || instruction->anchor || anchored_address(code, before)))
      return false;
  }
  return true;
}

size_t code_successors(const struct code *code, size_t index, size_t next[2]) {
  const struct instruction *instruction = &code->at[index];
  size_t count = 0;
  if (instruction->control == CONTROL_JUMP || instruction->control == CONTROL_BRANCH) {
    next[0] = code_index(code, instruction->target);
    count += next[0] < code->count;
  }
  bool stops = instruction->control == CONTROL_JUMP || instruction->control == CONTROL_RETURN ||
               is_assertion(code, index);
  if (!stops && index + 1 < code->count) next[count++] = index + 1;
  return count;
}

int64_t code_field(const struct code *code, size_t index) {
  const struct instruction *instruction = &code->at[index];
  if (instruction->base == REGISTER_NONE) return CODE_UNKNOWN;
  int32_t base = code->before[index].held[instruction->base];
  return base == CODE_UNKNOWN ? CODE_UNKNOWN : base + instruction->displacement;
}

bool code_has_computed_call(const struct code *code) {
  return code_next_computed_call(code, 0) < code->count;
}

size_t code_next_computed_call(const struct code *code, size_t index) {
  while (index < code->count && (code->at[index].control != CONTROL_CALL || code->at[index].target)) index++;
  return index;
}
