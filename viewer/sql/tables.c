#include "viewer/sql/tables.h"

#include <string.h>

#include "trace/format/schema.h"
#include "trace/read/scan.h"

struct cursor {
  sqlite3_vtab_cursor base;
  const struct shape *shape;
  struct trace *trace;
  struct range range;
  bool ended;
  // The loops or pools to go through, and the one that it is at.
  GArray *owners;
  guint next_owner;
  int64_t owner;

  struct scan scan;
  struct block *block;                     // NULL at the row that is in no block yet, which is in `last_row`
  const int64_t *unpacked[BLOCK_COLUMNS];  // those of its columns that have been asked for
  size_t index, end;
  unsigned segments_of[PHASE_STATES], busy_segments;  // a bit for each
  bool last_row_due;
  int64_t last_row[BLOCK_COLUMNS];
  int segment;
  int64_t segment_start_ns;

  struct work_scan work_scan;
  const struct work *work;
};

// A table's first column is its loop or process, and `times` marks the columns that lie within a row's span.
// Conditions on those narrow what is read; SQLite still checks each row.
struct shape {
  const char *name, *columns;
  bool of_loops;
  unsigned times;
  void (*begin)(struct cursor *cursor);
  bool (*next)(struct cursor *cursor);
  void (*column)(struct cursor *cursor, sqlite3_context *context, int column);
};

static inline int64_t cell(struct cursor *cursor, int column) {
  if (!cursor->block) return cursor->last_row[column];
  if (!cursor->unpacked[column]) cursor->unpacked[column] = block_column(cursor->block, column);
  return cursor->unpacked[column][cursor->index];
}

static void result_measure(sqlite3_context *context, int64_t value) {
  if (value >= 0) sqlite3_result_int64(context, value);
}

// A block that lies wholly in the range needs none of its times unpacked.
static bool next_block(struct cursor *cursor) {
  cursor->block = scan_next(&cursor->scan);
  if (!cursor->block) return false;
  memset(cursor->unpacked, 0, sizeof cursor->unpacked);
  struct range span = scan_block_span(&cursor->scan), range = cursor->scan.range;
  cursor->index = span.from_ns < range.from_ns ? block_first_from(cursor->block, ROW_END, range.from_ns) : 0;
  cursor->end = span.to_ns >= range.to_ns ? block_first_from(cursor->block, ROW_START, range.to_ns)
                                          : cursor->block->count;
  return true;
}

static bool next_row(struct cursor *cursor) {
  if (cursor->block && ++cursor->index < cursor->end) return true;
  while (next_block(cursor))
    if (cursor->index < cursor->end) return true;
  bool due = cursor->last_row_due;
  cursor->last_row_due = false;
  return due;
}

static void begin_ticks(struct cursor *cursor) {
  struct tick tick;
  int64_t lag_ns;
  cursor->last_row_due = trace_open_tick(cursor->trace, cursor->owner, &tick, &lag_ns);
  if (cursor->last_row_due) tick_to_row(&tick, cursor->last_row);
  cursor->scan = scan_begin(cursor->trace, cursor->owner, SERIES_TICKS, cursor->range);
  cursor->segment = SEGMENT_COUNT;
}

static int64_t time_in(struct cursor *cursor, unsigned segments) {
  int64_t ns = 0;
  for (; segments; segments &= segments - 1) ns += cell(cursor, TICK_SEGMENTS + __builtin_ctz(segments));
  return ns;
}

static void tick_column(struct cursor *cursor, sqlite3_context *context, int column) {
  enum { BUSY = 5, STATES, DEPTHS = STATES + PHASE_STATES };
  static const int stored[BUSY] = {0, ROW_START, ROW_END, TICK_ITERATIONS, TICK_LAG};
  if (column < BUSY) {
    sqlite3_result_int64(context, cell(cursor, stored[column]));
  } else if (column == BUSY) {
    sqlite3_result_int64(context, time_in(cursor, cursor->busy_segments));
  } else if (column < DEPTHS) {
    enum phase state = column - STATES;
    int64_t ns = time_in(cursor, cursor->segments_of[state]);
    if (ns != 0 || state >= PHASE_COUNT || cell(cursor, TICK_SEGMENTS + SEGMENT_UNPHASED) == 0)
      sqlite3_result_int64(context, ns);
  } else {
    result_measure(context, cell(cursor, TICK_DEPTHS + column - DEPTHS));
  }
}

static bool next_phase(struct cursor *cursor) {
  do {
    if (cursor->segment + 1 < SEGMENT_COUNT) {
      cursor->segment_start_ns += cell(cursor, TICK_SEGMENTS + cursor->segment++);
      continue;
    }
    if (!next_row(cursor)) return false;
    cursor->segment = 0;
    cursor->segment_start_ns = cell(cursor, ROW_START);
  } while (cell(cursor, TICK_SEGMENTS + cursor->segment) == 0);
  return true;
}

static void phase_column(struct cursor *cursor, sqlite3_context *context, int column) {
  int64_t start_ns = cursor->segment_start_ns, ns = cell(cursor, TICK_SEGMENTS + cursor->segment);
  const int64_t figures[] = {0, start_ns, start_ns + ns, cell(cursor, ROW_START), ns};
  if (column < (int)G_N_ELEMENTS(figures))
    sqlite3_result_int64(context, figures[column]);
  else
    sqlite3_result_text(context, phase_name(segment_phase(cursor->segment)), -1, SQLITE_STATIC);
}

static void begin_depths(struct cursor *cursor) {
  struct pool_depth now = trace_pool(cursor->trace, cursor->owner)->now;
  const int64_t row[] = {now.time_ns, UNMEASURED, now.queued, now.running, now.finished};
  memcpy(cursor->last_row, row, sizeof row);
  cursor->last_row_due = now.time_ns >= 0;
  cursor->scan = scan_begin(cursor->trace, cursor->owner, SERIES_DEPTHS, cursor->range);
}

static void depth_column(struct cursor *cursor, sqlite3_context *context, int column) {
  result_measure(context, cell(cursor, column - 1));
}

static void begin_work(struct cursor *cursor) {
  cursor->work_scan = work_scan_begin(cursor->trace, cursor->owner, cursor->range);
}

static bool next_work(struct cursor *cursor) {
  return (cursor->work = work_scan_next(&cursor->work_scan));
}

static int64_t between(int64_t from_ns, int64_t to_ns) {
  return from_ns < 0 || to_ns < 0 ? UNMEASURED : to_ns - from_ns;
}

static void work_column(struct cursor *cursor, sqlite3_context *context, int column) {
  const struct work *work = cursor->work;
  const int64_t figures[] = {0,
                             work->queued_ns,
                             work->started_ns,
                             work->finished_ns,
                             work->called_back_ns,
                             between(work->queued_ns, work->started_ns),
                             between(work->started_ns, work->finished_ns),
                             work->id,
                             work->loop ? work->loop : UNMEASURED,
                             work->worker ? work->worker : UNMEASURED,
                             work->cancelled};
  if (column < (int)G_N_ELEMENTS(figures))
    result_measure(context, figures[column]);
  else
    sqlite3_result_text(context, column == G_N_ELEMENTS(figures) ? work->kind : work->detail, -1,
                        SQLITE_TRANSIENT);
}

static const struct shape shapes[] = {
    {"ticks", "loop, start_ns, end_ns, iterations, lag_ns, busy_ns, " STATE_COLUMNS ", " DEPTH_COLUMNS, true,
     0x6, begin_ticks, next_row, tick_column},
    {"phases", "loop, start_ns, end_ns, tick_start_ns, duration_ns, phase", true, 0xe, begin_ticks,
     next_phase, phase_column},
    {"pool_depths", "process, start_ns, end_ns, queued, running, finished", false, 0x6, begin_depths,
     next_row, depth_column},
    {"work",
     "process, queued_ns, started_ns, finished_ns, called_back_ns, wait_ns, run_ns, id, loop, worker, "
     "cancelled, kind, detail",
     false, 0x1e, begin_work, next_work, work_column},
};

struct table {
  sqlite3_vtab base;
  const struct shape *shape;
  struct trace *trace;
};

static int connect(sqlite3 *handle, void *model, int argc, const char *const *argv, sqlite3_vtab **table,
                   char **message) {
  (void)argc, (void)argv, (void)message;
  g_autofree char *schema = g_strdup_printf("CREATE TABLE x(%s)", ((struct table *)model)->shape->columns);
  int result = sqlite3_declare_vtab(handle, schema);
  if (result == SQLITE_OK) *table = g_memdup2(model, sizeof(struct table));
  return result;
}

static int disconnect(sqlite3_vtab *table) {
  g_free(table);
  return SQLITE_OK;
}

// The plan has a letter for each argument: 'o' for the owner, and '>', '<' or '=' for a time.
static char plan_letter(const struct shape *shape, const struct sqlite3_index_constraint *constraint) {
  int column = constraint->iColumn, op = constraint->op;
  if (!constraint->usable || column < 0) return 0;
  if (column == 0) return op == SQLITE_INDEX_CONSTRAINT_EQ ? 'o' : 0;
  if (!(shape->times >> column & 1)) return 0;
  if (op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE) return '>';
  if (op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE) return '<';
  return op == SQLITE_INDEX_CONSTRAINT_EQ ? '=' : 0;
}

static int choose_plan(sqlite3_vtab *table, sqlite3_index_info *info) {
  char plan[16] = "";
  int arguments = 0;
  double rows = 1e9;
  for (int i = 0; i < info->nConstraint && arguments + 1 < (int)sizeof plan; i++) {
    char letter = plan_letter(((struct table *)table)->shape, &info->aConstraint[i]);
    if (!letter) continue;
    plan[arguments++] = letter;
    info->aConstraintUsage[i].argvIndex = arguments;
    rows /= letter == 'o' ? 4 : letter == '=' ? 1e6 : 1e3;
  }
  info->estimatedCost = 1000 + rows;
  info->estimatedRows = 1 + (int64_t)rows;
  info->idxStr = sqlite3_mprintf("%s", plan);
  info->needToFreeIdxStr = true;
  return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **opened) {
  struct table *table = (struct table *)base;
  struct cursor *cursor = g_new0(struct cursor, 1);
  cursor->shape = table->shape;
  cursor->trace = table->trace;
  cursor->owners = g_array_new(false, false, sizeof(int64_t));
  for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
    cursor->segments_of[segment_phase(segment)] |= 1U << segment;
    if (segment_phase(segment) <= PHASE_UNKNOWN) cursor->busy_segments |= 1U << segment;
  }
  *opened = &cursor->base;
  return SQLITE_OK;
}

static void leave_owner(struct cursor *cursor) {
  scan_end(&cursor->scan);
  work_scan_end(&cursor->work_scan);
  cursor->block = NULL;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
  struct cursor *cursor = (struct cursor *)base;
  leave_owner(cursor);
  g_array_unref(cursor->owners);
  g_free(cursor);
  return SQLITE_OK;
}

static int advance(sqlite3_vtab_cursor *base) {
  struct cursor *cursor = (struct cursor *)base;
  while (cursor->next_owner == 0 || !cursor->shape->next(cursor)) {
    leave_owner(cursor);
    cursor->ended = cursor->next_owner == cursor->owners->len;
    if (cursor->ended) break;
    cursor->owner = g_array_index(cursor->owners, int64_t, cursor->next_owner++);
    cursor->shape->begin(cursor);
  }
  return SQLITE_OK;
}

static void list_owners(struct cursor *cursor, const int64_t *only) {
  size_t count;
  const struct loop_status *loops = cursor->shape->of_loops ? trace_loops(cursor->trace, &count) : NULL;
  const struct pool_status *pools = cursor->shape->of_loops ? NULL : trace_pools(cursor->trace, &count);
  g_array_set_size(cursor->owners, 0);
  for (size_t i = 0; i < count; i++) {
    int64_t id = loops ? loops[i].loop.id : pools ? pools[i].process : 0;
    if (!only || id == *only) g_array_append_val(cursor->owners, id);
  }
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *plan, int argc, sqlite3_value **argv) {
  (void)number;
  struct cursor *cursor = (struct cursor *)base;
  int64_t owner, *only = NULL;
  cursor->range = ALL_TIME;
  for (int i = 0; i < argc; i++) {
    if (sqlite3_value_type(argv[i]) != SQLITE_INTEGER && sqlite3_value_type(argv[i]) != SQLITE_FLOAT)
      continue;
    int64_t value = sqlite3_value_int64(argv[i]);
    if (plan[i] == 'o') owner = value, only = &owner;
    if (plan[i] == '>' || plan[i] == '=')
      cursor->range.from_ns = MAX(cursor->range.from_ns, sane_time(value) - 1);
    if (plan[i] == '<' || plan[i] == '=')
      cursor->range.to_ns = MIN(cursor->range.to_ns, sane_time(value) + 1);
  }
  list_owners(cursor, only);
  cursor->next_owner = 0;
  return advance(base);
}

static int at_end(sqlite3_vtab_cursor *cursor) {
  return ((struct cursor *)cursor)->ended;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  struct cursor *cursor = (struct cursor *)base;
  if (column == 0)
    sqlite3_result_int64(context, cursor->owner);
  else
    cursor->shape->column(cursor, context, column);
  return SQLITE_OK;
}

// SQLite joins the branches of an OR by this, so it must be the same however the row was reached.
static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  struct cursor *cursor = (struct cursor *)base;
  int64_t row =
      cursor->block ? scan_block_id(&cursor->scan) * BLOCK_ROWS + (int64_t)cursor->index : -cursor->owner;
  *rowid = cursor->work ? cursor->work->id : row * (SEGMENT_COUNT + 1) + cursor->segment;
  return SQLITE_OK;
}

bool sql_add_tables(struct trace *trace) {
  static const sqlite3_module module = {.xConnect = connect,
                                        .xBestIndex = choose_plan,
                                        .xDisconnect = disconnect,
                                        .xOpen = open_cursor,
                                        .xClose = close_cursor,
                                        .xFilter = filter,
                                        .xNext = advance,
                                        .xEof = at_end,
                                        .xColumn = give_column,
                                        .xRowid = give_rowid};
  sqlite3 *handle = trace_database(trace);
  for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
    struct table model = {.shape = &shapes[i], .trace = trace};
    if (sqlite3_create_module_v2(handle, shapes[i].name, &module, g_memdup2(&model, sizeof model), g_free))
      return false;
  }
  for (const struct view *view = trace_views; view->name; view++) {
    g_autofree char *sql =
        g_strdup_printf("CREATE TEMP VIEW IF NOT EXISTS %s AS %s", view->name, view->query);
    if (sqlite3_exec(handle, sql, NULL, NULL, NULL)) return false;
  }
  return true;
}
