#include "cli/reading.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "viewer/text.h"

enum { FIRST_PROGRESS_US = 500000, PROGRESS_EVERY_US = 100000 };

// It leaves the cursor at the start of its line, so that output to the same terminal replaces it.
static void show_progress(void *context) {
  struct reading *reading = context;
  reading->blocks_read++;
  if (g_get_monotonic_time() < reading->next_progress_us) return;
  reading->next_progress_us = g_get_monotonic_time() + PROGRESS_EVERY_US;
  if (!reading->progress_shown) reading->blocks = trace_block_count(reading->trace, reading->range);
  reading->progress_shown = true;
  fprintf(stderr, "%3d%%\r", (int)MIN(100 * reading->blocks_read / MAX(reading->blocks, 1), 99));
}

static bool parse_bound(const struct reading *reading, const char *option, const char *text, int64_t *ns,
                        GError **error) {
  if (!text || parse_time(text, trace_recording(reading->trace), ns, error)) return true;
  g_prefix_error(error, "%s: ", option);
  return false;
}

bool reading_open(struct reading *reading, const char *path, GError **error) {
  reading->range = ALL_TIME;
  reading->trace = trace_open(path, error);
  if (!reading->trace || !parse_bound(reading, "--from", reading->from, &reading->range.from_ns, error) ||
      !parse_bound(reading, "--to", reading->to, &reading->range.to_ns, error))
    return false;
  int64_t duration_ns = trace_recording(reading->trace)->duration_ns;
  if (reading->range.from_ns > duration_ns)
    return fail_usage(error, "--from is past the end of the recording, which lasted %s",
                      format_duration(duration_ns).text);
  if (reading->range.from_ns >= reading->range.to_ns)
    return fail_usage(error, "--to must be later than --from");
  reading->next_progress_us = g_get_monotonic_time() + FIRST_PROGRESS_US;
  if (isatty(STDERR_FILENO)) trace_watch_blocks(reading->trace, show_progress, reading);
  return true;
}

bool reading_check_sound(const struct trace *trace, GError **error) {
  return !trace_damage(trace) ||
         fail(error, "%s is damaged (%s), so that was only the part that could be read", trace_path(trace),
              trace_damage(trace));
}

bool reading_finish(struct reading *reading, GError **error) {
  bool written = fflush(stdout) == 0 && !ferror(stdout);
  if (!written) return fail(error, "cannot write the output: %s", g_strerror(errno));
  if (reading->progress_shown) fputs("    \r", stderr);
  return reading_check_sound(reading->trace, error);
}

void reading_clear(struct reading *reading) {
  trace_close(reading->trace);
  g_free(reading->from);
  g_free(reading->to);
}
