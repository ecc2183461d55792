#include "collector/diagnose/frames.h"

#include <glib.h>

#include "collector/diagnose/hash.h"

enum { MAX_FRAMES = 20000 };

struct frame_table {
  const struct rulebook *rulebook;
  GHashTable *frames;  // by key
  GStringChunk *strings;
};

bool holds_any(const char *text, const char *parts) {
  size_t text_length = text ? strlen(text) : 0;
  for (size_t length; text && parts && *parts; parts += length + (parts[length] == '|')) {
    length = strcspn(parts, "|");
    if (memmem(text, text_length, parts, length)) return true;
  }
  return false;
}

struct frame_table *frame_table_new(const struct rulebook *rulebook) {
  g_assert(rulebook->rule_count <= RULEBOOK_MAX_RULES);
  struct frame_table *table = g_rc_box_new(struct frame_table);
  *table = (struct frame_table){rulebook, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                g_string_chunk_new(4096)};
  return table;
}

struct frame_table *frame_table_ref(struct frame_table *table) {
  return g_rc_box_acquire(table);
}

static void clear_table(void *data) {
  struct frame_table *table = data;
  g_hash_table_unref(table->frames);
  g_string_chunk_free(table->strings);
}

void frame_table_unref(struct frame_table *table) {
  if (table) g_rc_box_release_full(table, clear_table);
}

const struct rulebook *frame_table_rulebook(const struct frame_table *table) {
  return table->rulebook;
}

bool frame_table_is_full(const struct frame_table *table) {
  return g_hash_table_size(table->frames) >= MAX_FRAMES;
}

static const char *keep(struct frame_table *table, const char *text) {
  return text ? g_string_chunk_insert_const(table->strings, text) : NULL;
}

static uint64_t pair(int32_t high, int32_t low) {
  return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

static void study(struct frame_table *table, struct known_frame *known) {
  const struct rulebook *rulebook = table->rulebook;
  struct frame *frame = &known->frame;
  frame->function = keep(table, frame->function);
  frame->file = keep(table, frame->file);
  frame->package = keep(table, frame->package);
  for (size_t index = 0; index < rulebook->rule_count; index++)
    if (holds_any(frame->function, rulebook->rules[index].functions) ||
        holds_any(frame->file, rulebook->rules[index].files))
      known->matches |= UINT64_C(1) << index;
  known->marks = rulebook->mark ? rulebook->mark(frame) : 0;
  if (!frame->function || frame->function[0] == '(') return;
  g_autofree char *operation =
      rulebook->name_operation ? rulebook->name_operation(frame) : g_strdup(frame->function);
  known->operation = keep(table, operation);
}

const struct known_frame *frame_table_add(struct frame_table *table, const struct frame *frame) {
  uint64_t function = hash_add(hash_add_text(hash_add_text(0, frame->function), frame->file),
                               pair(frame->function_line, frame->function_column));
  uint64_t key = hash_add(hash_add(function, pair(frame->line, frame->column)),
                          pair((int32_t)frame->kind, frame->awaiting << 1 | frame->application));
  struct known_frame *known = g_hash_table_lookup(table->frames, GSIZE_TO_POINTER(key));
  if (known) return known;
  known = g_new(struct known_frame, 1);
  *known = (struct known_frame){.frame = *frame, .key = key, .function = function};
  study(table, known);
  g_hash_table_insert(table->frames, GSIZE_TO_POINTER(key), known);
  return known;
}
