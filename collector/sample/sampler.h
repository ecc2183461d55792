// Samples one loop's thread: all the while that it is busy, and more closely in a long span.
#pragma once

#include "collector/sample/pace.h"
#include "collector/sample/resolver.h"

// What all the samplers of a recording share.
struct sampling;

struct sampling *sampling_new(const struct clock *clock);
void sampling_free(struct sampling *sampling);
// Readable when a running thread has been sampled. Its objects move and its request ends, so the sooner that
// sampling_serve names it the better.
int sampling_fd(const struct sampling *sampling);
void sampling_serve(struct sampling *sampling);
// Names the samples that have been taken, before a pass.
void sampling_collect(struct sampling *sampling);
// At the start of each pass.
void sampling_begin_pass(struct sampling *sampling, int64_t ns);

struct sampler;

// It borrows `resolver` and `loop`. With `samples_itself`, what the thread observes of itself while it runs
// comes through sampler_observe.
struct sampler *sampler_new(struct sampling *sampling, struct resolver *resolver, pid_t tid,
                            const struct loop_facts *loop, int64_t threshold_ns, bool samples_itself);
void sampler_free(struct sampler *sampler);

// What the thread is doing, as far as its events have come.
struct activity {
  int64_t busy_ns;  // in all, so far; 0 while no profile is wanted
  bool busy;
  int64_t followed_since_ns;  // the start of the span or overdue wait to follow, or UNMEASURED
};
// Once a pass. Returns when it next needs one.
int64_t sampler_update(struct sampler *sampler, const struct activity *activity, int64_t ns);
// How old a span must be to be followed.
int64_t sampler_trigger_ns(const struct sampler *sampler, int64_t ns);
void sampler_false_alarm(struct sampler *sampler, int64_t ns);

bool sampler_is_following(const struct sampler *sampler);
// The period that is wanted, or 0.
int64_t sampler_period_ns(const struct sampler *sampler);
void sampler_observe(struct sampler *sampler, const struct observation *observation);
// Whether time that the thread runs in the kernel goes unsampled.
bool sampler_is_blind_to_kernel(const struct sampler *sampler);
// Whether it can be sampled wherever it runs or sleeps.
bool sampler_sees_everything(const struct sampler *sampler);
// Whether it is followed, and has wanted a CPU and had none between its last two readings.
bool sampler_is_held_back(const struct sampler *sampler);

// Each takes out the oldest that lies before `ns`, if there is one. The caller unrefs the sample.
struct sample *sampler_take_sample(struct sampler *sampler, int64_t ns);
bool sampler_take_interval(struct sampler *sampler, int64_t ns, struct interval *interval);
