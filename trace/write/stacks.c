// Stacks, as calls in a tree (format/calls.h).
//
// The tree is written in generations, and a stack shares calls only with others of its own generation. That
// bounds memory, which remembers only the newest, and lets the flight recorder drop the oldest whole.
#include "trace/format/calls.h"
#include "trace/write/internal.h"

// A call takes about three bytes, so a generation takes a twentieth of max_bytes at most.
enum { MOST_CALLS = 400000, BYTES_FOR_A_CALL = 64, CACHED_BLOCKS = 128 };

struct generation {
  int64_t first_call, start_ns;
};

struct stack_writer {
  GArray *generations;  // those that are stored, oldest first
  GHashTable *calls;    // the newest's, by a hash of the frames from there outwards
  int64_t last_call, last_stored_call;
  int64_t block[CALLS_IN_BLOCK][CALL_COLUMNS];  // the one that last_call is in
  struct call_cache *stored;
};

static struct generation *generation_at(const struct stack_writer *stacks, guint index) {
  return &g_array_index(stacks->generations, struct generation, index);
}

static struct generation *newest(const struct stack_writer *stacks) {
  return generation_at(stacks, stacks->generations->len - 1);
}

static void begin_generation(struct trace_writer *writer) {
  struct stack_writer *stacks = writer->stacks;
  struct generation generation = {stacks->last_call + 1, writer->latest_ns};
  // Without retention none is ever dropped, so only the newest need be remembered.
  if (!writer->keep_ns && !writer->max_bytes) g_array_set_size(stacks->generations, 0);
  g_array_append_val(stacks->generations, generation);
  g_hash_table_remove_all(stacks->calls);
}

void stacks_open(struct trace_writer *writer) {
  writer->stacks = g_new0(struct stack_writer, 1);
  writer->stacks->generations = g_array_new(false, false, sizeof(struct generation));
  writer->stacks->calls = g_hash_table_new(NULL, NULL);
  writer->stacks->stored = call_cache_new(&writer->database, CACHED_BLOCKS);
  begin_generation(writer);
}

void stacks_close(struct trace_writer *writer) {
  g_array_unref(writer->stacks->generations);
  g_hash_table_unref(writer->stacks->calls);
  call_cache_free(writer->stacks->stored);
  g_free(writer->stacks);
}

void stacks_flush(struct trace_writer *writer) {
  struct stack_writer *stacks = writer->stacks;
  if (stacks->last_stored_call == stacks->last_call) return;
  stacks->last_stored_call = stacks->last_call;
  size_t count = (size_t)((stacks->last_call - 1) % CALLS_IN_BLOCK) + 1;
  writer->scratch->hasty = count < CALLS_IN_BLOCK;  // it will soon be replaced
  block_pack(writer->scratch, &call_layout, &stacks->block[0][0], count, writer->bytes);
  writer_change(writer, "REPLACE INTO calls VALUES(?, ?)", sql_integer(call_block(stacks->last_call)),
                sql_blob(writer->bytes));
}

static int64_t add_call(struct trace_writer *writer, int64_t caller, int64_t frame, uint64_t hash) {
  struct stack_writer *stacks = writer->stacks;
  int64_t *row = stacks->block[stacks->last_call % CALLS_IN_BLOCK], call = ++stacks->last_call;
  row[CALL_BACK] = caller ? call - caller : 0;
  row[CALL_FRAME] = frame;
  g_hash_table_insert(stacks->calls, GSIZE_TO_POINTER(hash), GSIZE_TO_POINTER(call));
  if (call % CALLS_IN_BLOCK == 0) stacks_flush(writer);
  return call;
}

static bool is_young(const struct trace_writer *writer) {
  return writer->latest_ns - newest(writer->stacks)->start_ns < GRACE_NS;
}

static bool is_full(const struct trace_writer *writer) {
  int64_t most = writer->max_bytes ? MIN(writer->max_bytes / BYTES_FOR_A_CALL, MOST_CALLS) : MOST_CALLS;
  return g_hash_table_size(writer->stacks->calls) >= most;
}

// A stack that was seen before costs its hash and one lookup.
int64_t trace_write_stack(struct trace_writer *writer, const struct frame *frames, size_t count) {
  if (is_full(writer) && !is_young(writer)) begin_generation(writer);
  uint64_t hashes[DEEPEST_STACK], hash = 0;
  count = MIN(count, DEEPEST_STACK);
  for (size_t i = count; i-- > 0;) hashes[i] = hash = hash_mix(hash, frame_hash(&frames[i]));
  int64_t call = 0;
  size_t unknown = 0;
  while (unknown < count && !(call = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(
                                  writer->stacks->calls, GSIZE_TO_POINTER(hashes[unknown])))))
    unknown++;
  if (unknown > 0 && is_full(writer)) return 0;
  while (unknown-- > 0)
    call = add_call(writer, call, trace_write_frame(writer, &frames[unknown]), hashes[unknown]);
  return call;
}

void stacks_keep(struct trace_writer *writer, int64_t stack) {
  if (stack == 0 ||
      database_measure(&writer->database, "SELECT 1 FROM stacks WHERE id = ?", sql_integer(stack)) > 0)
    return;
  if (stack > writer->stacks->last_stored_call) stacks_flush(writer);
  int64_t frames[DEEPEST_STACK];
  size_t count = call_cache_stack(writer->stacks->stored, stack, frames);
  if (count == 0) return;
  g_autoptr(GString) list = g_string_new(NULL);
  for (size_t i = 0; i < count; i++)
    g_string_append_printf(list, "%c%" G_GINT64_FORMAT, i ? ',' : '[', frames[i]);
  g_string_append_c(list, ']');
  writer_change(writer, "INSERT INTO stacks VALUES(?, ?)", sql_integer(stack),
                (struct value){VALUE_TEXT, (int64_t)list->len, list->str});
}

// No sample that is kept can have a stack of a generation that ended GRACE_NS before the oldest of them.
static bool drop_generations(struct trace_writer *writer) {
  struct stack_writer *stacks = writer->stacks;
  if (newest(stacks)->start_ns < writer->reach_ns && !is_young(writer)) begin_generation(writer);
  guint old = 0;
  while (old + 1 < stacks->generations->len &&
         generation_at(stacks, old + 1)->start_ns + GRACE_NS < writer->reach_ns)
    old++;
  if (old == 0) return false;
  g_array_remove_range(stacks->generations, 0, old);
  writer_change(writer, "DELETE FROM calls WHERE block < ?",
                sql_integer(call_block(generation_at(stacks, 0)->first_call)));
  return true;
}

void stacks_drop_unused(struct trace_writer *writer, bool episodes_dropped) {
  if (!drop_generations(writer) && !episodes_dropped) return;
  writer_change(writer,
                "DELETE FROM stacks WHERE id NOT IN"
                " (SELECT stack FROM samples UNION SELECT stack FROM episodes WHERE stack NOTNULL)");
  catalogues_drop_unused(writer,
                         MIN(generation_at(writer->stacks, 0)->start_ns, writer->reach_ns - GRACE_NS));
}
