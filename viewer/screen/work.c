#include "viewer/screen/work.h"

const char *work_step_name(enum work_step step) {
  static const char *const names[WORK_STEPS] = {"queued", "running", "finished"};
  return names[step];
}

struct range work_step_range(const struct trace *trace, const struct work *work, enum work_step step) {
  const int64_t times[WORK_STEPS + 1] = {work->queued_ns, work->started_ns, work->finished_ns,
                                         work->called_back_ns};
  struct range range = {times[step], times[step + 1]};
  bool last_seen = true;
  for (enum work_step later = step + 1; later <= WORK_STEPS; later++) last_seen &= times[later] == UNMEASURED;
  if (last_seen && !work->closed) range.to_ns = MAX(trace_recording(trace)->duration_ns, range.from_ns);
  if (step == WORK_QUEUED && work->cancelled && range.to_ns == UNMEASURED) range.to_ns = work->called_back_ns;
  return range.from_ns < 0 || range.to_ns < range.from_ns ? (struct range){UNMEASURED, UNMEASURED} : range;
}

int64_t work_step_ns(const struct trace *trace, const struct work *work, enum work_step step) {
  struct range range = work_step_range(trace, work, step);
  return range.from_ns == UNMEASURED ? UNMEASURED : range.to_ns - range.from_ns;
}

struct range work_way(const struct trace *trace, const struct work *work) {
  struct range way = {UNMEASURED, UNMEASURED};
  for (enum work_step step = 0; step < WORK_STEPS; step++) {
    struct range range = work_step_range(trace, work, step);
    if (way.from_ns == UNMEASURED) way.from_ns = range.from_ns;
    way.to_ns = MAX(way.to_ns, range.to_ns);
  }
  return way;
}

enum work_step work_step_at(const struct trace *trace, const struct work *work, int64_t time_ns) {
  for (enum work_step step = 0; step < WORK_STEPS; step++) {
    struct range range = work_step_range(trace, work, step);
    if (time_ns >= range.from_ns && time_ns < range.to_ns) return step;
  }
  return WORK_STEPS;
}
