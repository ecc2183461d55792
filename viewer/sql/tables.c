// Offers the shapes to SQLite as virtual tables.
#include "viewer/sql/tables.h"

#include "trace/each.h"
#include "trace/format/schema.h"
#include "viewer/sql/shapes.h"

struct shaped_table {
  sqlite3_vtab base;
  const struct shape *shape;
  struct trace *trace;
};

static int connect(sqlite3 *handle, void *model, int argc, const char *const *argv, sqlite3_vtab **table,
                   char **message) {
  (void)argc, (void)argv, (void)message;
  g_autofree char *schema =
      g_strdup_printf("CREATE TABLE x(%s)", ((struct shaped_table *)model)->shape->columns);
  int result = sqlite3_declare_vtab(handle, schema);
  if (result == SQLITE_OK) *table = g_memdup2(model, sizeof(struct shaped_table));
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
  const struct shape *shape = ((struct shaped_table *)table)->shape;
  double owners = shape->owner_kind == OWNER_STACK ? 1e8 : 4;
  char plan[16] = "";
  int arguments = 0;
  double rows = 1e9;
  for (int i = 0; i < info->nConstraint && arguments + 1 < (int)sizeof plan; i++) {
    char letter = plan_letter(shape, &info->aConstraint[i]);
    if (!letter) continue;
    plan[arguments++] = letter;
    info->aConstraintUsage[i].argvIndex = arguments;
    rows /= letter == 'o' ? owners : letter == '=' ? 1e6 : 1e3;
  }
  info->estimatedCost = 1000 + rows;
  info->estimatedRows = 1 + (int64_t)rows;
  info->idxStr = sqlite3_mprintf("%s", plan);
  info->needToFreeIdxStr = true;
  return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **opened) {
  struct shaped_table *table = (struct shaped_table *)base;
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

static int compare_ids(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void add_owner(struct cursor *cursor, int64_t id, const int64_t *only) {
  if (!only || id == *only) g_array_append_val(cursor->owners, id);
}

// Those of episodes and those of the profile, each once.
static void list_stacks(struct cursor *cursor) {
  g_autoptr(GArray) stacks = trace_kept_stacks(cursor->trace);
  g_autoptr(GArray) profile = trace_profile(cursor->trace, (struct profile_filter){0}, ALL_TIME);
  EACH (struct profile_entry, entry, profile) g_array_append_val(stacks, entry->stack);
  g_array_sort(stacks, compare_ids);
  int64_t last = 0;
  EACH (int64_t, stack, stacks) {
    if (*stack != last) add_owner(cursor, *stack, NULL);
    last = *stack;
  }
}

static void list_owners(struct cursor *cursor, const int64_t *only) {
  size_t count;
  g_array_set_size(cursor->owners, 0);
  if (cursor->shape->owner_kind == OWNER_LOOP) {
    const struct loop_status *loops = trace_loops(cursor->trace, &count);
    for (size_t i = 0; i < count; i++) add_owner(cursor, loops[i].loop.id, only);
  } else if (cursor->shape->owner_kind == OWNER_POOL) {
    const struct pool_status *pools = trace_pools(cursor->trace, &count);
    for (size_t i = 0; i < count; i++) add_owner(cursor, pools[i].process, only);
  } else if (cursor->shape->owner_kind == OWNER_PROCESS) {
    const struct process *processes = trace_processes(cursor->trace, &count);
    for (size_t i = 0; i < count; i++) add_owner(cursor, processes[i].id, only);
  } else if (only) {
    add_owner(cursor, *only, NULL);
  } else {
    list_stacks(cursor);
  }
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *plan, int argc, sqlite3_value **argv) {
  (void)number;
  struct cursor *cursor = (struct cursor *)base;
  int64_t owner, *only = NULL;
  cursor->range = ALL_TIME;
  for (int i = 0; i < argc; i++) {
    if (plan[i] == 'o' && sqlite3_value_type(argv[i]) == SQLITE_NULL) owner = 0, only = &owner;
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
  *rowid = cursor->rowid ? cursor->rowid : row * (SEGMENT_COUNT + 1) + cursor->segment;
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
  for (size_t i = 0; shapes[i].name; i++) {
    struct shaped_table model = {.shape = &shapes[i], .trace = trace};
    if (sqlite3_create_module_v2(handle, shapes[i].name, &module, g_memdup2(&model, sizeof model), g_free))
      return false;
  }
  // The file's own view has only the stacks of episodes.
  if (sqlite3_exec(
          handle,
          "CREATE TEMP VIEW IF NOT EXISTS stack_frames AS SELECT stack, depth, f.id AS frame, " FRAME_COLUMNS
          " FROM unpacked_stacks s LEFT JOIN frames f ON f.id = s.frame",
          NULL, NULL, NULL))
    return false;
  for (const struct view *view = trace_views; view->name; view++) {
    g_autofree char *sql =
        g_strdup_printf("CREATE TEMP VIEW IF NOT EXISTS %s AS %s", view->name, view->query);
    if (sqlite3_exec(handle, sql, NULL, NULL, NULL)) return false;
  }
  return true;
}
