#include "trace/steps.h"

#include <string.h>

enum { MAX_SOURCES = 1000, BUSY_TIMEOUT_MS = 5000 };

// The columns of `steps` that are plain integers, in which NULL stands for UNMEASURED.
#define NUMBERS(X)              \
  X(source, code.source)        \
  X(line, code.line)            \
  X(last_line, code.last_line)  \
  X(site_source, site.source)   \
  X(site_line, site.line)       \
  X(delay_ms, delay_ms)         \
  X(queued_ns, queued_ns)       \
  X(cleared_ns, cleared_ns)     \
  X(start_ns, start_ns)         \
  X(end_ns, end_ns)             \
  X(loop, loop)                 \
  X(tick, tick)                 \
  X(slept_ns, slept_ns)         \
  X(housekeeping, housekeeping) \
  X(handle, handle)             \
  X(due_ms, due_ms)
#define AS_DEFINITION(column, field) ", " #column " INTEGER"
#define AS_COLUMN(column, field) ", " #column
#define AS_PARAMETER(column, field) ", ?"
#define AS_OFFSET(column, field) offsetof(struct step, field),
#define AS_NAME(column, field) #column,
#define COLUMNS "queue, phase, name, api, output, triggered_by, detail" NUMBERS(AS_COLUMN)
enum { TEXT_COLUMNS = 7 };
static const size_t number_offsets[] = {NUMBERS(AS_OFFSET)};
static const char *const number_names[] = {NUMBERS(AS_NAME)};

static const char schema[] =
    "BEGIN; CREATE TABLE step_sources (id INTEGER PRIMARY KEY, path TEXT, text TEXT);"
    "CREATE TABLE step_moments (id INTEGER PRIMARY KEY, kind TEXT, stack TEXT, time_ns INTEGER, source "
    "INTEGER,"
    " line INTEGER, output_bytes INTEGER);"
    "CREATE TABLE steps (id INTEGER PRIMARY KEY, queue TEXT, phase TEXT, name TEXT, api TEXT, output "
    "TEXT, triggered_by TEXT, detail TEXT" NUMBERS(AS_DEFINITION) ")";

const char *queue_name(enum queue queue) {
  static const char *const names[QUEUE_COUNT] = {"nextTick", "promises",   "timers", "idle",    "prepare",
                                                 "I/O",      "immediates", "check",  "closing", "main",
                                                 "process",  "exit",       "error",  "served",  "stopped"};
  return names[queue];
}

enum queue queue_named(const char *name) {
  for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
    if (g_strcmp0(name, queue_name(queue)) == 0) return queue;
  return QUEUE_IO;
}

#define AS_TRIGGER_NAME(constant, name) name,
static const char *const trigger_names[] = {TRIGGERS(AS_TRIGGER_NAME)};
static const char *const moment_kind_names[MOMENT_KINDS] = {"line",  "call",   "back", "return",
                                                            "await", "resume", "hot"};

// 0 if it is not there.
static int index_of(const char *name, const char *const *names, int count) {
  while (--count > 0 && g_strcmp0(name, names[count]) != 0) continue;
  return count;
}

const char *trigger_name(enum trigger trigger) {
  return trigger_names[trigger];
}

enum trigger trigger_named(const char *name) {
  return (enum trigger)index_of(name, trigger_names, TRIGGER_COUNT);
}

const char *moment_kind_name(enum moment_kind kind) {
  return moment_kind_names[kind];
}

enum moment_kind moment_kind_named(const char *name) {
  return (enum moment_kind)index_of(name, moment_kind_names, MOMENT_KINDS);
}

static enum phase phase_named(const char *name) {
  for (enum phase phase = 0; phase < PHASE_STATES; phase++)
    if (g_strcmp0(name, phase_name(phase)) == 0) return phase;
  return PHASE_UNKNOWN;
}

struct steps *steps_new(void) {
  struct steps *steps = g_new(struct steps, 1);
  *steps = (struct steps){g_array_new(false, false, sizeof(struct source_file)),
                          g_array_new(false, false, sizeof(struct step)),
                          g_array_new(false, false, sizeof(struct moment)), g_string_chunk_new(4096)};
  return steps;
}

void steps_free(struct steps *steps) {
  if (!steps) return;
  g_array_unref(steps->sources);
  g_array_unref(steps->list);
  g_array_unref(steps->moments);
  g_string_chunk_free(steps->strings);
  g_free(steps);
}

const char *steps_keep(struct steps *steps, const char *text, gssize length) {
  if (!text) return NULL;
  g_autofree char *valid = g_utf8_make_valid(text, length);
  return g_string_chunk_insert(steps->strings, valid);
}

struct step *steps_at(const struct steps *steps, size_t index) {
  return &g_array_index(steps->list, struct step, index);
}

struct step *steps_add(struct steps *steps, enum queue queue, const char *name) {
  struct step step = {.queue = queue, .name = steps_keep(steps, name ? name : "callback", -1), .output = ""};
  step.delay_ms = step.queued_ns = step.cleared_ns = step.start_ns = step.end_ns = UNMEASURED;
  step.tick = step.slept_ns = step.handle = step.due_ms = UNMEASURED;
  step.phase = PHASE_UNKNOWN;
  g_array_append_val(steps->list, step);
  return steps_at(steps, steps->list->len - 1);
}

static int by_start(const void *a, const void *b) {
  // As unsigned numbers, those that are UNMEASURED come last.
  uint64_t first = (uint64_t)((const struct step *)a)->start_ns;
  uint64_t second = (uint64_t)((const struct step *)b)->start_ns;
  return (first > second) - (first < second);
}

size_t steps_sort(struct steps *steps) {
  g_array_sort(steps->list, by_start);
  size_t ran = 0;
  while (ran < steps->list->len && steps_at(steps, ran)->start_ns != UNMEASURED) ran++;
  return ran;
}

static int64_t *number_of(struct step *step, size_t index) {
  return (int64_t *)((char *)step + number_offsets[index]);
}

static bool insert(sqlite3_stmt *statement, const char *const *texts, int count) {
  for (int i = 0; i < count; i++) sqlite3_bind_text(statement, i + 1, texts[i], -1, SQLITE_STATIC);
  bool done = sqlite3_step(statement) == SQLITE_DONE;
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
  return done;
}

static bool insert_sources(sqlite3 *database, const struct steps *steps) {
  sqlite3_stmt *statement;
  bool ok = !sqlite3_prepare_v2(database, "INSERT INTO step_sources (path, text) VALUES (?, ?)", -1,
                                &statement, NULL);
  for (guint i = 0; ok && i < steps->sources->len; i++) {
    struct source_file source = g_array_index(steps->sources, struct source_file, i);
    ok = insert(statement, (const char *[]){source.path, source.text}, 2);
  }
  sqlite3_finalize(statement);
  return ok;
}

static bool insert_steps(sqlite3 *database, const struct steps *steps) {
  static const char sql[] =
      "INSERT INTO steps (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?" NUMBERS(AS_PARAMETER) ")";
  sqlite3_stmt *statement;
  bool ok = !sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
  for (guint i = 0; ok && i < steps->list->len; i++) {
    struct step *step = steps_at(steps, i);
    for (size_t n = 0; n < G_N_ELEMENTS(number_offsets); n++)
      if (*number_of(step, n) != UNMEASURED)
        sqlite3_bind_int64(statement, TEXT_COLUMNS + (int)n + 1, *number_of(step, n));
    const char *phase = step->start_ns == UNMEASURED ? NULL : phase_name(step->phase);
    ok = insert(statement,
                (const char *[]){queue_name(step->queue), phase, step->name, step->api, step->output,
                                 step->trigger ? trigger_name(step->trigger) : NULL, step->detail},
                TEXT_COLUMNS);
  }
  sqlite3_finalize(statement);
  return ok;
}

static bool insert_moments(sqlite3 *database, const struct steps *steps) {
  sqlite3_stmt *statement;
  bool ok = !sqlite3_prepare_v2(database, "INSERT INTO step_moments VALUES (NULL, ?, ?, ?, ?, ?, ?)", -1,
                                &statement, NULL);
  for (guint i = 0; ok && i < steps->moments->len; i++) {
    const struct moment *moment = &g_array_index(steps->moments, struct moment, i);
    const char *texts[] = {moment_kind_name(moment->kind), moment->stack};
    const int64_t numbers[] = {moment->time_ns, moment->place.source, moment->place.line,
                               moment->output_bytes};
    for (size_t n = 0; n < G_N_ELEMENTS(numbers); n++)
      sqlite3_bind_int64(statement, (int)(G_N_ELEMENTS(texts) + n + 1), numbers[n]);
    ok = insert(statement, texts, G_N_ELEMENTS(texts));
  }
  sqlite3_finalize(statement);
  return ok;
}

bool steps_append(const struct steps *steps, const char *trace_path, GError **error) {
  // An absolute path cannot be taken for a URI or for ":memory:".
  g_autofree char *path = g_canonicalize_filename(trace_path, NULL);
  sqlite3 *database;
  bool ok = !sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE, NULL) &&
            !sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS) &&
            !sqlite3_exec(database, schema, NULL, NULL, NULL) && insert_sources(database, steps) &&
            insert_steps(database, steps) && insert_moments(database, steps) &&
            !sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
  if (!ok)
    (void)fail(error, "cannot add the steps to %s: %s; try another place for it", trace_path,
               sqlite3_errmsg(database));
  sqlite3_close(database);
  return ok;
}

// Columns are found by name, as a trace of format 1 has fewer. One that is not there reads as NULL.
static sqlite3_value *column(sqlite3_stmt *row, const char *name) {
  for (int i = 0; i < sqlite3_column_count(row); i++)
    if (g_strcmp0(sqlite3_column_name(row, i), name) == 0)
      return sqlite3_column_type(row, i) == SQLITE_NULL ? NULL : sqlite3_column_value(row, i);
  return NULL;
}

static const char *text_in(sqlite3_stmt *row, const char *name, const char *otherwise) {
  sqlite3_value *value = column(row, name);
  const char *text = value ? (const char *)sqlite3_value_text(value) : NULL;
  return text ? text : otherwise;
}

// Bounded so that sums of a few cannot overflow.
static int64_t number_in(sqlite3_stmt *row, const char *name) {
  sqlite3_value *value = column(row, name);
  int64_t number = value ? sqlite3_value_int64(value) : UNMEASURED;
  return number < 0 || number > INT64_MAX / 8 ? UNMEASURED : number;
}

static void read_source(struct steps *steps, sqlite3_stmt *row) {
  struct source_file source = {steps_keep(steps, text_in(row, "path", ""), -1),
                               steps_keep(steps, text_in(row, "text", ""), -1)};
  g_array_append_val(steps->sources, source);
}

static void check_place(const struct steps *steps, struct place *place) {
  if (place->source < 1 || place->source > steps->sources->len || place->line < 1 ||
      place->line > INT32_MAX / 2)
    *place = (struct place){0};
  place->last_line = CLAMP(place->last_line, place->line, INT32_MAX / 2);
}

static void read_step(struct steps *steps, sqlite3_stmt *row) {
  struct step *step = steps_add(steps, queue_named(text_in(row, "queue", NULL)), text_in(row, "name", NULL));
  step->phase = phase_named(text_in(row, "phase", NULL));
  step->trigger = trigger_named(text_in(row, "triggered_by", NULL));
  step->api = steps_keep(steps, text_in(row, "api", NULL), -1);
  step->detail = steps_keep(steps, text_in(row, "detail", NULL), -1);
  step->output = steps_keep(steps, text_in(row, "output", ""), -1);
  for (size_t n = 0; n < G_N_ELEMENTS(number_offsets); n++)
    *number_of(step, n) = number_in(row, number_names[n]);
  step->housekeeping = step->housekeeping == 1;
  step->delay_ms = MIN(step->delay_ms, INT32_MAX);
  check_place(steps, &step->code);
  check_place(steps, &step->site);
}

static void read_moment(struct steps *steps, sqlite3_stmt *row) {
  struct moment moment = {moment_kind_named(text_in(row, "kind", NULL)),
                          number_in(row, "time_ns"),
                          {.source = number_in(row, "source"), .line = number_in(row, "line")},
                          steps_keep(steps, text_in(row, "stack", ""), -1),
                          number_in(row, "output_bytes")};
  check_place(steps, &moment.place);
  if (moment.place.source && *moment.stack) g_array_append_val(steps->moments, moment);
}

static void read_rows(struct trace *trace, const char *sql, int limit, struct steps *steps,
                      void (*read_row)(struct steps *steps, sqlite3_stmt *row)) {
  sqlite3_stmt *row;
  if (sqlite3_prepare_v2(trace_database(trace), sql, -1, &row, NULL)) return;
  while (limit-- > 0 && sqlite3_step(row) == SQLITE_ROW) read_row(steps, row);
  sqlite3_finalize(row);
}

struct steps *steps_read(struct trace *trace) {
  struct steps *steps = steps_new();
  read_rows(trace, "SELECT path, text FROM step_sources ORDER BY id", MAX_SOURCES, steps, read_source);
  // The first and last steps may be no callbacks.
  read_rows(trace, "SELECT * FROM steps ORDER BY id", STEPS_MAX_CALLBACKS + 2, steps, read_step);
  read_rows(trace, "SELECT * FROM step_moments ORDER BY id", STEPS_MAX_MOMENTS, steps, read_moment);
  if (steps_sort(steps) == 0) g_clear_pointer(&steps, steps_free);
  return steps;
}
