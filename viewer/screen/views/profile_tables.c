#include "viewer/screen/views/profile_tables.h"

#include "trace/each.h"
#include "viewer/screen/describe.h"
#include "viewer/text.h"

enum { MOST_FUNCTIONS = 2000, NO_FUNCTION = -1 };

static const struct table_column *const columns[GROUPINGS] = {
    [BY_FUNCTION] = (const struct table_column[]){{"SHARE", true, 0},
                                                  {"TIME", true, 0},
                                                  {"TOTAL", true, 70},
                                                  {"SELF", true, 100},
                                                  {"FUNCTION", false, 0},
                                                  {"PLACE", false, 50},
                                                  {"MOSTLY IN", false, 76},
                                                  {0}},
    [BY_REQUEST] =
        (const struct table_column[]){{"SHARE", true, 0}, {"TIME", true, 0}, {"REQUEST", false, 0}, {0}},
    [BY_PACKAGE] =
        (const struct table_column[]){{"SHARE", true, 0}, {"TIME", true, 0}, {"PACKAGE", false, 0}, {0}},
    [BY_PHASE] =
        (const struct table_column[]){{"SHARE", true, 0}, {"TIME", true, 0}, {"PHASE", false, 0}, {0}},
};

struct profile_tables profile_tables_new(void) {
  struct profile_tables tables = {.functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  .names = g_string_chunk_new(4096)};
  for (int grouping = 0; grouping < GROUPINGS; grouping++)
    tables.tables[grouping] = table_new(columns[grouping], 0);
  return tables;
}

void profile_tables_clear(struct profile_tables *tables) {
  for (int grouping = 0; grouping < GROUPINGS; grouping++) table_free(tables->tables[grouping]);
  g_hash_table_unref(tables->functions);
  g_string_chunk_free(tables->names);
}

static void begin_row(struct table *table, int64_t id, int style, int64_t time_ns,
                      const struct profile *profile) {
  table_add_row(table, id, style);
  table_add_number(table, (double)time_ns,
                   time_ns ? format_percent((double)time_ns / (double)profile->total_ns).text : "");
  describe_duration_cell(table, time_ns ? time_ns : UNMEASURED);
}

static const char *keep(struct profile_tables *tables, const char *name) {
  return name ? g_string_chunk_insert_const(tables->names, name) : NULL;
}

// A function keeps its id from one filling to the next, so that the selection stays on it.
static int64_t function_id(struct profile_tables *tables, const struct frame *frame) {
  struct frame kept = {frame->kind,
                       frame->application,
                       keep(tables, frame->function),
                       keep(tables, frame->file),
                       .function_line = frame->function_line,
                       .function_column = frame->function_column,
                       .package = keep(tables, frame->package)};
  uint64_t id = (uintptr_t)kept.function * 1000003 + (uintptr_t)kept.file;
  id =
      ((id * 1000003 + (uint32_t)kept.function_line) * 1000003 + (uint32_t)kept.function_column) % INT64_MAX +
      1;
  if (!g_hash_table_contains(tables->functions, GSIZE_TO_POINTER(id)))
    g_hash_table_insert(tables->functions, GSIZE_TO_POINTER(id), g_memdup2(&kept, sizeof kept));
  return (int64_t)id;
}

static void add_function(struct profile_tables *tables, const struct function_time *time,
                         const struct profile *profile) {
  struct table *table = tables->tables[BY_FUNCTION];
  const struct frame *frame = time->frame;
  begin_row(table, function_id(tables, frame), frame->application ? COLOUR_PLAIN : COLOUR_FAINT,
            time->culprit_ns, profile);
  describe_duration_cell(table, time->total_ns);
  describe_duration_cell(table, time->self_ns ? time->self_ns : UNMEASURED);
  g_autofree char *function = wording_function(frame), *source = wording_source(frame, true);
  g_autofree char *callee =
      time->callee && time->callee_ns > time->culprit_ns / 2 ? wording_function(time->callee) : NULL;
  table_add_text(table, function);
  table_add_text(table, frame->package ? frame->package : source);
  table_add_text(table, callee);
}

static void fill_functions(struct profile_tables *tables, const struct profile *profile) {
  for (guint i = 0; i < MIN(profile->functions->len, MOST_FUNCTIONS); i++)
    add_function(tables, &g_array_index(profile->functions, struct function_time, i), profile);
  if (!profile->blameless_ns) return;
  struct table *table = tables->tables[BY_FUNCTION];
  begin_row(table, NO_FUNCTION, COLOUR_FAINT, profile->blameless_ns, profile);
  describe_duration_cell(table, UNMEASURED);
  describe_duration_cell(table, UNMEASURED);
  table_add_text(table, "(no culprit)");
  table_add_text(table, NULL);
  table_add_text(table, NULL);
}

static void fill_phases(struct table *table, const struct profile *profile, const GArray *entries,
                        const struct process *process) {
  uint64_t time_ns[PHASE_STATES] = {0};
  EACH (struct profile_entry, entry, entries) time_ns[entry->phase] += (uint64_t)entry->weight_ns;
  for (enum phase phase = 0; phase < PHASE_STATES; phase++) {
    if (!time_ns[phase]) continue;
    begin_row(table, phase + 1, COLOUR_PHASE(phase), (int64_t)time_ns[phase], profile);
    table_add_text(table, wording_phase(process, phase));
  }
}

void profile_tables_fill(struct profile_tables *tables, const struct profile *profile, const GArray *entries,
                         const struct process *process) {
  for (int grouping = 0; grouping < GROUPINGS; grouping++) table_clear(tables->tables[grouping]);
  fill_functions(tables, profile);
  EACH (struct request_time, time, profile->requests) {
    g_autofree char *name = wording_request(time->request);
    begin_row(tables->tables[BY_REQUEST], time->id, name ? COLOUR_PLAIN : COLOUR_FAINT, time->time_ns,
              profile);
    table_add_text(tables->tables[BY_REQUEST], name ? name : "(no request)");
  }
  EACH (struct package_time, time, profile->packages) {
    begin_row(tables->tables[BY_PACKAGE], (intptr_t)keep(tables, time->name), COLOUR_PLAIN, time->time_ns,
              profile);
    table_add_text(tables->tables[BY_PACKAGE], time->name);
  }
  fill_phases(tables->tables[BY_PHASE], profile, entries, process);
}

const struct frame *profile_tables_function(const struct profile_tables *tables) {
  return g_hash_table_lookup(tables->functions,
                             GSIZE_TO_POINTER(table_selected(tables->tables[BY_FUNCTION])));
}
