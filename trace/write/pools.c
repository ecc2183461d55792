// A pool's work and depths, with the totals that follow from them.
#include "trace/histogram.h"
#include "trace/write/internal.h"

struct kind_totals {
  int64_t id, count;
  char *name;
  bool changed;
  struct histogram waits, runs;
};

struct pool_writer {
  int64_t process;
  struct series work[POOL_SCALES + 1], depths[POOL_SCALES + 1];
  GHashTable *kinds;  // by name
  int32_t workers, max_queued;
  struct pool_depth now;
  bool changed;
};

static void free_kind(void *value) {
  struct kind_totals *kind = value;
  g_free(kind->name);
  g_free(kind);
}

static struct pool_writer *pool_of(struct trace_writer *writer, int64_t process) {
  if (writer->last_pool && writer->last_pool->process == process) return writer->last_pool;
  struct pool_writer *pool = g_hash_table_lookup(writer->pools, &process);
  if (pool) return writer->last_pool = pool;
  pool = g_new(struct pool_writer, 1);
  *pool = (struct pool_writer){.process = process,
                               .kinds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_kind),
                               .max_queued = UNMEASURED,
                               .now = {UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED}};
  for (int i = 0; i <= POOL_SCALES; i++) {
    bool last = i == POOL_SCALES;
    pool->work[i] = (struct series){process, SERIES_WORK + i, .coarser = last ? NULL : &pool->work[i + 1]};
    pool->depths[i] =
        (struct series){process, SERIES_DEPTHS + i, .coarser = last ? NULL : &pool->depths[i + 1]};
  }
  g_hash_table_insert(writer->pools, &pool->process, pool);
  return writer->last_pool = pool;
}

static struct kind_totals *kind_of(struct trace_writer *writer, struct pool_writer *pool, const char *name) {
  struct kind_totals *kind = g_hash_table_lookup(pool->kinds, name);
  if (kind) return kind;
  if (g_hash_table_size(pool->kinds) >= MOST_WORK_KINDS && !g_str_equal(name, "other"))
    return kind_of(writer, pool, "other");
  kind = g_new0(struct kind_totals, 1);
  kind->id = ++writer->last_id.work_kind;
  kind->name = g_strdup(name);
  g_hash_table_insert(pool->kinds, kind->name, kind);
  return kind;
}

static void write_closed_work(struct trace_writer *writer, struct pool_writer *pool,
                              const struct work *work) {
  struct kind_totals *kind = kind_of(writer, pool, work->kind ? work->kind : "unknown");
  int64_t row[WORK_COLUMNS];
  work_to_row(work, row);
  row[WORK_KIND] = kind->id;
  kind->count++;
  kind->changed = true;
  if (work->queued_ns >= 0 && work->started_ns >= 0) histogram_add(&kind->waits, row[WORK_WAIT]);
  if (work->started_ns >= 0 && work->finished_ns >= 0) histogram_add(&kind->runs, row[WORK_RUN]);
  series_add(writer, &pool->work[0], row, work->detail);
}

void trace_write_work(struct trace_writer *writer, struct work *work) {
  struct pool_writer *pool = pool_of(writer, work->process);
  pool->workers = MAX(pool->workers, work->worker);
  pool->changed = true;
  if (work->id && work->closed)
    writer_change(writer, "DELETE FROM open_work WHERE id = ?", sql_integer(work->id));
  if (!work->id) work->id = ++writer->last_id.work;
  if (work->closed)
    write_closed_work(writer, pool, work);
  else
    writer_change(writer, "REPLACE INTO open_work VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  sql_integer(work->id), sql_integer(work->process), sql_reference(work->loop),
                  sql_text(work->kind ? work->kind : "unknown"), sql_text(work->detail),
                  sql_reference(work->worker), sql_measure(work->queued_ns), sql_measure(work->started_ns),
                  sql_measure(work->finished_ns), sql_measure(work->called_back_ns),
                  sql_integer(work->cancelled));
  writer_pace(writer);
}

void trace_write_pool_depth(struct trace_writer *writer, int64_t process, const struct pool_depth *depth) {
  struct pool_writer *pool = pool_of(writer, process);
  const struct pool_depth before = pool->now;
  if (before.time_ns >= 0 && depth->time_ns > before.time_ns)
    series_add(writer, &pool->depths[0],
               (int64_t[]){before.time_ns, depth->time_ns, before.queued, before.running, before.finished},
               NULL);
  pool->now = *depth;
  pool->now.time_ns = MAX(depth->time_ns, MAX(before.time_ns, 0));
  pool->max_queued = MAX(pool->max_queued, depth->queued);
  pool->changed = true;
  writer_pace(writer);
}

static struct value greatest(const struct histogram *histogram) {
  return sql_measure(histogram->count ? histogram->max : UNMEASURED);
}

static void store_totals(struct trace_writer *writer, struct pool_writer *pool) {
  writer_change(writer, "REPLACE INTO pools VALUES(?, ?, ?, ?, ?, ?, ?)", sql_integer(pool->process),
                sql_integer(pool->workers), sql_measure(pool->max_queued), sql_measure(pool->now.time_ns),
                sql_measure(pool->now.queued), sql_measure(pool->now.running),
                sql_measure(pool->now.finished));
  GHashTableIter kinds;
  g_hash_table_iter_init(&kinds, pool->kinds);
  for (struct kind_totals *kind; g_hash_table_iter_next(&kinds, NULL, (void **)&kind);) {
    if (!kind->changed) continue;
    kind->changed = false;
    histogram_pack(&kind->waits, writer->bytes);
    histogram_pack(&kind->runs, writer->more_bytes);
    writer_change(writer, "REPLACE INTO work_kinds VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  sql_integer(kind->id), sql_integer(pool->process), sql_text(kind->name),
                  sql_integer(kind->count), sql_integer(kind->waits.sum), greatest(&kind->waits),
                  sql_integer(kind->runs.sum), greatest(&kind->runs), sql_blob(writer->bytes),
                  sql_blob(writer->more_bytes));
  }
}

static void flush(void *id, void *value, void *context) {
  (void)id;
  struct pool_writer *pool = value;
  if (!pool->changed) return;
  pool->changed = false;
  series_flush(context, &pool->work[0]);
  series_flush(context, &pool->depths[0]);
  store_totals(context, pool);
  writer_pace(context);
}

void pools_flush(struct trace_writer *writer) {
  g_hash_table_foreach(writer->pools, flush, writer);
}

static gboolean finish(void *id, void *value, void *context) {
  struct trace_writer *writer = context;
  struct pool_writer *pool = value;
  flush(id, pool, writer);
  for (int i = 0; i <= POOL_SCALES; i++) {
    series_clear(writer, &pool->work[i]);
    series_clear(writer, &pool->depths[i]);
  }
  g_hash_table_unref(pool->kinds);
  g_free(pool);
  writer->last_pool = NULL;
  return true;
}

void pools_finish(struct trace_writer *writer, int64_t process) {
  void *pool;
  if (process == 0)
    g_hash_table_foreach_remove(writer->pools, finish, writer);
  else if (g_hash_table_steal_extended(writer->pools, &process, NULL, &pool))
    finish(NULL, pool, writer);
}
