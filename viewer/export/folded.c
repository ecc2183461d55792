#include <inttypes.h>

#include "trace/each.h"
#include "trace/format/schema.h"
#include "viewer/export/export.h"
#include "viewer/text.h"
#include "viewer/wording.h"

struct folder {
  struct trace *trace;
  GHashTable *names;    // by frame id
  GHashTable *weights;  // of int64_t, by line
};

// A semicolon would begin another frame.
static const char *name_frame(struct folder *folder, int64_t id) {
  char *name = g_hash_table_lookup(folder->names, GSIZE_TO_POINTER(id));
  if (name) return name;
  const struct frame *found = trace_frame(folder->trace, id);
  struct frame frame = found ? *found : (struct frame){0};
  // So that a function's samples merge, but not those of two that have no name.
  g_autofree char *function = wording_function(&frame);
  frame.line = g_str_equal(function, "(anonymous)") ? frame.function_line : 0;
  frame.column = frame.function_column;
  g_autofree char *source = wording_source(&frame, false);
  name = g_strdelimit(g_strjoin(" ", function, *source ? source : NULL, NULL), ";", ':');
  g_hash_table_insert(folder->names, GSIZE_TO_POINTER(id), name);
  return name;
}

static void add(struct folder *folder, const char *root, int64_t stack, int64_t weight) {
  int64_t frames[DEEPEST_STACK];
  g_autofree char *safe = text_safe(root);
  g_autoptr(GString) line = g_string_new(g_strdelimit(safe, ";", ':'));
  for (size_t index = trace_stack_frames(folder->trace, stack, frames); index--;)
    g_string_append(g_string_append_c(line, ';'), name_frame(folder, frames[index]));
  int64_t *sum = g_hash_table_lookup(folder->weights, line->str);
  if (!sum) g_hash_table_insert(folder->weights, g_strdup(line->str), sum = g_new0(int64_t, 1));
  if (__builtin_add_overflow(*sum, weight, sum)) *sum = INT64_MAX;
}

static void add_profile(struct folder *folder, const struct export *export) {
  g_autoptr(GArray) entries =
      trace_profile(export->trace, (struct profile_filter){.loop = export->loop}, export->range);
  EACH (struct profile_entry, entry, entries)
    add(folder, cause_name(entry->cause), entry->stack, entry->weight_ns / NS_PER_US);
}

static void add_episodes(struct folder *folder, const struct export *export) {
  g_autoptr(GArray) episodes = trace_episodes(export->trace, export->loop, export->range, SIZE_MAX);
  EACH (struct episode, episode, episodes) {
    g_autoptr(GArray) groups = trace_samples(export->trace, &episode->id, 1);
    EACH (struct sample_group, group, groups)
      add(folder, episode->kind <= EPISODE_FAULT ? episode->cause : episode_kind_names[episode->kind],
          group->stack, group->count);
  }
}

void export_folded(const struct export *export) {
  g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                        weights = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  struct folder folder = {export->trace, names, weights};
  add_profile(&folder, export);
  if (!g_hash_table_size(weights)) add_episodes(&folder, export);
  g_autoptr(GList) lines = g_list_sort(g_hash_table_get_keys(weights), (GCompareFunc)strcmp);
  for (const GList *line = lines; line; line = line->next)
    fprintf(export->stream, "%s %" PRId64 "\n", (const char *)line->data,
            *(const int64_t *)g_hash_table_lookup(weights, line->data));
}
