#include "viewer/report/sheets.h"

#include "viewer/text.h"
#include "viewer/wording.h"

static const double least_share = 0.005;

static void add_loop_name(struct sheet *sheet, const struct loop_status *status) {
  const struct process *process = status->process;
  g_autofree char *pid = g_strdup_printf("%d", process->pid);
  g_autoptr(GString) name = g_string_new(process->name);
  g_string_append_printf(name, "%s%s", name->len ? " " : "", status->loop.name ? status->loop.name : "loop");
  if (status->loop.tid != process->pid) g_string_append_printf(name, " (%d)", status->loop.tid);
  sheet_add_row(sheet, pid, name->str);
}

static void add_figure(struct sheet *sheet, struct figure figure, bool estimated) {
  g_autofree char *text = g_strconcat(estimated && *figure.text ? "~" : "", figure.text, NULL);
  sheet_add(sheet, text);
}

struct sheet report_loops_sheet(const GArray *loops) {
  struct sheet sheet = sheet_begin("rllrrrrrr");
  sheet_add_row(&sheet, "pid", "loop", "runtime", "ticks", "busy", "lag p50", "p99", "max", "stalls");
  EACH (struct loop_overview, loop, loops) {
    const struct loop_totals *totals = &loop->totals;
    add_loop_name(&sheet, loop->status);
    sheet_add(&sheet, loop->status->process->runtime);
    add_figure(&sheet, format_count(totals->ticks), loop->status->loop.ticks_estimated && totals->ticks > 0);
    sheet_add(&sheet, format_percent(totals->utilization).text);
    add_figure(&sheet, format_duration(totals->lag_ns.p50), loop->watched);
    add_figure(&sheet, format_duration(totals->lag_ns.p99), loop->watched);
    add_figure(&sheet, format_duration(totals->lag_ns.max), loop->watched);
    sheet_add(&sheet, format_count(loop->stalls).text);
  }
  return sheet;
}

static int count_blank_phases(const struct loop_overview *loop) {
  int blank = 0;
  for (int phase = 0; phase < PHASE_COUNT; phase++) blank += loop->phase_ns[phase] < 0;
  return blank;
}

struct sheet report_phases_sheet(const GArray *loops) {
  struct sheet sheet = sheet_begin("rlrrrrrrrl");
  sheet_add_row(&sheet, "pid", "loop");
  for (int phase = 0; phase < PHASE_COUNT; phase++) sheet_add(&sheet, phase_name(phase));
  sheet_add(&sheet, "");
  EACH (struct loop_overview, loop, loops) {
    add_loop_name(&sheet, loop->status);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
      sheet_add(&sheet, format_duration(loop->phase_ns[phase]).text);
    sheet_add(&sheet, count_blank_phases(loop) == PHASE_COUNT ? "not measured"
                      : loop->phases_estimated                ? "estimated"
                                                              : "");
  }
  return sheet;
}

const char *report_phases_remark(const GArray *loops) {
  bool blanks = false;
  EACH (struct loop_overview, loop, loops) {
    if (loop->phase_ns[PHASE_IDLE] > 0 && phase_runs_tasks(loop->status->process, PHASE_IDLE))
      return "Python's tasks and callbacks run in the phase that libuv calls idle, so that time is work, not "
             "rest.";
    blanks |= count_blank_phases(loop) % PHASE_COUNT > 0;
  }
  return blanks ? "A phase is blank where it had too few samples to be estimated within a tenth." : NULL;
}

struct sheet report_work_sheet(const struct pool_overview *pool) {
  struct sheet sheet = sheet_begin("lrrrrrrrl");
  sheet_add_row(&sheet, "work", "count", "wait p50", "p99", "max", "run p50", "p99", "max", "");
  EACH (struct work_kind, kind, pool->kinds) {
    g_autofree char *outstanding = g_strconcat(format_count(kind->outstanding).text, " unfinished", NULL);
    sheet_add_row(&sheet, kind->kind, format_count(kind->count).text, format_duration(kind->wait_ns.p50).text,
                  format_duration(kind->wait_ns.p99).text, format_duration(kind->wait_ns.max).text,
                  format_duration(kind->run_ns.p50).text, format_duration(kind->run_ns.p99).text,
                  format_duration(kind->run_ns.max).text, kind->outstanding ? outstanding : "");
  }
  return sheet;
}

static double share_of(const struct profile *profile, int64_t time_ns) {
  return (double)time_ns / (double)MAX(profile->total_ns, 1);
}

static void add_time(struct sheet *sheet, const struct profile *profile, const char *heading, int64_t time_ns,
                     const char *name) {
  if (share_of(profile, time_ns) < least_share) return;
  if (sheet->cells->len == 0) sheet_add_row(sheet, "share", "time", heading);
  sheet_add_row(sheet, format_percent(share_of(profile, time_ns)).text, format_duration(time_ns).text, name);
}

// Takes `caller`. `callee` may be NULL, and is named if it had most of the time.
static char *with_callee(char *caller, const struct frame *callee, int64_t callee_ns, int64_t time_ns) {
  if (!callee || !callee->function || callee_ns <= time_ns / 2) return caller;
  g_autofree char *called = wording_function(callee), *taken = caller;
  return g_strconcat(taken, ", mostly in ", called, NULL);
}

static char *describe_function(const struct function_time *function) {
  const struct frame *frame = function->frame, *callee = function->callee;
  const char *package = callee && function->callee_ns > function->culprit_ns / 2 ? callee->package : NULL;
  char *caller = wording_culprit(frame, package, false);
  return package || !frame->application
             ? caller
             : with_callee(caller, callee, function->callee_ns, function->culprit_ns);
}

struct sheet report_functions_sheet(const struct profile *profile, guint limit) {
  struct sheet sheet = sheet_begin("rrl");
  const char *heading = "function, with what it calls outside the application";
  const struct function_time *all = (const struct function_time *)profile->functions->data;
  g_autofree char *blameless =
      with_callee(g_strdup("(no frame of the application or of a package)"), profile->blameless_leaf,
                  profile->blameless_leaf_ns, profile->blameless_ns);
  for (guint i = 0; i < MIN(profile->functions->len, limit); i++) {
    if (blameless && all[i].culprit_ns < profile->blameless_ns) {
      add_time(&sheet, profile, heading, profile->blameless_ns, blameless);
      g_clear_pointer(&blameless, g_free);
    }
    g_autofree char *name = describe_function(&all[i]);
    add_time(&sheet, profile, heading, all[i].culprit_ns, name);
  }
  if (blameless) add_time(&sheet, profile, heading, profile->blameless_ns, blameless);
  return sheet;
}

struct sheet report_requests_sheet(const struct profile *profile, guint limit) {
  struct sheet sheet = sheet_begin("rrl");
  const struct request_time *all = (const struct request_time *)profile->requests->data;
  if (profile->requests->len == 1 && !all->request) return sheet;
  for (guint i = 0; i < MIN(profile->requests->len, limit); i++) {
    g_autofree char *request = wording_request(all[i].request);
    add_time(&sheet, profile, "request", all[i].time_ns, request ? request : "(none, or not known)");
  }
  return sheet;
}

struct sheet report_packages_sheet(const struct profile *profile, guint limit) {
  struct sheet sheet = sheet_begin("rrl");
  const struct package_time *all = (const struct package_time *)profile->packages->data;
  for (guint i = 0; i < MIN(profile->packages->len, limit); i++)
    add_time(&sheet, profile, "package", all[i].time_ns, all[i].name);
  return sheet;
}
