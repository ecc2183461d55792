// The steps on a threadpool request's way.
#pragma once

#include "trace/reader.h"

enum work_step { WORK_QUEUED, WORK_RUNNING, WORK_FINISHED, WORK_STEPS };

const char *work_step_name(enum work_step step);
// A step under way lasts until the end of the trace. Both ends are UNMEASURED for a step that was not seen.
struct range work_step_range(const struct trace *trace, const struct work *work, enum work_step step);
int64_t work_step_ns(const struct trace *trace, const struct work *work, enum work_step step);
// All the steps that were seen.
struct range work_way(const struct trace *trace, const struct work *work);
// The step that it was on at an instant, or WORK_STEPS.
enum work_step work_step_at(const struct trace *trace, const struct work *work, int64_t time_ns);
