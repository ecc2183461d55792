#include "collector/libuv/code_flow.h"

enum { MAX_FUNCTION_SIZE = 16384, MAX_HELD_OFFSET = 4096 };

// The global that an instruction reaches from an anchor, or 0.
static uint64_t anchored_address(const struct code *code, size_t index) {
  const struct instruction *instruction = &code->at[index];
  int from = instruction->base != REGISTER_NONE ? instruction->base : instruction->source;
  const struct code_state *state = &code->before[index];
  uint64_t anchor =
      from != REGISTER_NONE && !(state->fetched & REGISTER_BIT(from)) ? state->anchors[from] : 0;
  return anchor ? anchor + (uint64_t)instruction->displacement : 0;
}

// The global whose word is in an instruction's source, or 0.
static uint64_t slot_of(const struct code *code, size_t index) {
  int source = code->at[index].source;
  return source != REGISTER_NONE && code->before[index].fetched & REGISTER_BIT(source)
             ? code->before[index].anchors[source]
             : 0;
}

static struct code_state step(const struct code *code, size_t index) {
  const struct instruction *instruction = &code->at[index];
  struct code_state after = code->before[index];
  for (int reg = 0; reg < REGISTER_COUNT; reg++) {
    if (!(instruction->written & REGISTER_BIT(reg))) continue;
    after.held[reg] = CODE_UNKNOWN;
    after.anchors[reg] = 0;
  }
  after.fetched &= ~instruction->written;
  if (instruction->destination == REGISTER_NONE) return after;
  after.anchors[instruction->destination] =
      instruction->anchor ? instruction->anchor : anchored_address(code, index);
  if (instruction->fetches) after.fetched |= REGISTER_BIT(instruction->destination);
  uint64_t slot = instruction->access_size || instruction->displacement ? 0 : slot_of(code, index);
  if (slot) {
    after.anchors[instruction->destination] = slot;
    after.fetched |= REGISTER_BIT(instruction->destination);
  }
  int32_t held =
      instruction->source == REGISTER_NONE ? CODE_UNKNOWN : code->before[index].held[instruction->source];
  int64_t offset = held + instruction->displacement;
  if (held != CODE_UNKNOWN && ABS(offset) < MAX_HELD_OFFSET)
    after.held[instruction->destination] = (int32_t)offset;
  return after;
}

// Where paths meet, a register holds something only if it does on all of them. True if that is news.
static bool merge(struct code_state *state, const struct code_state *other) {
  bool changed = !state->reached;
  for (int reg = 0; reg < REGISTER_COUNT; reg++) {
    int32_t held = !state->reached || state->held[reg] == other->held[reg] ? other->held[reg] : CODE_UNKNOWN;
    bool agree = state->anchors[reg] == other->anchors[reg] &&
                 !((state->fetched ^ other->fetched) & REGISTER_BIT(reg));
    uint64_t anchor = !state->reached || agree ? other->anchors[reg] : 0;
    changed |= held != state->held[reg] || anchor != state->anchors[reg];
    state->held[reg] = held;
    state->anchors[reg] = anchor;
  }
  state->fetched = other->fetched;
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
}

// Gives each instruction the global or the callee that it reaches through a register. The GOT of a file
// already has the addresses of its own hidden functions.
static void resolve(struct code *code, struct image *image) {
  for (size_t index = 0; index < code->count; index++) {
    struct instruction *instruction = &code->at[index];
    uint64_t global = anchored_address(code, index), slot = slot_of(code, index);
    if (global && instruction->control == CONTROL_NEXT) instruction->constant = global;
    if (!slot || instruction->control == CONTROL_NEXT) continue;
    uint64_t callee = code_word(image, slot);
    instruction->through_slot = !callee;
    instruction->target = callee ? callee : slot;
  }
}

uint64_t code_word(struct image *image, uint64_t address) {
  uint64_t word = 0;
  size_t available;
  const uint8_t *bytes = image_bytes(image, address, &available);
  if (bytes && available >= sizeof word) memcpy(&word, bytes, sizeof word);
  return word;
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
  resolve(code, image);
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
  const struct instruction *call = &code->at[index];
  register_set constants = 0;
  while (call->control == CONTROL_CALL && index--) {
    const struct instruction *each = &code->at[index];
    if (each->destination != REGISTER_NONE && each->destination == call->source) continue;
    if (each->access_size || !(each->constant || each->anchor || anchored_address(code, index))) break;
    constants |= each->written;
  }
  return __builtin_popcountll(constants) >= ARGUMENTS;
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
