#include "tests/unit/trace_fixture.h"
#include "trace/format/schema.h"

TestSuite(trace_pools, .init = begin, .fini = end);

enum { WORKERS = 4, COLUMNS = 30 };
static const char *const kinds[] = {"fs.open", "fs.read", "zlib"};

static GArray *write_work(int count) {
  GArray *all = g_array_new(false, false, sizeof(struct work));
  int64_t free_ns[WORKERS] = {0}, latest_ns = 0;
  for (int i = 0; i < count; i++) {
    int worker = 0, bits = 10 + i / 3000 % 5 * 4;
    for (int other = 1; other < WORKERS; other++) worker = free_ns[other] < free_ns[worker] ? other : worker;
    struct work work = {0,
                        process.id,
                        loop.id,
                        kinds[worker % 3],
                        i % 7 ? NULL : "/srv/é",
                        worker + 1,
                        .queued_ns = free_ns[worker],
                        .closed = true};
    work.started_ns = work.queued_ns + any_length(bits);
    free_ns[worker] = work.finished_ns = work.started_ns + any_length(i % 2000 ? bits : 35);
    work.called_back_ns = i % 100 ? work.finished_ns + any_length(20) : UNMEASURED;
    trace_write_work(writer, &work);
    g_array_append_val(all, work);
    latest_ns = MAX(latest_ns, work.finished_ns);
    if (i % 211 == 0 || i == count - 1) commit(latest_ns);
  }
  return all;
}

Test(trace_pools, work_comes_back_as_it_was) {
  g_autoptr(GArray) all = write_work(20000), again = trace_work(trace, process.id, 0, ALL_TIME, SIZE_MAX);
  cr_assert_eq(again->len, all->len);
  int wrong = 0;
  EACH (struct work, found, again) {
    const struct work *work = &g_array_index(all, struct work, found->id - 1);
    wrong += strcmp(found->kind, work->kind) != 0 || g_strcmp0(found->detail, work->detail) ||
             found->worker != work->worker || found->loop != loop.id ||
             memcmp(&found->queued_ns, &work->queued_ns, 4 * sizeof(int64_t)) != 0;
  }
  cr_assert_eq(wrong, 0);
  g_autoptr(GArray) stored = trace_work_kinds(trace, process.id, ALL_TIME);
  g_autoptr(GArray) counted = trace_work_kinds(trace, process.id, (struct range){0, INT64_MAX - 1});
  cr_assert(stored->len == 3 && memcmp(stored->data, counted->data, 3 * sizeof(struct work_kind)) == 0);
}

Test(trace_pools, worker_columns_are_exact_at_every_zoom) {
  g_autoptr(GArray) all = write_work(40000);
  for (int64_t width = 200; width < 1000 * NS_PER_S; width *= 10) {
    for (int round = 0; round < 4; round++) {
      int64_t from =
          (g_array_index(all, struct work, g_rand_int_range(dice, 0, all->len)).started_ns / width - 9) *
          width;
      struct worker_column columns[WORKERS][COLUMNS];
      int64_t exact[WORKERS][COLUMNS] = {0};
      trace_worker_columns(trace, process.id, (struct grid){from, width, COLUMNS}, 1, WORKERS, columns[0]);
      EACH (struct work, work, all)
        for (int i = 0; i < COLUMNS; i++)
          exact[work->worker - 1][i] +=
              overlap(from + i * width, from + (i + 1) * width, work->started_ns, work->finished_ns);
      for (int i = 0; i < WORKERS * COLUMNS; i++) {
        const struct worker_column *column = &columns[i / COLUMNS][i % COLUMNS];
        cr_assert_eq(column->busy_ns, exact[i / COLUMNS][i % COLUMNS], "%ld wide at %ld", width, from);
        cr_assert(g_strcmp0(column->kind, column->busy_ns ? kinds[i / COLUMNS % 3] : NULL) == 0);
      }
    }
  }
}

Test(trace_pools, depth_columns_are_exact_at_every_zoom) {
  enum { COUNT = 50000 };
  static struct pool_depth depths[COUNT + 1];
  for (int i = 0; i < COUNT; i++) {
    depths[i].queued = (int32_t)any_length(10);
    trace_write_pool_depth(writer, process.id, &depths[i]);
    depths[i + 1].time_ns = depths[i].time_ns + any_length(10 + i / 3000 % 5 * 5);
    if (i % 301 == 0 || i == COUNT - 1) commit(depths[i + 1].time_ns);
  }
  for (int64_t width = 500; width < 1000 * NS_PER_S; width *= 10) {
    for (int round = 0; round < 4; round++) {
      int64_t from = (depths[round ? g_rand_int_range(dice, 0, COUNT) : COUNT].time_ns / width - 9) * width;
      struct pool_column columns[COLUMNS];
      trace_pool_columns(trace, process.id, (struct grid){from, width, COLUMNS}, columns);
      for (int i = 0; i < COLUMNS; i++) {
        int32_t most = UNMEASURED;
        for (int j = 0; j < COUNT; j++)
          if (overlap(from + i * width, from + (i + 1) * width, depths[j].time_ns, depths[j + 1].time_ns))
            most = MAX(most, depths[j].queued);
        cr_assert_eq(columns[i].queued, most, "%ld wide at %ld", width, from);
      }
    }
  }
}

Test(trace_pools, outstanding_work_is_timed_so_far_and_counted_once) {
  struct work work = {0, process.id, loop.id, "fs.open", "/fifo", 0, 100, UNMEASURED, UNMEASURED, UNMEASURED};
  trace_write_work(writer, &work);
  commit(1100);
  g_autoptr(GArray) waiting = trace_work_kinds(trace, process.id, ALL_TIME);
  struct work_kind *kind = (struct work_kind *)waiting->data;
  cr_assert(kind->outstanding == 1 && kind->wait_ns.max == 1000 && kind->run_ns.max == UNMEASURED);
  work.worker = 2, work.started_ns = 1200, work.finished_ns = 1500, work.closed = true;
  trace_write_work(writer, &work);
  commit(2000);
  g_autoptr(GArray) done = trace_work_kinds(trace, process.id, ALL_TIME),
                    open = trace_outstanding_work(trace, process.id, 9);
  kind = (struct work_kind *)done->data;
  cr_assert(open->len == 0 && kind->count == 1 && kind->wait_ns.max == 1100 && kind->run_ns.max == 300);
}

Test(trace_pools, kinds_and_details_keep_to_their_limits) {
  g_autofree char *detail = g_strnfill(3 * LONGEST_TEXT, 'x');
  for (int i = 0; i < 1000; i++) {
    g_autofree char *kind = g_strdup_printf("kind %d", i);
    trace_write_work(writer,
                     &(struct work){0, process.id, loop.id, kind, detail, 1, i, i, i, i, .closed = true});
  }
  commit(1000);
  g_autoptr(GArray) tallies = trace_work_kinds(trace, process.id, ALL_TIME),
                    all = trace_work(trace, process.id, 0, ALL_TIME, 2000);
  cr_assert(tallies->len == MOST_WORK_KINDS + 1 && all->len == 1000);
  EACH (struct work, work, all) cr_assert_eq(strlen(work->detail), LONGEST_TEXT);
  cr_assert_str_eq(g_array_index(all, struct work, 999).kind, "other");
}
