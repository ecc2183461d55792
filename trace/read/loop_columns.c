// A loop's time in columns: from summaries where there are some, and from single ticks in between.
#include <string.h>

#include "trace/format/summary.h"
#include "trace/read/internal.h"

struct painter {
  struct trace *trace;
  int64_t loop;
  struct grid grid;
  struct loop_column *columns;
  struct range window;  // the part of the grid that ticks are being added to
  // The part of the window that the last tick's column shows. The next tick is usually there too.
  struct range recent;
  struct loop_column *recent_column;
};

static void paint_delay(struct painter *painter, int64_t lag_ns, int64_t end_ns) {
  if (lag_ns <= 0) return;
  if (painter->recent_column && end_ns - lag_ns >= painter->recent.from_ns &&
      end_ns <= painter->recent.to_ns) {
    painter->recent_column->max_lag_ns = MAX(painter->recent_column->max_lag_ns, lag_ns);
    return;
  }
  struct column_span span = grid_span(painter->grid, end_ns - lag_ns, end_ns);
  for (size_t i = span.first; i < span.last; i++)
    painter->columns[i].max_lag_ns = MAX(painter->columns[i].max_lag_ns, lag_ns);
}

static bool paint_tick_delay(void *context, const struct tick *tick) {
  int64_t end_ns = tick->start_ns;
  for (int segment = 0; segment < SEGMENT_WAIT; segment++) end_ns += tick->segment_ns[segment];
  struct painter *painter = context;
  paint_delay(painter, tick->lag_ns, end_ns);
  return tick->start_ns < grid_range(painter->grid).to_ns;
}

// Adds what the recent column shows of a tick.
static void paint_in_column(struct painter *painter, const struct tick *tick) {
  struct loop_column *column = painter->recent_column;
  int64_t time_ns = tick->start_ns;
  if (time_ns >= painter->recent.from_ns) column->ticks += tick->iterations;
  depths_raise(column->max_depth, tick->depth);
  for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
    int64_t ns = tick->segment_ns[segment];
    if (ns == 0) continue;
    column->state_ns[segment_phase(segment)] += overlap_ns(painter->recent, time_ns, time_ns + ns);
    time_ns += ns;
  }
}

static bool paint_tick(void *context, const struct tick *tick) {
  struct painter *painter = context;
  struct range window = painter->window;
  int64_t end_ns = tick_end_ns(tick);
  if (tick->start_ns >= painter->recent.from_ns && end_ns < painter->recent.to_ns) {
    paint_in_column(painter, tick);
  } else if (touches(window, tick->start_ns, end_ns)) {
    struct column_span span =
        grid_span(painter->grid, MAX(tick->start_ns, window.from_ns), MIN(end_ns, window.to_ns));
    for (size_t i = span.first; i < span.last; i++) {
      struct range range = column_range(painter->grid, i);
      painter->recent = (struct range){MAX(range.from_ns, window.from_ns), MIN(range.to_ns, window.to_ns)};
      painter->recent_column = &painter->columns[i];
      paint_in_column(painter, tick);
    }
  }
  paint_tick_delay(painter, tick);
  return true;
}

static void set_window(struct painter *painter, struct range window) {
  painter->window = window;
  painter->recent = (struct range){INT64_MAX, INT64_MIN};
}

static void paint_ticks(struct painter *painter, struct range range) {
  if (range.from_ns >= range.to_ns) return;
  set_window(painter, range);
  reader_visit_finished_ticks(painter->trace, painter->loop, range, paint_tick, painter);
}

// The part of `amount` that falls within `range`, were it spread evenly. Neighbouring parts add up exactly.
static int64_t portion(int64_t amount, struct range whole, struct range range) {
  int64_t length_ns = whole.to_ns - whole.from_ns;
  int64_t from_ns = MAX(range.from_ns - whole.from_ns, 0),
          to_ns = MIN(range.to_ns - whole.from_ns, length_ns);
  if (amount == 0 || to_ns - from_ns == length_ns) return amount;
  return (int64_t)((__int128)amount * to_ns / length_ns - (__int128)amount * from_ns / length_ns);
}

static void paint_summary(struct painter *painter, const struct summary *summary, struct range whole,
                          struct range window) {
  struct column_span span =
      grid_span(painter->grid, MAX(whole.from_ns, window.from_ns), MIN(whole.to_ns, window.to_ns));
  for (size_t i = span.first; i < span.last; i++) {
    struct loop_column *column = &painter->columns[i];
    struct range range = column_range(painter->grid, i);
    range = (struct range){MAX(range.from_ns, window.from_ns), MIN(range.to_ns, window.to_ns)};
    column->ticks += portion(summary->ticks, whole, range);
    // By running totals, so that rounding leaves no time unaccounted for.
    int64_t total_ns = 0, given_ns = 0;
    for (int state = 0; state < PHASE_STATES; state++) {
      if (summary->state_ns[state] == 0) continue;
      total_ns += summary->state_ns[state];
      int64_t due_ns = MAX(portion(total_ns, whole, range), given_ns);
      column->state_ns[state] += due_ns - given_ns;
      given_ns = due_ns;
    }
    depths_raise(column->max_depth, summary->depth);
  }
  paint_delay(painter, summary->max_lag_ns, summary->max_lag_end_ns);
}

// Returns where the rows end. Between two of them the ticks are few; after the last, the loop may simply not
// have come far enough for this scale to be stored.
static int64_t paint_scale(struct painter *painter, int64_t scale_ns, struct range range) {
  g_auto(scoped_query) row = database_query(
      &painter->trace->database,
      "SELECT start_ns, max_lag_end_ns, ticks, " STATE_COLUMNS ", " DEPTH_COLUMNS
      ", max_lag_ns FROM loop_summaries WHERE loop = ? AND scale_ns = ? AND start_ns > ? AND start_ns < ?"
      " ORDER BY start_ns",
      sql_integer(painter->loop), sql_integer(scale_ns), sql_integer(range.from_ns - scale_ns),
      sql_integer(range.to_ns));
  int64_t done_ns = range.from_ns;
  while (query_next(&row)) {
    struct summary summary;
    int64_t start_ns = query_time(&row, 0);
    summary_from_query(&row, 2, &summary);
    summary.max_lag_end_ns = start_ns + query_time(&row, 1);
    paint_ticks(painter, (struct range){done_ns, start_ns});
    paint_summary(painter, &summary, (struct range){start_ns, start_ns + scale_ns}, range);
    done_ns = start_ns + scale_ns;
  }
  return done_ns;
}

void trace_loop_columns(struct trace *trace, int64_t loop, struct grid grid, struct loop_column *columns) {
  SNAPSHOT(trace);
  for (size_t i = 0; i < grid.count; i++) {
    columns[i] = (struct loop_column){.unobserved_ns = grid.width_ns};
    memset(columns[i].max_depth, UNMEASURED, sizeof columns[i].max_depth);
  }
  struct painter painter = {.trace = trace, .loop = loop, .grid = grid, .columns = columns};
  struct range whole = reader_reachable(trace, grid_range(grid)), rest = whole;
  if (whole.from_ns >= whole.to_ns) return;
  set_window(&painter, whole);
  for (int scale = SUMMARY_SCALES - 1; scale >= 0 && rest.from_ns < rest.to_ns; scale--)
    if (summary_scale_ns(scale) <= grid.width_ns)
      rest.from_ns = paint_scale(&painter, summary_scale_ns(scale), rest);
  paint_ticks(&painter, rest);
  // A delay is stored with the tick that ends it, which may come after the last column.
  reader_visit_finished_ticks(trace, loop, (struct range){whole.to_ns, INT64_MAX}, paint_tick_delay,
                              &painter);
  struct tick tick;
  int64_t lag_ns;
  if (trace_open_tick(trace, loop, &tick, &lag_ns)) {
    set_window(&painter, whole);
    paint_tick(&painter, &tick);
    paint_delay(&painter, lag_ns, tick_end_ns(&tick));
  }
  for (size_t i = 0; i < grid.count; i++)
    for (int state = 0; state < PHASE_STATES; state++)
      columns[i].unobserved_ns = MAX(columns[i].unobserved_ns - columns[i].state_ns[state], 0);
}
