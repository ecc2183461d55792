#include "viewer/export/export.h"

#include <unistd.h>

#include "cli/command.h"
#include "cli/reading.h"
#include "viewer/wording.h"

static const struct format {
  const char *name;
  void (*write)(const struct export *export);
  bool needs_profile, holds_one_loop, binary;
} formats[] = {{"perfetto", .write = export_perfetto},
               {"folded", .write = export_folded},
               {"cpuprofile", export_cpuprofile, .needs_profile = true, .holds_one_loop = true},
               {"pprof", export_pprof, .needs_profile = true, .binary = true}};

// A process's id is also that of its first thread. After an exec it has two loops, and the busier is meant.
static bool choose_loop(struct export *export, int tid, GError **error) {
  size_t count;
  const struct loop_status *loops = trace_loops(export->trace, &count), *chosen = NULL;
  int64_t most_ns = -1;
  for (const struct loop_status *loop = loops; loop < loops + count; loop++) {
    if (tid && loop->loop.tid != tid) continue;
    struct loop_totals totals;
    trace_loop_totals(export->trace, loop->loop.id, export->range, &totals, NULL);
    if (totals.busy_ns <= most_ns) continue;
    most_ns = totals.busy_ns;
    chosen = loop;
  }
  if (!chosen && tid)
    return fail_usage(error, "--loop: thread %d ran no loop; 'loopscope report' lists those that did", tid);
  if (!chosen) return true;
  export->loop = chosen->loop.id;
  g_autofree char *name = wording_loop(export->trace, chosen->process->id, export->loop);
  if (!tid && count > 1)
    fprintf(stderr,
            "loopscope: this format holds one loop, so it has the busiest, %s; --loop chooses another\n",
            name);
  return true;
}

static int run(const struct command *command, int argc, char **argv, GError **error) {
  g_auto(scoped_reading) reading = {0};
  g_autofree char *name = NULL;
  int tid = 0;
  const GOptionEntry options[] = {
      {"format", 'f', 0, G_OPTION_ARG_STRING, &name, "perfetto, folded, cpuprofile or pprof", "FORMAT"},
      {"loop", 0, 0, G_OPTION_ARG_INT, &tid, "Only the loop of this thread, or the main loop of this process",
       "ID"},
      READING_OPTIONS(reading),
      {0}};
  if (!command_parse(command, options, &argc, &argv, error)) return ERROR_USAGE;
  const struct format *format = NULL;
  for (size_t i = 0; name && i < G_N_ELEMENTS(formats); i++)
    if (g_ascii_strcasecmp(name, formats[i].name) == 0) format = &formats[i];
  if (!format)
    return fail_usage(error, "export needs a format; give -f perfetto, folded, cpuprofile or pprof");
  if (argc != 2) return fail_usage(error, "export takes one trace; see 'loopscope export --help'");
  if (format->binary && isatty(STDOUT_FILENO))
    return fail_usage(error, "%s is not text; send it to a file, as in '> app.%s'", format->name,
                      format->name);
  if (!reading_open(&reading, argv[1], error)) return ERROR_FAILED;
  if (format->needs_profile && trace_format(reading.trace) == 1)
    return fail(error,
                "%s has no profile, as loopscope 0.1 took none; -f folded gives the stacks of its stalls",
                argv[1]);
  struct export export = {reading.trace, reading.range, .stream = stdout};
  trace_hold(reading.trace);
  bool chosen = !(tid || format->holds_one_loop) || choose_loop(&export, tid, error);
  if (chosen) format->write(&export);
  trace_release(reading.trace);
  return chosen && reading_finish(&reading, error) ? 0 : ERROR_FAILED;
}

const struct command export_command = {
    .name = "export",
    .arguments = "-f FORMAT [OPTION...] FILE",
    .summary = "Write a trace for Perfetto, a flame graph tool, DevTools or pprof",
    .examples =
        "  loopscope export -f perfetto --from 15:04:05 --to 15:04:15 app.loopscope > app.json\n"
        "  loopscope export -f folded app.loopscope | flamegraph.pl > app.svg\n"
        "  loopscope export -f cpuprofile app.loopscope > app.cpuprofile\n"
        "  loopscope export -f pprof app.loopscope > app.pprof\n",
    .run = run,
};
