// Frames and stacks, each stored once. Memory holds only a 64-bit hash of each.
#include "trace/write/internal.h"

// The collector may still hold an id that no episode refers to yet.
#define GRACE_NS (30 * NS_PER_S)
#define HASH_START UINT64_C(0xcbf29ce484222325)

struct known {
  uint64_t hash;
  int64_t id, used_ns;
};

void stacks_open(struct trace_writer *writer) {
  writer->frames = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
  writer->stacks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

// FNV-1a.
static uint64_t mix(uint64_t hash, int64_t value) {
  return (hash ^ (uint64_t)value) * UINT64_C(0x100000001b3);
}

static uint64_t mix_text(uint64_t hash, const char *text) {
  for (; text && *text; text++) hash = mix(hash, (unsigned char)*text);
  return mix(hash, 0);
}

static uint64_t mix_number(uint64_t hash, int64_t number) {
  for (int shift = 0; shift < 64; shift += 8) hash = mix(hash, number >> shift & 0xff);
  return hash;
}

// Sets *id, to 0 if the table is full. True if it is new, and so has to be stored.
static bool intern(struct trace_writer *writer, GHashTable *table, uint64_t hash, int64_t *id) {
  bool frames = table == writer->frames;
  struct known *known = g_hash_table_lookup(table, &hash);
  bool added = !known && g_hash_table_size(table) < (frames ? MOST_FRAMES : MOST_STACKS);
  if (added) {
    known = g_new(struct known, 1);
    *known = (struct known){.hash = hash, .id = frames ? ++writer->last_id.frame : ++writer->last_id.stack};
    g_hash_table_add(table, known);
  }
  if (known) known->used_ns = writer->latest_ns;
  *id = known ? known->id : 0;
  return added;
}

int64_t trace_write_frame(struct trace_writer *writer, const struct frame *frame) {
  uint64_t hash = mix(mix(HASH_START, frame->kind), frame->application);
  hash = mix_number(mix_number(hash, frame->line), frame->column);
  hash = mix_text(mix_text(hash, frame->function), frame->file);
  int64_t id;
  if (intern(writer, writer->frames, hash, &id))
    writer_change(writer, "INSERT INTO frames VALUES(?, ?, ?, ?, ?, ?, ?)", sql_integer(id),
                  sql_text(frame_kind_names[frame->kind]), sql_integer(frame->application),
                  sql_text(frame->function), sql_text(frame->file), sql_reference(frame->line),
                  sql_reference(frame->column));
  return id;
}

int64_t trace_write_stack(struct trace_writer *writer, const struct frame *frames, size_t count) {
  int64_t ids[DEEPEST_STACK], id;
  uint64_t hash = HASH_START;
  count = MIN(count, DEEPEST_STACK);
  if (count == 0) return 0;
  for (size_t i = 0; i < count; i++) hash = mix_number(hash, ids[i] = trace_write_frame(writer, &frames[i]));
  if (!intern(writer, writer->stacks, hash, &id)) return id;
  g_autoptr(GString) list = g_string_new(NULL);
  for (size_t i = 0; i < count; i++)
    g_string_append_printf(list, "%c%" G_GINT64_FORMAT, i ? ',' : '[', ids[i]);
  g_string_append_c(list, ']');
  writer_change(writer, "INSERT INTO stacks VALUES(?, ?)", sql_integer(id),
                (struct value){VALUE_TEXT, (int64_t)list->len, list->str});
  return id;
}

static void drop_unused(struct trace_writer *writer, GHashTable *table, const char *in_use,
                        const char *drop) {
  g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
  g_auto(scoped_query) ids = database_query(&writer->database, in_use);
  while (query_next(&ids)) g_hash_table_add(used, GSIZE_TO_POINTER(query_integer(&ids, 0)));
  GHashTableIter all;
  g_hash_table_iter_init(&all, table);
  for (struct known *known; g_hash_table_iter_next(&all, (void **)&known, NULL);) {
    if (known->used_ns > writer->latest_ns - GRACE_NS ||
        g_hash_table_contains(used, GSIZE_TO_POINTER(known->id)))
      continue;
    writer_change(writer, drop, sql_integer(known->id));
    g_hash_table_iter_remove(&all);
  }
}

void stacks_drop_unused(struct trace_writer *writer) {
  drop_unused(writer, writer->stacks, "SELECT stack FROM samples UNION ALL SELECT stack FROM episodes",
              "DELETE FROM stacks WHERE id = ?");
  drop_unused(writer, writer->frames,
              "SELECT value FROM stacks, json_each(stacks.frames) UNION ALL SELECT culprit FROM episodes",
              "DELETE FROM frames WHERE id = ?");
}
