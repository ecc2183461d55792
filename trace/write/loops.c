// A loop's ticks, with the totals and summaries that follow from them, and its profile.
#include <string.h>

#include "trace/format/summary.h"
#include "trace/histogram.h"
#include "trace/write/internal.h"

#define TEN_VALUES "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
// An open wait that reaches this close to the present is still going on.
#define PRESENT_NS (50 * NS_PER_MS)

struct loop_writer {
  int64_t id;
  struct trace_writer *writer;
  struct series ticks, profile;
  struct summary totals;  // its depths are the latest
  bool totals_changed;
  struct tick open_tick;
  int64_t open_lag_ns;
  bool open, open_stored;
  int64_t stored_wait_ns;  // when the wait of the stored open tick began, or UNMEASURED
  struct summariser summariser;
  struct histogram delays;
};

static void store_summary(void *context, int64_t scale_ns, int64_t start_ns, const struct summary *summary) {
  struct loop_writer *loop = context;
  if (loop->writer->held_back) return;
  struct value values[SUMMARY_VALUES + 5] = {sql_integer(loop->id), sql_integer(scale_ns),
                                             sql_integer(start_ns)};
  summary_to_values(summary, values + 3);
  values[SUMMARY_VALUES + 3] = sql_integer(summary->max_lag_ns ? summary->max_lag_end_ns - start_ns : 0);
  writer_change_values(loop->writer,
                       "REPLACE INTO loop_summaries VALUES(" TEN_VALUES TEN_VALUES "?, ?, ?, ?, ?, ?, ?, ?)",
                       values);
}

static struct loop_writer *loop_of(struct trace_writer *writer, int64_t id) {
  if (writer->last_loop && writer->last_loop->id == id) return writer->last_loop;
  struct loop_writer *loop = g_hash_table_lookup(writer->loops, &id);
  if (!loop) {
    loop = g_new0(struct loop_writer, 1);
    loop->id = id;
    loop->writer = writer;
    loop->ticks = (struct series){.owner = id, .id = SERIES_TICKS};
    loop->profile = (struct series){.owner = id, .id = SERIES_PROFILE};
    loop->stored_wait_ns = UNMEASURED;
    loop->summariser.store = store_summary;
    loop->summariser.context = loop;
    memset(loop->totals.depth, UNMEASURED, sizeof loop->totals.depth);
    g_hash_table_insert(writer->loops, &loop->id, loop);
  }
  return writer->last_loop = loop;
}

void trace_write_tick(struct trace_writer *writer, int64_t id, const struct tick *tick) {
  struct loop_writer *loop = loop_of(writer, id);
  int64_t row[TICK_COLUMNS];
  tick_to_row(tick, row);
  series_add(writer, &loop->ticks, row, NULL);
  summariser_add(&loop->summariser, tick);
  loop->totals.ticks += tick->iterations;
  for (int segment = 0; segment < SEGMENT_COUNT; segment++)
    if (tick->segment_ns[segment] > 0)
      loop->totals.state_ns[segment_phase(segment)] += tick->segment_ns[segment];
  for (int depth = 0; depth < DEPTH_COUNT; depth++)
    if (tick->depth[depth] >= 0) loop->totals.depth[depth] = tick->depth[depth];
  histogram_add(&loop->delays, tick->lag_ns);
  loop->totals_changed = true;
  loop->open = false;
  writer_pace(writer);
}

void trace_write_open_tick(struct trace_writer *writer, int64_t id, const struct tick *tick, int64_t lag_ns) {
  if (!tick && !g_hash_table_contains(writer->loops, &id)) return;
  struct loop_writer *loop = loop_of(writer, id);
  loop->open = tick != NULL;
  loop->open_lag_ns = lag_ns;
  if (!tick) return;
  if (memcmp(loop->open_tick.depth, tick->depth, sizeof tick->depth) != 0) loop->stored_wait_ns = UNMEASURED;
  loop->open_tick = *tick;
}

void trace_write_profile_sample(struct trace_writer *writer, int64_t loop,
                                const struct profile_sample *sample) {
  int64_t row[SAMPLE_COLUMNS];
  sample_to_row(sample, row);
  series_add(writer, &loop_of(writer, loop)->profile, row, NULL);
}

// When the open tick's wait began, if it is waiting at this instant; otherwise UNMEASURED.
static int64_t waiting_since(const struct loop_writer *loop, int64_t now_ns) {
  const struct tick *tick = &loop->open_tick;
  for (int segment = SEGMENT_WAIT + 1; segment < SEGMENT_COUNT; segment++)
    if (tick->segment_ns[segment] > 0) return UNMEASURED;
  int64_t end_ns = tick_end_ns(tick), wait_ns = tick->segment_ns[SEGMENT_WAIT];
  return wait_ns > 0 && loop->open_lag_ns == 0 && end_ns > now_ns - PRESENT_NS ? end_ns - wait_ns
                                                                               : UNMEASURED;
}

// A wait is stored once, and readers extend it to the present, so that an idle loop costs a commit nothing.
static void store_open_tick(struct trace_writer *writer, struct loop_writer *loop, int64_t now_ns) {
  int64_t wait_ns = loop->open ? waiting_since(loop, now_ns) : UNMEASURED;
  if (loop->open && (wait_ns == UNMEASURED || wait_ns != loop->stored_wait_ns)) {
    int64_t row[TICK_COLUMNS];
    tick_to_row(&loop->open_tick, row);
    block_pack(writer->scratch, series_layout(SERIES_TICKS), row, 1, writer->bytes);
    writer_change(writer, "REPLACE INTO open_ticks VALUES(?, ?, ?, ?)", sql_integer(loop->id),
                  sql_blob(writer->bytes), sql_integer(loop->open_lag_ns),
                  sql_integer(wait_ns != UNMEASURED));
  } else if (!loop->open && loop->open_stored) {
    writer_change(writer, "DELETE FROM open_ticks WHERE loop = ?", sql_integer(loop->id));
  }
  loop->open_stored = loop->open;
  loop->stored_wait_ns = wait_ns;
}

static void store_totals(struct trace_writer *writer, struct loop_writer *loop) {
  if (!loop->totals_changed) return;
  loop->totals_changed = false;
  loop->totals.max_lag_ns = loop->delays.max;
  histogram_pack(&loop->delays, writer->bytes);
  struct value values[SUMMARY_VALUES + 3] = {sql_integer(loop->id)};
  summary_to_values(&loop->totals, values + 1);
  values[SUMMARY_VALUES + 1] = sql_blob(writer->bytes);
  writer_change_values(writer, "REPLACE INTO loop_totals VALUES(" TEN_VALUES TEN_VALUES "?, ?, ?, ?, ?, ?)",
                       values);
}

void loops_flush(struct trace_writer *writer, int64_t now_ns) {
  GHashTableIter loops;
  g_hash_table_iter_init(&loops, writer->loops);
  for (struct loop_writer *loop; g_hash_table_iter_next(&loops, NULL, (void **)&loop);) {
    series_flush(writer, &loop->ticks);
    series_flush(writer, &loop->profile);
    store_totals(writer, loop);
    store_open_tick(writer, loop, now_ns);
    writer_pace(writer);
  }
}

static gboolean finish(void *id, void *value, void *context) {
  (void)id;
  struct trace_writer *writer = context;
  struct loop_writer *loop = value;
  series_seal(writer, &loop->ticks);
  series_seal(writer, &loop->profile);
  summariser_finish(&loop->summariser);
  store_totals(writer, loop);
  store_open_tick(writer, loop, INT64_MAX);
  series_clear(writer, &loop->ticks);
  series_clear(writer, &loop->profile);
  g_free(loop);
  writer->last_loop = NULL;
  writer_pace(writer);
  return true;
}

void loops_finish(struct trace_writer *writer, int64_t id) {
  void *loop;
  if (id == 0)
    g_hash_table_foreach_remove(writer->loops, finish, writer);
  else if (g_hash_table_steal_extended(writer->loops, &id, NULL, &loop))
    finish(NULL, loop, writer);
}
