#include "collector/source/uprobe_switch.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "collector/source/site_plans.h"
#include "collector/source/uprobe_hazards.h"
#include "trace/each.h"

// Ticks and forks are counted for this long before each decision to put them on; the first time, only in a
// process that is known to fork.
#define FORESIGHT_NS (500 * NS_PER_MS)
#define FIRST_FORESIGHT_NS (200 * NS_PER_MS)

enum { HITS_A_TICK = 5 };

// Putting them on, or taking them off.
struct job {
  uv_work_t request;
  struct uprobe_crew *crew;
  struct uprobe_switch *owner;  // NULL once that has been cleared, or for taking them off
  struct uprobes *uprobes;
  pid_t pid;
  int file, cause;
  size_t count;
  struct uprobe_place places[LIBUV_MAX_SITES];
};

static void run_job(uv_work_t *request) {
  struct job *job = (struct job *)request;
  if (job->uprobes) {
    g_clear_pointer(&job->uprobes, uprobes_detach);
    return;
  }
  job->uprobes = uprobes_attach(job->crew->tracer, job->pid, job->file, job->places, job->count);
  job->cause = errno;
  close(job->file);
}

static void end_job(uv_work_t *request, int status);

static struct job *start_job(const struct job *wanted) {
  struct job *job = g_memdup2(wanted, sizeof *job);
  job->crew->jobs++;
  job->crew->attaching += job->count > 0;
  uv_queue_work(job->crew->loop, &job->request, run_job, end_job);
  return job;
}

static void take_off(struct uprobe_crew *crew, struct uprobes *uprobes) {
  if (uprobes) start_job(&(struct job){.crew = crew, .uprobes = uprobes});
}

static void begin(struct uprobe_switch *self, struct uprobes *uprobes) {
  int64_t ns = clock_now(self->crew->clock);
  self->uprobes = uprobes;
  self->ever_on = true;
  expense_begin(&self->expense, ns);
  if (!tracee_libuv(self->tracee)->code->has_pool) return;
  tracee_trace_work(self->tracee, true, ns);
  tracee_survey_pool(self->tracee);
}

static void refuse(struct uprobe_switch *self, const char *note) {
  self->refused = true;
  tracee_note(self->tracee, note);
}

static void end_job(uv_work_t *request, int status) {
  (void)status;
  g_autofree struct job *job = (struct job *)request;
  struct uprobe_switch *self = job->owner;
  job->crew->attaching -= job->count > 0;
  job->crew->jobs--;
  if (self) self->attaching = NULL;
  if (!self) {
    take_off(job->crew, job->uprobes);
  } else if (job->uprobes) {
    begin(self, job->uprobes);
  } else {
    g_autofree char *note = g_strdup_printf(
        "The kernel refused uprobes (%s), so there are no phases, and work is seen only while the pool is "
        "jammed; some kernels want CAP_SYS_ADMIN for them.",
        g_strerror(job->cause));
    refuse(self, note);
  }
}

static void put_on(struct uprobe_switch *self) {
  const struct loaded_libuv *uv = tracee_libuv(self->tracee);
  const char *hazard = uprobes_hazard(uv);
  if (hazard) {
    refuse(self, hazard);
    return;
  }
  struct job job = {.crew = self->crew,
                    .owner = self,
                    .pid = tracee_pid(self->tracee),
                    .file = fcntl(image_fd(uv->code->image), F_DUPFD_CLOEXEC, 0)};
  job.count = plan_uprobes(uv->code, job.places);
  self->attaching = start_job(&job);
}

static void decide(struct uprobe_switch *self) {
  self->crew->attaching -= self->undecided;
  self->undecided = false;
}

struct uprobe_switch uprobe_switch_new(struct uprobe_crew *crew, struct tracee *tracee) {
  crew->attaching++;
  struct kernel_process counts = tracer_counts(crew->tracer, tracee_pid(tracee));
  return (struct uprobe_switch){.crew = crew,
                                .tracee = tracee,
                                .undecided = true,
                                .counts = counts,
                                .forks_before = counts.forks,
                                .since_ns = clock_now(crew->clock),
                                .tick_cost_ns = HITS_A_TICK * tracer_costs(crew->tracer).emulated_ns};
}

void uprobe_switch_clear(struct uprobe_switch *self) {
  decide(self);
  if (self->attaching) self->attaching->owner = NULL;
  take_off(self->crew, self->uprobes);
}

void uprobe_switch_charge(struct uprobe_switch *self) {
  struct tracer_costs costs = tracer_costs(self->crew->tracer);
  struct kernel_process before = self->counts,
                        now = tracer_counts(self->crew->tracer, tracee_pid(self->tracee));
  if (now.emulated_hits < before.emulated_hits || now.stepped_hits < before.stepped_hits ||
      now.forks < before.forks)
    return;  // it is exiting
  double cost_ns = (double)(now.emulated_hits - before.emulated_hits) * costs.emulated_ns +
                   (double)(now.stepped_hits - before.stepped_hits) * costs.stepped_ns;
  self->spent_ns += cost_ns;
  if (self->ever_on) cost_ns += (double)(now.forks - before.forks) * self->fork_cost_ns;
  self->counts = now;
  self->expense.cost_ns += cost_ns;
  tracee_count_cost(self->tracee, (int64_t)cost_ns);
}

static bool has_sites(const struct uprobe_switch *self) {
  const struct libuv *libuv = tracee_libuv(self->tracee)->code;
  return libuv && libuv->site_count && !self->refused;
}

static void count_afresh(struct uprobe_switch *self, uint64_t ticks, int64_t ns) {
  self->since_ns = ns;
  self->ticks_before = ticks;
  self->forks_before = self->counts.forks;
  self->spent_ns = 0;
}

static void consider(struct uprobe_switch *self, const struct budget *budget, uint64_t ticks, int64_t ns) {
  int64_t length_ns = ns - self->since_ns;
  if (!self->fork_cost_ns) {
    self->fork_cost_ns = uprobes_fork_cost_ns(tracee_libuv(self->tracee));
    self->waits_for_forks = !isinf(budget->share) && process_has_forked(tracee_pid(self->tracee));
  }
  if (length_ns < (!self->undecided ? FORESIGHT_NS : self->waits_for_forks ? FIRST_FORESIGHT_NS : 0)) return;
  uprobe_switch_charge(self);
  double cost_ns = (double)(ticks - self->ticks_before) * self->tick_cost_ns +
                   (double)(self->counts.forks - self->forks_before) * self->fork_cost_ns;
  // At first they are judged alone, since loopscope's own start may be what fills the budget just then.
  struct budget alone = budget_new(budget->share, ns);
  if (budget_allows(self->undecided ? &alone : budget, &self->expense,
                    cost_ns / (double)MAX(length_ns, FIRST_FORESIGHT_NS), ns))
    put_on(self);
  decide(self);
  count_afresh(self, ticks, ns);
}

void uprobe_switch_update(struct uprobe_switch *self, const struct budget *budget, uint64_t ticks,
                          bool hooked, int64_t ns) {
  if (self->uprobes && self->expense.cut) {
    if (ticks > self->ticks_before)
      self->tick_cost_ns = self->spent_ns / (double)(ticks - self->ticks_before);
    take_off(self->crew, g_steal_pointer(&self->uprobes));
    EACH_VALUE(struct thread, thread, tracee_threads(self->tracee)) thread_set_phased(thread, false, ns);
    tracee_trace_work(self->tracee, false, ns);
    count_afresh(self, ticks, ns);
  } else if (self->uprobes) {
    if (ns - self->since_ns > FORESIGHT_NS) count_afresh(self, ticks, ns);
  } else if (!has_sites(self) || !hooked || budget->share <= 0) {
    decide(self);
  } else if (!self->attaching) {
    consider(self, budget, ticks, ns);
  }
}

bool uprobe_switch_was_on(const struct uprobe_switch *self, int64_t ns) {
  return self->uprobes && ns >= self->expense.on_ns;
}

bool uprobe_switch_is_saving(const struct uprobe_switch *self, const struct budget *budget) {
  return !self->uprobes && !self->attaching && !self->undecided && has_sites(self) && budget->share > 0;
}
