// A process's threadpool: its queue over time, its work by kind, and what it holds at the cursor.
#include "viewer/screen/describe.h"
#include "viewer/screen/viewer.h"
#include "viewer/screen/work.h"

enum { BY_TOTAL = 7, BY_STATE = 0, MOST_REQUESTS = 1000, ROOMY_HEIGHT = 30 };

static const struct table_column kind_columns[] = {
    {"KIND", false, 0},     {"COUNT", true, 0},
    {"WAIT P50", true, 0},  {"P99", true, 0},
    {"MAX", true, 90},      {"RUN P50", true, 0},
    {"P99", true, 0},       {"RUN TOTAL", true, 0},
    {"RUN MAX", true, 100}, {0},
};

static const struct table_column request_columns[] = {
    {"STATE", false, 0},
    {"WORKER", true, 0},
    {"FOR", true, 0},
    {"WAITED", true, 0},
    {"KIND", false, 0},
    {"DETAIL", false, 0},
    {0},
};

struct pool {
  struct table *kinds, *requests, *focus;
  GArray *work;  // in the table of requests, whose ids count from 1 here; only its numbers are used
  int64_t listed_ns;
  struct rect lanes;
};

static void *open_pool(void) {
  struct pool *pool = g_new0(struct pool, 1);
  pool->kinds = table_new(kind_columns, BY_TOTAL);
  pool->focus = pool->requests = table_new(request_columns, BY_STATE);
  return pool;
}

static void close_pool(void *state) {
  struct pool *pool = state;
  table_free(pool->kinds);
  table_free(pool->requests);
  g_clear_pointer(&pool->work, g_array_unref);
  g_free(pool);
}

static void add_request(struct table *table, struct trace *trace, const struct work *work, int64_t id,
                        int64_t time_ns) {
  static const int styles[WORK_STEPS] = {COLOUR_PLAIN, COLOUR_WORK, COLOUR_FAINT},
                   order[WORK_STEPS] = {1, 2, 0};
  enum work_step step = work_step_at(trace, work, time_ns);
  if (step == WORK_STEPS) return;
  table_add_row(table, id, styles[step]);
  table_add_number(table, order[step], work_step_name(step));
  int worker = step == WORK_QUEUED || !work->worker ? UNMEASURED : work->worker;
  table_add_number(table, -(double)worker, format_count(worker).text);
  describe_duration_cell(table, time_ns - work_step_range(trace, work, step).from_ns);
  describe_duration_cell(table, step == WORK_QUEUED ? UNMEASURED : work_step_ns(trace, work, WORK_QUEUED));
  table_add_text(table, work->kind);
  table_add_text(table, work->detail);
}

static void list_requests(struct pool *pool, const struct viewer *viewer) {
  int64_t time_ns = pool->listed_ns = viewer->window.cursor_ns;
  g_clear_pointer(&pool->work, g_array_unref);
  pool->work = viewer->paused ? trace_work(viewer->trace, viewer_process(viewer), 0,
                                           (struct range){time_ns, time_ns + 1}, MOST_REQUESTS)
                              : trace_outstanding_work(viewer->trace, viewer_process(viewer), MOST_REQUESTS);
  table_clear(pool->requests);
  for (guint i = 0; i < pool->work->len; i++)
    add_request(pool->requests, viewer->trace, &g_array_index(pool->work, struct work, i), i + 1, time_ns);
}

static void load(void *state, struct viewer *viewer) {
  struct pool *pool = state;
  g_autoptr(GArray) kinds = trace_work_kinds(viewer->trace, viewer_process(viewer), ALL_TIME);
  table_clear(pool->kinds);
  for (guint i = 0; i < kinds->len; i++) {
    const struct work_kind *kind = &g_array_index(kinds, struct work_kind, i);
    table_add_row(pool->kinds, i + 1, COLOUR_PLAIN);
    table_add_text(pool->kinds, kind->kind);
    table_add_number(pool->kinds, (double)kind->count, format_count(kind->count).text);
    const int64_t times[] = {kind->wait_ns.p50, kind->wait_ns.p99,  kind->wait_ns.max, kind->run_ns.p50,
                             kind->run_ns.p99,  kind->total_run_ns, kind->run_ns.max};
    for (size_t column = 0; column < G_N_ELEMENTS(times); column++)
      describe_duration_cell(pool->kinds, times[column]);
  }
  list_requests(pool, viewer);
}

// Returns the rows that it took.
static int draw_lanes(const struct viewer *viewer, const struct lanes *lanes, struct canvas *canvas,
                      struct rect area) {
  enum { ROWS_PER_WORKER = 5 };
  int row = 0, queue_rows = area.height >= ROOMY_HEIGHT ? 4 : area.height / 10;
  lanes_draw_ruler(lanes, viewer->clock, canvas, (struct rect){area.x, area.y + row++, area.width, 1});
  lanes_draw(lanes, (struct lane){LANE_POOL, DEPTH_WORK_QUEUED}, false, canvas,
             (struct rect){area.x, area.y + row, area.width, queue_rows});
  row += queue_rows;
  bool each = lanes->pool->workers <= area.height / ROWS_PER_WORKER;
  for (int worker = 1; worker <= (each ? lanes->pool->workers : 1); worker++) {
    struct lane lane =
        each ? (struct lane){LANE_WORKER, worker} : (struct lane){LANE_POOL, DEPTH_WORK_RUNNING};
    lanes_draw(lanes, lane, false, canvas, (struct rect){area.x, area.y + row++, area.width, 1});
  }
  return row;
}

static void follow_cursor(struct pool *pool, const struct viewer *viewer) {
  if (viewer->paused && pool->listed_ns != viewer->window.cursor_ns) list_requests(pool, viewer);
}

static void draw_tables(struct pool *pool, const struct viewer *viewer, struct canvas *canvas,
                        struct rect area, int row) {
  follow_cursor(pool, viewer);
  table_set_focus(pool->kinds, pool->focus == pool->kinds);
  table_set_focus(pool->requests, pool->focus == pool->requests);
  canvas_rule(canvas, area, row++, STYLE_BOLD, "all work, by kind");
  int rows = MIN((int)table_row_count(pool->kinds) + 1, (area.height - row) / 2 - 1);
  table_draw(pool->kinds, canvas, (struct rect){area.x, area.y + row, area.width, rows});
  row += MAX(rows, 0);
  size_t count = table_row_count(pool->requests);
  g_autofree char *title = g_strdup_printf(
      "%s%s request%s %s%s", pool->work->len == MOST_REQUESTS ? "the first " : "",
      format_count((int64_t)count).text, count == 1 ? "" : "s", viewer_live(viewer) ? "now" : "at ",
      viewer_live(viewer) ? "" : viewer_time(viewer, pool->listed_ns, 3).text);
  canvas_rule(canvas, area, row++, STYLE_BOLD, title);
  table_draw(pool->requests, canvas, (struct rect){area.x, area.y + row, area.width, area.height - row});
}

static void draw(void *state, struct viewer *viewer, struct canvas *canvas, struct rect area) {
  struct pool *pool = state;
  struct lanes *lanes = lanes_new(viewer->trace, viewer->loop, viewer->window.grid, viewer_cursor_ns(viewer));
  if (lanes && lanes->pool) {
    pool->lanes = (struct rect){area.x, area.y, area.width, draw_lanes(viewer, lanes, canvas, area)};
    draw_tables(pool, viewer, canvas, area, pool->lanes.height);
  } else {
    struct pen pen = canvas_pen(canvas, area, 1);
    pen_text(&pen, COLOUR_PLAIN, " No threadpool work was recorded in this process.");
  }
  lanes_free(lanes);
}

static void show_request(const struct pool *pool, struct viewer *viewer) {
  int64_t id = table_selected(pool->requests);
  if (id && pool->focus == pool->requests) {
    const struct work *work = &g_array_index(pool->work, struct work, id - 1);
    viewer->lane =
        work->worker ? (struct lane){LANE_WORKER, work->worker} : (struct lane){LANE_POOL, DEPTH_WORK_QUEUED};
    viewer_go(viewer, work->started_ns == UNMEASURED ? work->queued_ns : work->started_ns);
  }
  viewer_switch(viewer, VIEW_TIMELINE);
}

static bool act(void *state, struct viewer *viewer, int action) {
  struct pool *pool = state;
  follow_cursor(pool, viewer);
  if (action == ACTION_OTHER_TABLE)
    pool->focus = pool->focus == pool->kinds ? pool->requests : pool->kinds;
  else if (action == ACTION_OPEN)
    show_request(pool, viewer);
  else
    return viewer_act_on_table(pool->focus, action);
  return true;
}

static void on_mouse(void *state, struct viewer *viewer, struct mouse mouse) {
  struct pool *pool = state;
  if (rect_contains(pool->lanes, mouse.x, mouse.y)) {
    viewer_point(viewer, mouse);
    return;
  }
  pool->focus = table_contains(pool->kinds, mouse) ? pool->kinds : pool->requests;
  if (table_mouse(pool->focus, mouse) && pool->focus == pool->requests) show_request(pool, viewer);
}

const struct view pool_view = {"Pool", open_pool, close_pool, load, draw, act, on_mouse, NULL};
