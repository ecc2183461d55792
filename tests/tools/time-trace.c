// Measures the CPU time of the writer and of queries, for the benchmarks. Prints one figure a line.
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "trace/each.h"
#include "trace/reader.h"
#include "trace/writer.h"

enum { COLUMNS = 300, WORKERS = 4 };

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double time_grid(struct trace *trace, struct grid grid, bool pool) {
  static struct loop_column loop_columns[COLUMNS];
  static struct pool_column pool_columns[COLUMNS];
  static struct worker_column worker_columns[COLUMNS * WORKERS];
  double began = cpu_seconds();
  if (pool) {
    trace_pool_columns(trace, 1, grid, pool_columns);
    trace_worker_columns(trace, 1, grid, 1, WORKERS, worker_columns);
  } else {
    trace_loop_columns(trace, 1, grid, loop_columns);
  }
  return cpu_seconds() - began;
}

// The slowest zoom, in milliseconds, each zoom being the mean of several places.
static void time_columns(struct trace *trace, bool pool) {
  enum { PLACES = 7 };
  int64_t duration_ns = trace_recording(trace)->duration_ns;
  double worst = 0;
  for (int64_t decade = 1; decade < duration_ns / COLUMNS * 10; decade *= 10) {
    for (int64_t width_ns = decade; width_ns < 10 * decade; width_ns = width_ns * 5 / 2 / decade * decade) {
      double total = 0;
      for (int place = 0; place < PLACES; place++) {
        int64_t from_ns = MAX(duration_ns - width_ns * COLUMNS, 0) / PLACES * place / width_ns * width_ns;
        total += time_grid(trace, (struct grid){from_ns, width_ns, COLUMNS}, pool);
      }
      worst = MAX(worst, total / PLACES);
    }
  }
  printf("%.1f\n", worst * 1e3);
}

// Writes loop 1's first ticks again and again, as a loop of a million ticks a second would be committed.
static bool time_writer(struct trace *trace, const char *path, GError **error) {
  enum { SAMPLE = 100000, ROUNDS = 50 };
  g_autoptr(GArray) ticks = trace_ticks(trace, 1, ALL_TIME, SAMPLE);
  struct tick *first = (struct tick *)ticks->data;
  int64_t round_ns = tick_end_ns(&first[ticks->len - 1]) - first->start_ns;
  struct recording recording = {0};
  struct trace_writer *writer =
      trace_writer_open(&(struct trace_writer_options){path, true}, &recording, error);
  if (!writer) return false;
  double began = cpu_seconds();
  for (int round = 0; round < ROUNDS; round++) {
    for (struct tick *tick = first; tick < first + ticks->len; tick++) {
      trace_write_tick(writer, 1, tick);
      tick->start_ns += round_ns;
    }
    recording.duration_ns += round_ns;
    trace_writer_commit(writer, &recording, NULL);
  }
  printf("%.1f\n", ROUNDS * ticks->len / (cpu_seconds() - began) / 1e6);
  return trace_writer_close(writer, &recording, error);
}

// Writes each sample's stack again: microseconds for one, storing the new ones included.
static bool time_stacks(struct trace *trace, const char *path, GError **error) {
  g_autoptr(GArray) entries = trace_profile(trace, (struct profile_filter){0}, ALL_TIME);
  struct recording recording = {0};
  struct trace_writer *writer =
      trace_writer_open(&(struct trace_writer_options){path, true}, &recording, error);
  if (!writer) return false;
  double seconds = 0, samples = 0;
  EACH (struct profile_entry, entry, entries) {
    g_autoptr(GArray) stack = trace_stack(trace, entry->stack);
    double began = cpu_seconds();
    for (int64_t i = 0; i < entry->samples; i++)
      trace_write_stack(writer, (struct frame *)stack->data, stack->len);
    seconds += cpu_seconds() - began;
    samples += (double)entry->samples;
  }
  printf("%.1f\n", seconds / samples * 1e6);
  return trace_writer_close(writer, &recording, error);
}

static void time_profile(struct trace *trace) {
  double began = cpu_seconds();
  g_array_unref(trace_profile(trace, (struct profile_filter){0}, ALL_TIME));
  printf("%.1f\n", (cpu_seconds() - began) * 1e3);
}

int main(int argc, char **argv) {
  g_autoptr(GError) error = NULL;
  struct trace *trace = argc >= 3 ? trace_open(argv[2], &error) : NULL;
  if (trace && argc == 4)
    (strcmp(argv[1], "stacks") == 0 ? time_stacks : time_writer)(trace, argv[3], &error);
  else if (trace && strcmp(argv[1], "profile") == 0)
    time_profile(trace);
  else if (trace)
    time_columns(trace, strcmp(argv[1], "pool") == 0);
  if (error || !trace)
    fprintf(stderr, "%s\n",
            error ? error->message : "usage: time-trace loop|pool|profile TRACE, or write|stacks TRACE NEW");
  trace_close(trace);
  return error || !trace;
}
