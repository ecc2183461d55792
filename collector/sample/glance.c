#include "collector/sample/glance.h"

#include "collector/sample/perf.h"

#define PERF_PERIOD_NS (200 * NS_PER_US)
#define PATIENCE_NS (40 * NS_PER_MS)
#define RETRY_US 500

enum { MAX_AT_ONCE = 8 };

struct glance {
  pid_t tid;
  struct perf_sampler *perf;
  bool done;
  observer *observe;
  void *context;
};

static void on_first_observation(void *context, const struct observation *observation) {
  struct glance *glance = context;
  if (!glance->done) glance->observe(glance->context, observation);
  glance->done = true;
}

static void try_glance(struct proc *proc, const struct clock *clock, struct glance *glance, size_t *sampled) {
  struct thread_reading reading;
  if (glance->perf) perf_sampler_drain(glance->perf, clock, on_first_observation, glance);
  if (!glance->done && !observe_schedule(proc_pid(proc), glance->tid, clock, &reading)) glance->done = true;
  if (!glance->done && reading.state != THREAD_RUNNING)
    observe_asleep(proc, glance->tid, clock, reading.state, on_first_observation, glance);
  if (!glance->done && !glance->perf && *sampled < MAX_AT_ONCE)
    *sampled += (glance->perf = perf_sampler_open(glance->tid, PERF_PERIOD_NS)) != NULL;
  if (!glance->done || !glance->perf) return;
  g_clear_pointer(&glance->perf, perf_sampler_close);
  --*sampled;
}

void glance_at_threads(struct proc *proc, const GArray *tids, const struct clock *clock, observer *observe,
                       void *context) {
  g_autofree struct glance *glances = g_new(struct glance, tids->len);
  for (guint index = 0; index < tids->len; index++)
    glances[index] =
        (struct glance){.tid = g_array_index(tids, int, index), .observe = observe, .context = context};
  size_t sampled = 0;
  for (int64_t deadline = 0;; g_usleep(RETRY_US)) {
    size_t left = 0;
    for (struct glance *glance = glances; glance < glances + tids->len; glance++) {
      if (!glance->done) try_glance(proc, clock, glance, &sampled);
      left += !glance->done;
    }
    int64_t now = clock_now(clock);
    if (!deadline) deadline = now + PATIENCE_NS;
    if (!left || now > deadline) break;
  }
  for (guint index = 0; index < tids->len; index++) perf_sampler_close(glances[index].perf);
}
