#include "trace/each.h"
#include "trace/format/schema.h"
#include "viewer/export/export.h"
#include "viewer/text.h"

// A semicolon would begin another frame.
static void append_name(GString *line, char *safe) {
  g_string_append(line, g_strdelimit(safe, ";", ':'));
  g_free(safe);
}

static char *fold(struct trace *trace, const char *root, int64_t stack) {
  g_autoptr(GArray) frames = trace_stack(trace, stack);
  GString *line = g_string_new(NULL);
  append_name(line, text_safe(root));
  for (guint i = frames->len; i-- > 0;) {
    struct frame frame = g_array_index(frames, struct frame, i);
    frame.line = 0;  // so that a function's samples merge
    append_name(g_string_append_c(line, ';'), format_frame(&frame, false));
  }
  g_string_replace(line, "  ", " ", 0);
  return g_string_free(line, false);
}

static void print_root(struct trace *trace, const char *root, const GArray *episodes, FILE *stream) {
  g_autoptr(GArray) groups = trace_samples(trace, (const int64_t *)episodes->data, episodes->len);
  EACH (struct sample_group, group, groups) {
    g_autofree char *line = fold(trace, root, group->stack);
    fprintf(stream, "%s %" G_GINT64_FORMAT "\n", line, group->count);
  }
}

void export_folded(struct trace *trace, struct range range, FILE *stream) {
  trace_hold(trace);
  g_autoptr(GArray) episodes = trace_episodes(trace, 0, range, SIZE_MAX);
  g_autoptr(GHashTable) ids_by_root =
      g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
  g_autoptr(GPtrArray) roots = g_ptr_array_new();
  EACH (struct episode, episode, episodes) {
    void *root =
        (void *)(episode->kind <= EPISODE_FAULT ? episode->cause : episode_kind_names[episode->kind]);
    if (!g_hash_table_contains(ids_by_root, root)) {
      g_hash_table_insert(ids_by_root, root, g_array_new(false, false, sizeof(int64_t)));
      g_ptr_array_add(roots, root);
    }
    g_array_append_val(g_hash_table_lookup(ids_by_root, root), episode->id);
  }
  for (guint i = 0; i < roots->len; i++)
    print_root(trace, roots->pdata[i], g_hash_table_lookup(ids_by_root, roots->pdata[i]), stream);
  trace_release(trace);
}
