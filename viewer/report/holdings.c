// What processes held: their vitals, and their loops' handles.
#include "viewer/report/sentences.h"
#include "viewer/text.h"

enum { MOST_PROCESSES = 6 };

static const struct level {
  enum vital vital, limit;  // VITAL_COUNT for no limit
  const char *name;
  struct figure (*format)(int64_t value);
  bool always;  // said even when it is zero
} levels[] = {
    {VITAL_RESIDENT_BYTES, VITAL_MEMORY_LIMIT_BYTES, "memory", format_size, true},
    {VITAL_HEAP_BYTES, VITAL_HEAP_LIMIT_BYTES, "heap", format_size, true},
    {VITAL_DESCRIPTORS, VITAL_DESCRIPTOR_LIMIT, "descriptors", format_count, true},
    {VITAL_CONNECTIONS, VITAL_COUNT, "connections", format_count, false},
    {VITAL_UNSENT_BYTES, VITAL_COUNT, "unsent", format_size, false},
    {VITAL_TIMERS, VITAL_COUNT, "timers", format_count, false},
};

// By a fifth, and for a count by more than a few.
static bool is_well_above(int64_t value, int64_t other) {
  return (double)value > 1.2 * (double)other + 3;
}

static void append_level(GString *text, const struct level *level, const struct vital_extremes *all) {
  const struct vital_extremes *own = &all[level->vital];
  if (own->most < 0 || (own->most == 0 && !level->always)) return;
  g_string_append_printf(text, "%s%s ", text->len ? "; " : "", level->name);
  if (is_well_above(own->last, own->first) || is_well_above(own->first, own->last))
    g_string_append_printf(text, "%s from %s to ", own->last > own->first ? "rose" : "fell",
                           level->format(own->first).text);
  g_string_append(text, level->format(own->last).text);
  if (is_well_above(own->most, MAX(own->first, own->last)))
    g_string_append_printf(text, ", peak %s", level->format(own->most).text);
  if (level->limit != VITAL_COUNT && all[level->limit].last > 0)
    g_string_append_printf(text, ", limit %s", level->format(all[level->limit].last).text);
}

static void append_total(GString *text, const char *name, const struct vital_extremes *total,
                         struct figure (*format)(int64_t value), const char *note) {
  if (total->first < 0 || total->last <= total->first) return;
  g_string_append_printf(text, "%s%s %s%s", text->len ? "; " : "", name,
                         format(total->last - total->first).text, note);
}

struct process_vitals {
  const struct process *process;
  bool has_finding;
  struct vital_extremes extremes[VITAL_COUNT];
};

static char *describe_vitals(const struct process_vitals *vitals) {
  g_autofree char *process = wording_process(vitals->process);
  g_autoptr(GString) text = g_string_new(NULL);
  for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) append_level(text, &levels[i], vitals->extremes);
  append_total(text, "garbage collection", &vitals->extremes[VITAL_GC_NS], format_duration, " (estimated)");
  append_total(text, "major faults", &vitals->extremes[VITAL_MAJOR_FAULTS], format_count, "");
  append_total(text, "its cgroup throttled for", &vitals->extremes[VITAL_THROTTLED_NS], format_duration, "");
  return g_strdup_printf("%s: %s.", process, text->len ? text->str : "nothing could be read");
}

static int compare_vitals(const void *left, const void *right) {
  const struct process_vitals *a = left, *b = right;
  int64_t a_bytes = a->extremes[VITAL_RESIDENT_BYTES].most, b_bytes = b->extremes[VITAL_RESIDENT_BYTES].most;
  return a->has_finding != b->has_finding ? b->has_finding - a->has_finding
                                          : (a_bytes < b_bytes) - (a_bytes > b_bytes);
}

GStrv report_vitals(const struct overview *overview) {
  g_autoptr(GHashTable) troubled = g_hash_table_new(g_int64_hash, g_int64_equal);
  EACH (struct episode, episode, overview->episodes)
    if (episode->kind <= EPISODE_FAULT) g_hash_table_add(troubled, &episode->process);
  size_t count;
  const struct process *processes = trace_processes(overview->trace, &count);
  g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct process_vitals));
  for (size_t i = 0; i < count; i++) {
    struct process_vitals vitals = {.process = &processes[i],
                                    .has_finding = g_hash_table_contains(troubled, &processes[i].id)};
    if (trace_vital_extremes(overview->trace, processes[i].id, overview->range, vitals.extremes))
      g_array_append_val(all, vitals);
  }
  g_array_sort(all, compare_vitals);
  GStrv lines = g_new0(char *, MOST_PROCESSES + 2);
  for (guint i = 0; i < MIN(all->len, MOST_PROCESSES); i++)
    lines[i] = describe_vitals(&g_array_index(all, struct process_vitals, i));
  if (all->len > MOST_PROCESSES)
    lines[MOST_PROCESSES] = g_strdup_printf("'report --json' has those of %s more.",
                                            format_count(all->len - MOST_PROCESSES).text);
  return lines;
}

// Those that show trouble first, so that a limit never hides them.
static int compare_handles(const void *left, const void *right) {
  const struct handle *a = left, *b = right;
  bool a_troubled = a->waiting > 0 || a->unsent_bytes > 0, b_troubled = b->waiting > 0 || b->unsent_bytes > 0;
  return a_troubled != b_troubled ? b_troubled - a_troubled : (a->count < b->count) - (a->count > b->count);
}

GStrv report_handles(const struct overview *overview, int64_t loop, guint limit) {
  int64_t time_ns;
  g_autoptr(GArray) handles = trace_handles(overview->trace, loop, &time_ns);
  guint count = time_ns >= overview->range.to_ns ? 0 : handles->len, shown = MIN(count, limit);
  if (count > limit) g_array_sort(handles, compare_handles);
  GStrv lines = g_new0(char *, shown + 2);
  for (guint i = 0; i < shown; i++)
    lines[i] = wording_handle(overview->trace, &g_array_index(handles, struct handle, i), false);
  if (count > shown)
    lines[shown] = g_strdup_printf("and %s more, which --json lists", format_count(count - shown).text);
  return lines;
}

char *report_handles_title(const struct overview *overview, const struct loop *loop) {
  int64_t time_ns;
  g_array_unref(trace_handles(overview->trace, loop->id, &time_ns));
  g_autofree char *place = wording_loop(overview->trace, loop->process, loop->id);
  GString *text = g_string_new(NULL);
  g_string_printf(text, "What %s held when last seen, at ", place);
  report_append_moment(text, overview->recording, time_ns);
  return text_finish(text);
}
