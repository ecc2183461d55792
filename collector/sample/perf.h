// Observes a running thread through perf, which copies its registers and stack in an interrupt.
#pragma once

#include "collector/sample/observation.h"

enum perf_access { PERF_REFUSED, PERF_USER_ONLY, PERF_FULL };
enum perf_access perf_access(void);
// Where it is refused: the one thing that would change that.
const char *perf_remedy(void);
// The first perf event on a machine takes milliseconds to open. This pays for that now, and keeps it paid.
void perf_warm_up(void);

struct perf_sampler;
// Samples after every `period_ns` of the thread's CPU time. NULL if perf is refused.
struct perf_sampler *perf_sampler_open(pid_t tid, int64_t period_ns);
void perf_sampler_close(struct perf_sampler *sampler);
// Readable when a sample has been taken.
int perf_sampler_fd(const struct perf_sampler *sampler);
void perf_sampler_set_period(struct perf_sampler *sampler, int64_t period_ns);
// It begins switched on. The time to the next sample is kept while it is off.
void perf_sampler_switch(struct perf_sampler *sampler, bool on);
// Hands over the samples taken since the last call.
void perf_sampler_drain(struct perf_sampler *sampler, const struct clock *clock, observer *observe,
                        void *context);
