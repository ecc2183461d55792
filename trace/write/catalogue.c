// Frames and requests, each stored once. Memory holds only a 64-bit hash of each.
#include <string.h>

#include "trace/write/internal.h"

struct known {
  uint64_t hash;
  int64_t id, used_ns;
};

static struct catalogue catalogue_new(unsigned limit) {
  return (struct catalogue){g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL), limit, 0};
}

void catalogues_open(struct trace_writer *writer) {
  writer->frames = catalogue_new(MOST_FRAMES);
  writer->requests = catalogue_new(MOST_REQUESTS);
}

void catalogues_close(struct trace_writer *writer) {
  g_hash_table_unref(writer->frames.known);
  g_hash_table_unref(writer->requests.known);
}

// Folding the two halves of the product lets every bit of the value reach every bit of the hash.
uint64_t hash_mix(uint64_t hash, uint64_t value) {
  unsigned __int128 product = (unsigned __int128)((hash + 0x2545f4914f6cdd1d) ^ value) * 0x9e3779b97f4a7c15;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Eight bytes at a time, since every name of every sample comes through here.
static uint64_t mix_text(uint64_t hash, const char *text) {
  if (!text) return hash_mix(hash, UINT64_MAX);
  size_t length = strlen(text), done = 0;
  uint64_t word;
  for (; done + sizeof word <= length; done += sizeof word) {
    memcpy(&word, text + done, sizeof word);
    hash = hash_mix(hash, word);
  }
  for (word = length; done < length; done++) word = word << 8 | (uint8_t)text[done];
  return hash_mix(hash, word);
}

static uint64_t pair(int32_t high, int32_t low) {
  return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

uint64_t frame_hash(const struct frame *frame) {
  uint64_t hash = hash_mix(
      0, pair((int32_t)frame->kind, frame->application | frame->awaiting << 1 | frame->minified << 2));
  hash = hash_mix(hash, pair(frame->line, frame->column));
  hash = hash_mix(hash, pair(frame->function_line, frame->function_column));
  return mix_text(mix_text(mix_text(hash, frame->function), frame->file), frame->package);
}

// Sets *id, to 0 if the catalogue is full. True if it is new, and so has to be stored.
static bool enter(struct trace_writer *writer, struct catalogue *catalogue, uint64_t hash, int64_t *id) {
  struct known *known = g_hash_table_lookup(catalogue->known, &hash);
  bool added = !known && g_hash_table_size(catalogue->known) < catalogue->limit;
  if (added) {
    known = g_new(struct known, 1);
    *known = (struct known){.hash = hash, .id = ++catalogue->last_id};
    g_hash_table_add(catalogue->known, known);
  }
  if (known) known->used_ns = writer->latest_ns;
  *id = known ? known->id : 0;
  return added;
}

int64_t trace_write_frame(struct trace_writer *writer, const struct frame *frame) {
  int64_t id;
  if (enter(writer, &writer->frames, frame_hash(frame), &id))
    writer_change(writer, "INSERT INTO frames VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", sql_integer(id),
                  sql_text(frame_kind_names[frame->kind]), sql_integer(frame->application),
                  sql_text(frame->function), sql_text(frame->file), sql_reference(frame->line),
                  sql_reference(frame->column), sql_reference(frame->function_line),
                  sql_reference(frame->function_column), sql_text(frame->package),
                  sql_integer(frame->awaiting), sql_integer(frame->minified));
  return id;
}

int64_t trace_write_request(struct trace_writer *writer, const struct request *request) {
  int64_t id;
  if (enter(writer, &writer->requests, mix_text(mix_text(0, request->method), request->route), &id))
    writer_change(writer, "INSERT INTO requests VALUES(?, ?, ?)", sql_integer(id), sql_text(request->method),
                  sql_text(request->route));
  return id;
}

static void drop_unused(struct trace_writer *writer, struct catalogue *catalogue, int64_t time_ns,
                        const char *in_use, const char *drop) {
  g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
  g_auto(scoped_query) ids = database_query(&writer->database, in_use);
  while (query_next(&ids)) g_hash_table_add(used, GSIZE_TO_POINTER(query_integer(&ids, 0)));
  GHashTableIter all;
  g_hash_table_iter_init(&all, catalogue->known);
  for (struct known *known; g_hash_table_iter_next(&all, (void **)&known, NULL);) {
    if (known->used_ns >= time_ns || g_hash_table_contains(used, GSIZE_TO_POINTER(known->id))) continue;
    writer_change(writer, drop, sql_integer(known->id));
    g_hash_table_iter_remove(&all);
  }
}

void catalogues_drop_unused(struct trace_writer *writer, int64_t time_ns) {
  drop_unused(writer, &writer->frames, time_ns,
              "SELECT value FROM stacks, json_each(stacks.frames) UNION ALL SELECT culprit FROM episodes"
              " UNION ALL SELECT culprit FROM parts UNION ALL SELECT callback FROM handle_groups",
              "DELETE FROM frames WHERE id = ?");
  drop_unused(writer, &writer->requests, time_ns, "SELECT request FROM episodes",
              "DELETE FROM requests WHERE id = ?");
}
