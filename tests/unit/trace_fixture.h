// A trace in a scratch folder, written through the real writer and read through the real reader.
#pragma once

#include <criterion/criterion.h>
#include <glib/gstdio.h>

#include "trace/each.h"
#include "trace/format/file.h"
#include "trace/reader.h"
#include "trace/writer.h"

static char *folder, *path;
static struct trace_writer *writer;
static struct trace *trace;
static struct recording recording = {
    .threshold_ns = 50 * NS_PER_MS, .target_cost_ns = UNMEASURED, .target = "test"};
static struct process process = {
    .pid = 10, .runtime = "node 22.0.0", .end_ns = UNMEASURED, .pool_threads = 4};
static struct loop loop = {.tid = 10, .name = "main", .end_ns = UNMEASURED};
static GRand *dice;

static inline void begin_with(struct trace_writer_options options) {
  dice = g_rand_new_with_seed(7);
  folder = g_dir_make_tmp("loopscope-unit.XXXXXX", NULL);
  options.path = path = g_build_filename(folder, "a b?é#%.trace", NULL);
  g_autoptr(GError) error = NULL;
  writer = trace_writer_open(&options, &recording, &error);
  cr_assert(writer, "%s", error->message);
  trace_write_process(writer, &process);
  loop.process = process.id;
  trace_write_loop(writer, &loop);
  cr_assert((trace = trace_open(path, NULL)) && trace_growing(trace));
}

static inline void begin(void) {
  begin_with((struct trace_writer_options){0});
}

static inline void commit(int64_t now_ns) {
  g_autoptr(GError) error = NULL;
  recording.duration_ns = now_ns;
  cr_assert(trace_writer_commit(writer, &recording, &error), "%s", error ? error->message : "");
  trace_refresh(trace);
}

static inline void finish(void) {
  recording.complete = true;
  cr_assert(trace_writer_close(g_steal_pointer(&writer), &recording, NULL));
  trace_refresh(trace);
}

static inline void end(void) {
  cr_expect_null(trace ? trace_damage(trace) : NULL);
  trace_close(trace);
  if (writer) trace_writer_discard(writer);
  file_remove(path);
  g_rmdir(folder);
  g_rand_free(dice);
}

// From 1 to 2 to the power of `bits`, with each power about as likely.
static inline int64_t any_length(int bits) {
  return 1 + (int64_t)(g_rand_double(dice) * (double)(INT64_C(1) << g_rand_int_range(dice, 0, bits + 1)));
}

static inline int64_t overlap(int64_t from, int64_t to, int64_t start, int64_t stop) {
  return MAX(MIN(to, stop) - MAX(from, start), 0);
}
