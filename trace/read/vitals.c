// What a process holds: its vitals over time, and its loops' handles.
#include <string.h>

#include "trace/read/internal.h"

// A reading stands for the time until the next, if that comes within this.
#define READING_LASTS_NS (5 * NS_PER_S)

void trace_visit_vitals(struct trace *trace, int64_t process, struct range range,
                        bool (*visit)(void *context, const struct vitals *vitals), void *context) {
  SNAPSHOT(trace);
  g_auto(scoped_scan) scan = scan_begin(trace, process, SERIES_VITALS, range);
  for (struct block *block; (block = scan_next(&scan));) {
    for (size_t i = 0; i < block->count; i++) {
      int64_t row[VITALS_COLUMNS];
      struct vitals vitals;
      block_row(block, i, row);
      vitals_from_row(row, &vitals);
      if (touches(scan.range, vitals.time_ns, vitals.time_ns) && !visit(context, &vitals)) return;
    }
  }
}

static bool keep_reading(void *context, const struct vitals *vitals) {
  *(struct vitals *)context = *vitals;
  return true;
}

bool trace_latest_vitals(struct trace *trace, int64_t process, struct vitals *vitals) {
  SNAPSHOT(trace);
  memset(vitals, UNMEASURED, sizeof *vitals);
  int64_t last_ns =
      database_measure(&trace->database, "SELECT max(end_ns) FROM blocks WHERE owner = ? AND series = ?",
                       sql_integer(process), sql_integer(SERIES_VITALS));
  trace_visit_vitals(trace, process, (struct range){last_ns, last_ns + 1}, keep_reading, vitals);
  return vitals->time_ns >= 0;
}

static bool widen_extremes(void *context, const struct vitals *vitals) {
  struct vital_extremes *extremes = context;
  for (int vital = 0; vital < VITAL_COUNT; vital++, extremes++) {
    int64_t value = vitals->value[vital];
    if (value < 0) continue;
    if (extremes->first < 0) extremes->first = extremes->least = value, extremes->first_ns = vitals->time_ns;
    if (value > extremes->most) extremes->most = value, extremes->most_ns = vitals->time_ns;
    extremes->least = MIN(extremes->least, value);
    extremes->last = value;
    extremes->last_ns = vitals->time_ns;
  }
  return true;
}

bool trace_vital_extremes(struct trace *trace, int64_t process, struct range range,
                          struct vital_extremes *extremes) {
  memset(extremes, UNMEASURED, VITAL_COUNT * sizeof *extremes);
  trace_visit_vitals(trace, process, range, widen_extremes, extremes);
  for (int vital = 0; vital < VITAL_COUNT; vital++)
    if (extremes[vital].first >= 0) return true;
  return false;
}

struct painter {
  struct grid grid;
  struct vitals *columns;
  struct vitals before;
  unsigned totals;  // a bit for each vital that is one
};

static int64_t growth_in_a_second(int64_t from, int64_t to, double seconds) {
  return from < 0 || to < from || seconds <= 0
             ? UNMEASURED
             : (int64_t)MIN((double)(to - from) / seconds + 0.5, (double)LATEST_NS);
}

// Paints the time from the reading before until this one.
static bool paint_reading(void *context, const struct vitals *vitals) {
  struct painter *painter = context;
  struct vitals shown = painter->before;
  painter->before = *vitals;
  if (shown.time_ns < 0) return true;
  int64_t length_ns = vitals->time_ns - shown.time_ns;
  for (unsigned rest = painter->totals; rest; rest &= rest - 1) {
    int vital = __builtin_ctz(rest);
    shown.value[vital] =
        growth_in_a_second(shown.value[vital], vitals->value[vital], (double)length_ns / NS_PER_S);
  }
  struct column_span span =
      grid_span(painter->grid, shown.time_ns, shown.time_ns + MIN(length_ns, READING_LASTS_NS));
  for (size_t i = span.first; i < span.last; i++)
    for (int vital = 0; vital < VITAL_COUNT; vital++)
      painter->columns[i].value[vital] = MAX(painter->columns[i].value[vital], shown.value[vital]);
  return true;
}

void trace_vital_columns(struct trace *trace, int64_t process, struct grid grid, struct vitals *columns) {
  for (size_t i = 0; i < grid.count; i++) {
    memset(&columns[i], UNMEASURED, sizeof columns[i]);
    columns[i].time_ns = column_range(grid, i).from_ns;
  }
  struct painter painter = {grid, columns, .before.time_ns = UNMEASURED};
  for (int vital = 0; vital < VITAL_COUNT; vital++)
    painter.totals |= (unsigned)vital_is_total(vital) << vital;
  struct range range = grid_range(grid);
  trace_visit_vitals(trace, process,
                     (struct range){range.from_ns - READING_LASTS_NS, range.to_ns + READING_LASTS_NS},
                     paint_reading, &painter);
  // The last reading stands until the present, or the end of its process.
  const struct process *owner = trace_process(trace, process);
  struct vitals present;
  memset(&present, UNMEASURED, sizeof present);
  present.time_ns = owner && owner->end_ns >= 0 ? owner->end_ns : trace->recording.duration_ns;
  paint_reading(&painter, &present);
}

GArray *trace_handles(struct trace *trace, int64_t loop, int64_t *time_ns) {
  SNAPSHOT(trace);
  if (time_ns)
    *time_ns = database_measure(&trace->database, "SELECT time_ns FROM handle_readings WHERE loop = ?",
                                sql_integer(loop));
  GArray *handles = g_array_new(false, false, sizeof(struct handle));
  g_auto(scoped_query) row = database_query(&trace->database,
                                            "SELECT kind, name, callback, count, waiting, unsent_bytes, "
                                            "silent_ns, period_ns, repeats FROM handle_groups"
                                            " WHERE loop = ? ORDER BY position LIMIT ?",
                                            sql_integer(loop), sql_integer(MOST_HANDLES));
  while (query_next(&row)) {
    struct handle handle = {.kind = name_index(handle_kind_names, query_text(&row, 0)),
                            .name = reader_text(trace, &row, 1),
                            .callback = query_integer(&row, 2),
                            .count = MAX(query_small(&row, 3), 0),
                            .waiting = query_small(&row, 4),
                            .unsent_bytes = query_measure(&row, 5),
                            .silent_ns = query_measure(&row, 6),
                            .period_ns = query_measure(&row, 7),
                            .repeats = query_integer(&row, 8)};
    g_array_append_val(handles, handle);
  }
  return handles;
}
