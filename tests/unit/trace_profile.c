// The profile with its stacks, and vitals and handles.
#include "tests/unit/trace_fixture.h"

TestSuite(trace_profile, .fini = end);

enum { DEEPEST = 40 };
#define SAMPLE_NS (10 * NS_PER_MS)

// A stack that follows from its seed, and that shares its outer frames with others.
static size_t make_stack(int seed, struct frame *frames) {
  size_t count = 1 + (size_t)seed % DEEPEST;
  for (size_t i = 0; i < count; i++)
    frames[count - 1 - i] = (struct frame){
        FRAME_JS, i % 2, "f", "/srv/app.js",       i + 6 < count ? (int)i : (seed / 7 + (int)i) % 5000,
        3,        1,     2,   i % 3 ? NULL : "pg", i < 2,
        i == 5};
  return count;
}

static void expect_stack(int64_t id, int seed) {
  struct frame expected[DEEPEST];
  g_autoptr(GArray) stack = trace_stack(trace, id);
  cr_assert_eq(stack->len, make_stack(seed, expected), "seed %d", seed);
  bool same = true;
  for (guint i = 0; i < stack->len; i++) {
    const struct frame *a = &g_array_index(stack, struct frame, i), *b = &expected[i];
    same &= a->line == b->line && a->awaiting == b->awaiting && a->minified == b->minified &&
            a->application == b->application && a->function_line == 1 && a->function_column == 2 &&
            g_strcmp0(a->package, b->package) == 0;
  }
  cr_assert(same, "seed %d", seed);
}

static int64_t write_stack(int seed) {
  struct frame frames[DEEPEST];
  return trace_write_stack(writer, frames, make_stack(seed, frames));
}

Test(trace_profile, stacks_come_back_as_they_were_while_the_trace_grows) {
  begin();
  int64_t ids[3000];
  for (int seed = 0; seed < 3000; seed++) {
    ids[seed] = write_stack(seed);
    if (seed % 97) continue;
    commit(seed);
    expect_stack(ids[seed], seed);
  }
  commit(3000);
  for (int seed = 0; seed < 3000; seed++) {
    expect_stack(ids[seed], seed);
    cr_assert_eq(write_stack(seed), ids[seed]);
  }
}

struct tally {
  int64_t last_ns, count, weight_ns;
  bool disordered;
};

static bool tally_sample(void *context, G_GNUC_UNUSED int64_t id, const struct profile_sample *sample) {
  struct tally *tally = context;
  *tally = (struct tally){sample->time_ns, tally->count + 1, tally->weight_ns + sample->weight_ns,
                          tally->disordered || sample->time_ns < tally->last_ns};
  return true;
}

Test(trace_profile, any_range_and_filter_gives_its_samples_in_order_and_summed) {
  enum { COUNT = 20000 };
  static struct profile_sample samples[COUNT];
  begin();
  int64_t request = trace_write_request(writer, &(struct request){"GET", "/"});
  for (int i = 0; i < COUNT; i++) {
    samples[i] = (struct profile_sample){(i + g_rand_int_range(dice, 0, 30)) * SAMPLE_NS,
                                         g_rand_int_range(dice, 1, 20) * NS_PER_MS,
                                         write_stack(i % 50),
                                         i % 3 ? request : 0,
                                         i % 5 ? PHASE_POLL : PHASE_TIMERS,
                                         i % 7 ? CAUSE_CPU : CAUSE_GC};
    trace_write_profile_sample(writer, loop.id, &samples[i]);
    if (i % 500 == 499) commit(i * SAMPLE_NS);
  }
  for (int round = 0; round < 24; round++) {
    struct profile_filter filter = {round % 2 ? loop.id : 0, round % 4 < 2 ? 0 : 1 << PHASE_TIMERS,
                                    (int64_t[]){0, request, NO_REQUEST}[round % 3]};
    int64_t from_ns = g_rand_int_range(dice, 0, COUNT) * SAMPLE_NS;
    struct range range = round < 4 ? ALL_TIME : (struct range){from_ns, from_ns + any_length(38)};
    int64_t count = 0, weight_ns = 0, gc_ns = 0;
    for (const struct profile_sample *sample = samples; sample < samples + COUNT; sample++) {
      if (sample->time_ns < range.from_ns || sample->time_ns >= range.to_ns ||
          (filter.phases && sample->phase != PHASE_TIMERS) ||
          (filter.request && (filter.request == request) != (sample->request == request)))
        continue;
      count++, weight_ns += sample->weight_ns, gc_ns += sample->cause == CAUSE_GC ? sample->weight_ns : 0;
    }
    struct tally tally = {0};
    trace_visit_profile(trace, filter, range, tally_sample, &tally);
    cr_assert(tally.count == count && tally.weight_ns == weight_ns && !tally.disordered, "round %d", round);
    g_autoptr(GArray) entries = trace_profile(trace, filter, range);
    EACH (struct profile_entry, entry, entries)
      count -= entry->samples, weight_ns -= entry->weight_ns,
          gc_ns -= entry->cause == CAUSE_GC ? entry->weight_ns : 0;
    cr_assert(count == 0 && weight_ns == 0 && gc_ns == 0, "round %d", round);
  }
}

static int seed_at(int64_t time_ns) {
  return (int)(time_ns / SAMPLE_NS * 13);
}

static bool check_sample(void *context, G_GNUC_UNUSED int64_t id, const struct profile_sample *sample) {
  if (++*(int64_t *)context % 20 != 1) return true;
  expect_stack(sample->stack, seed_at(sample->time_ns));
  cr_assert_eq(atol(trace_request(trace, sample->request)->route), sample->time_ns / NS_PER_S);
  return true;
}

// Every sample has a new stack, and every second a new request and a new timer. Returns the most bytes on
// disk.
static int64_t record_novelty(int seconds) {
  int64_t peak_bytes = 0;
  struct episode stall = {0,
                          EPISODE_STALL,
                          process.id,
                          loop.id,
                          0,
                          1,
                          .stack = write_stack(39),
                          .request = trace_write_request(writer, &(struct request){"GET", "/first"})};
  trace_write_episode(writer, &stall, NULL, 0);
  for (int64_t ns = 0; ns < seconds * NS_PER_S; ns += SAMPLE_NS) {
    g_autofree char *name = g_strdup_printf("%ld%300s", ns / NS_PER_S, "");
    int64_t request = trace_write_request(writer, &(struct request){"GET", name});
    trace_write_profile_sample(writer, loop.id,
                               &(struct profile_sample){ns, SAMPLE_NS, write_stack(seed_at(ns)), request});
    if (ns % NS_PER_S) continue;
    struct handle timer = {HANDLE_TIMER,
                           .callback = trace_write_frame(writer, &(struct frame){.function = name})};
    trace_write_handles(writer, loop.id, ns, &timer, 1);
    trace_write_vitals(writer, process.id, &(struct vitals){ns, {any_length(40)}});
    commit(ns);
    struct stat file, log = {0};
    stat(path, &file);
    file_stat_log(path, &log);
    peak_bytes = MAX(peak_bytes, file.st_size + log.st_size);
  }
  commit(seconds * NS_PER_S);
  int64_t count = 0;
  trace_visit_profile(trace, (struct profile_filter){0}, (struct range){trace_reach_ns(trace) + 1, INT64_MAX},
                      check_sample, &count);
  cr_assert_eq(count, (seconds * NS_PER_S - trace_reach_ns(trace) - 1) / SAMPLE_NS);
  expect_stack(stall.stack, 39);
  cr_assert_str_eq(trace_request(trace, stall.request)->route, "/first");
  return peak_bytes;
}

Test(trace_profile, a_profile_that_never_repeats_keeps_to_its_size_and_stays_whole) {
  begin_with((struct trace_writer_options){.max_bytes = 4000000});
  int64_t peak_bytes = record_novelty(2000);
  cr_assert(peak_bytes <= 4000000 && trace_reach_ns(trace) > 0, "%ld", peak_bytes);
  cr_assert_lt(trace_reach_ns(trace), 1900 * NS_PER_S);
}

static int64_t rows_in(const char *table) {
  g_autofree char *sql = g_strconcat("SELECT count(*) FROM ", table, NULL);
  sqlite3_stmt *row;
  sqlite3_prepare_v2(trace_database(trace), sql, -1, &row, NULL);
  cr_assert_eq(sqlite3_step(row), SQLITE_ROW);
  int64_t count = sqlite3_column_int64(row, 0);
  sqlite3_finalize(row);
  return count;
}

Test(trace_profile, what_only_dropped_samples_needed_is_dropped_too) {
  begin_with((struct trace_writer_options){.keep_ns = 20 * NS_PER_S});
  record_novelty(600);
  cr_assert(rows_in("requests") < 130 && rows_in("calls") < 100, "%ld %ld", rows_in("requests"),
            rows_in("calls"));
  cr_assert_lt(rows_in("frames WHERE file ISNULL"), 130);
}

Test(trace_profile, vitals_have_a_latest_extremes_and_columns_and_totals_become_rates) {
  begin();
  struct vitals vitals, columns[8];
  cr_assert_not(trace_latest_vitals(trace, process.id, &vitals));
  for (int64_t second = 0; second < 600; second++) {
    vitals.time_ns = second * NS_PER_S;
    vitals.value[VITAL_HEAP_BYTES] = second == 300 ? 9000 : 1000 + second;
    vitals.value[VITAL_MAJOR_FAULTS] = second * 5;
    trace_write_vitals(writer, process.id, &vitals);
    commit(vitals.time_ns + NS_PER_S / 2);
  }
  struct vitals latest;
  cr_assert(trace_latest_vitals(trace, process.id, &latest) && memcmp(&latest, &vitals, sizeof vitals) == 0);
  struct vital_extremes extremes[VITAL_COUNT], *heap = &extremes[VITAL_HEAP_BYTES];
  cr_assert(
      trace_vital_extremes(trace, process.id, (struct range){100 * NS_PER_S, 400 * NS_PER_S}, extremes));
  cr_assert(heap->first == 1100 && heap->least == 1100 && heap->last == 1399 && heap->most == 9000 &&
            heap->most_ns == 300 * NS_PER_S);
  cr_assert_eq(extremes[VITAL_TIMERS].most, UNMEASURED);
  trace_vital_columns(trace, process.id, (struct grid){0, 100 * NS_PER_S, 8}, columns);
  cr_assert(columns[2].value[VITAL_HEAP_BYTES] == 1299 && columns[3].value[VITAL_HEAP_BYTES] == 9000);
  cr_assert(columns[5].value[VITAL_HEAP_BYTES] == 1599 && columns[6].value[VITAL_HEAP_BYTES] == UNMEASURED);
  cr_assert(columns[1].value[VITAL_MAJOR_FAULTS] == 5 && columns[1].value[VITAL_TIMERS] == UNMEASURED);
  trace_vital_columns(trace, process.id, (struct grid){7 * NS_PER_S + NS_PER_MS, NS_PER_MS, 8}, columns);
  cr_assert_eq(columns[4].value[VITAL_HEAP_BYTES], 1007);
}

Test(trace_profile, handles_are_replaced_and_holding_nothing_is_not_the_same_as_not_looking) {
  begin();
  int64_t time_ns;
  g_autoptr(GArray) unseen = trace_handles(trace, loop.id, &time_ns);
  cr_assert(unseen->len == 0 && time_ns == UNMEASURED);
  const struct handle handles[] = {{HANDLE_LISTENER, ":80", 0, 1, 12, UNMEASURED},
                                   {HANDLE_CONNECTION, "to db", 0, 4, UNMEASURED, 7}};
  trace_write_handles(writer, loop.id, 5, handles, 2);
  commit(10);
  g_autoptr(GArray) held = trace_handles(trace, loop.id, NULL);
  const struct handle *second = &g_array_index(held, struct handle, 1);
  cr_assert(held->len == 2 && second->kind == HANDLE_CONNECTION && second->count == 4 &&
            second->waiting == UNMEASURED && second->unsent_bytes == 7);
  trace_write_handles(writer, loop.id, 15, NULL, 0);
  commit(20);
  g_autoptr(GArray) none = trace_handles(trace, loop.id, &time_ns);
  cr_assert(none->len == 0 && time_ns == 15);
}
