#include "collector/sample/sampler.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "collector/sample/perf.h"

// A loop is profiled from when it has been busy for this long, until a rest passes with less.
#define LEAST_BUSY_NS (2 * NS_PER_MS)
#define REST_NS (10 * NS_PER_S)
#define RETRY_NS NS_PER_S
// The profile's period varies by this share, lest it fall into step with a timer. Each change interrupts the
// thread, so one is kept for several samples.
#define JITTER 0.2

// While perf is on, the kernel sets a timer each time that the thread gets a CPU, which is dear in a virtual
// machine. So a thread that gets one very often is sampled in bursts: for one pass in so many, chosen at
// random, and that much faster.
#define SLICE_WINDOW_NS (500 * NS_PER_MS)
#define SHORTEST_MEAN_SLICE_NS NS_PER_MS
#define BURST_FACTOR 10

// Where perf cannot see the kernel, most of its samples of a thread that is nearly always there are dropped.
// Such a thread is sampled up to this much faster, until about as many are left as of any other.
#define MOST_HASTE 16

enum { MOST_FRUITLESS_LOOKS = 100, SELDOM_ASLEEP_FACTOR = 4 };
enum { SAMPLES_A_PERIOD = 7, MAX_PENDING = 4096, MOST_PERIODS_A_SAMPLE = 3 };

struct sampling {
  const struct clock *clock;
  struct sampling_budget budget;
  int ready;
  GQueue open;  // the samplers that have a perf event
  int64_t pass_ns, pass_length_ns;
};

struct sampler {
  struct sampling *sampling;
  struct resolver *resolver;
  const struct loop_facts *loop;
  pid_t pid, tid;
  bool samples_itself;
  struct pace pace;
  struct perf_sampler *perf;
  int64_t retry_ns;
  int64_t period_ns;  // 0 while it rests
  int samples_left;   // at this period
  int64_t stirred_ns, stirred_busy_ns;
  int64_t last_running_ns, asleep_weight_ns;
  int64_t fruitless_looks;  // for a sleep in a callback, in a row
  bool bursts;
  int64_t slices, slices_ns;  // at the last count
  GQueue samples;
  GArray *intervals;

  // While it is followed.
  bool following, held_back;
  int64_t haste, samples_since_reading;  // the first is 0 at the usual rate
  int64_t followed_ns, next_reading_ns;
  struct thread_reading reading;
};

struct sampling *sampling_new(const struct clock *clock) {
  return g_memdup2(&(struct sampling){.clock = clock, .ready = epoll_create1(EPOLL_CLOEXEC)},
                   sizeof(struct sampling));
}

void sampling_free(struct sampling *sampling) {
  close(sampling->ready);
  g_free(sampling);
}

int sampling_fd(const struct sampling *sampling) {
  return sampling->ready;
}

void sampling_begin_pass(struct sampling *sampling, int64_t ns) {
  sampling->pass_length_ns = ns - sampling->pass_ns;
  sampling->pass_ns = ns;
  sampling_budget_reckon(&sampling->budget, ns);
}

struct sampler *sampler_new(struct sampling *sampling, struct resolver *resolver, pid_t tid,
                            const struct loop_facts *loop, int64_t threshold_ns, bool samples_itself) {
  struct sampler sampler = {.sampling = sampling,
                            .resolver = resolver,
                            .loop = loop,
                            .pid = proc_pid(resolver->identity->libuv.proc),
                            .tid = tid,
                            .samples_itself = samples_itself,
                            .pace.threshold_ns = threshold_ns,
                            .intervals = g_array_new(FALSE, FALSE, sizeof(struct interval))};
  return g_memdup2(&sampler, sizeof sampler);
}

static void close_perf(struct sampler *sampler) {
  if (!sampler->perf) return;
  g_queue_remove(&sampler->sampling->open, sampler);
  // A child of ours may hold a copy of the descriptor for a moment, so closing it is not enough.
  epoll_ctl(sampler->sampling->ready, EPOLL_CTL_DEL, perf_sampler_fd(sampler->perf), NULL);
  g_clear_pointer(&sampler->perf, perf_sampler_close);
}

void sampler_free(struct sampler *sampler) {
  close_perf(sampler);
  sampler->sampling->budget.followed -= sampler->following;
  g_queue_clear_full(&sampler->samples, sample_unref);
  g_array_unref(sampler->intervals);
  g_free(sampler);
}

static int by_time(const void *left, const void *right, void *unused) {
  (void)unused;
  return ((const struct sample *)left)->facts.time_ns <= ((const struct sample *)right)->facts.time_ns ? -1
                                                                                                       : 1;
}

static void keep_sample(struct sampler *sampler, struct observation observation, int64_t weight_ns) {
  struct sampling *sampling = sampler->sampling;
  if (sampler->samples.length >= MAX_PENDING) return;
  int64_t cpu_before_ns = clock_own_cpu_ns();
  observation.weight_ns = weight_ns;
  // A callback may run the loop again, and wait in it.
  struct resolving how = {sampler->loop,
                          .keeps_idle = sampler->following && observation.state != THREAD_RUNNING,
                          .closely = sampler->following};
  struct sample *sample = resolver_sample(sampler->resolver, &observation, how);
  if (sample) g_queue_insert_sorted(&sampler->samples, sample, by_time, NULL);
  // What reads symbols for the first time says nothing of what the next sample will cost.
  if (!sampler->following)
    sampling_budget_spend(&sampling->budget, MIN(clock_own_cpu_ns() - cpu_before_ns, NS_PER_MS));
}

static bool is_bursting(const struct sampler *sampler) {
  return sampler->bursts && !sampler->following;
}

static int64_t running_period_ns(const struct sampler *sampler) {
  return sampler->period_ns / (is_bursting(sampler) ? BURST_FACTOR : MAX(sampler->haste, 1));
}

void sampler_observe(struct sampler *sampler, const struct observation *observation) {
  if (!sampler->period_ns) return;
  struct observation taken = *observation;
  taken.in_burst = is_bursting(sampler);
  int64_t weight_ns = taken.weight_ns ? taken.weight_ns * (taken.in_burst ? BURST_FACTOR : 1)
                      : taken.in_burst
                          ? sampler->period_ns
                          : MIN(running_period_ns(sampler), taken.time_ns - sampler->last_running_ns);
  sampler->last_running_ns = taken.time_ns;
  sampler->samples_left--;
  sampler->samples_since_reading++;
  keep_sample(sampler, taken, CLAMP(weight_ns, 1, MOST_PERIODS_A_SAMPLE * sampler->period_ns));
}

static void on_running(void *sampler, const struct observation *observation) {
  sampler_observe(sampler, observation);
}

static void on_asleep(void *context, const struct observation *observation) {
  struct sampler *sampler = context;
  if (observation_epoll_fd(observation) != sampler->loop->epoll_fd) sampler->fruitless_looks = 0;
  keep_sample(sampler, *observation, sampler->asleep_weight_ns);
}

// perf says only once that it has a sample, to whoever asks first, so every open sampler is looked at.
void sampling_collect(struct sampling *sampling) {
  for (const GList *each = sampling->open.head; each; each = each->next)
    perf_sampler_drain(((struct sampler *)each->data)->perf, sampling->clock, on_running, each->data);
}

void sampling_serve(struct sampling *sampling) {
  struct epoll_event ready[64];
  int count = epoll_wait(sampling->ready, ready, G_N_ELEMENTS(ready), 0);
  sampling_collect(sampling);
  for (int index = 0; index < count; index++)
    if (ready[index].events & EPOLLHUP) close_perf(ready[index].data.ptr);
}

static void open_perf(struct sampler *sampler, int64_t ns) {
  // The program gave the thread's id, so it may be another's.
  if (procfs_is_thread_of(sampler->pid, sampler->tid))
    sampler->perf = perf_sampler_open(sampler->tid, sampler->period_ns);
  sampler->retry_ns = ns + RETRY_NS;
  if (!sampler->perf) return;
  g_queue_push_tail(&sampler->sampling->open, sampler);
  epoll_ctl(sampler->sampling->ready, EPOLL_CTL_ADD, perf_sampler_fd(sampler->perf),
            &(struct epoll_event){EPOLLIN, {.ptr = sampler}});
}

static void set_period(struct sampler *sampler, int64_t period_ns, int64_t ns) {
  sampler->period_ns = period_ns;
  if (!period_ns) {
    close_perf(sampler);
    sampler->retry_ns = 0;
  } else if (sampler->perf) {
    perf_sampler_set_period(sampler->perf, running_period_ns(sampler));
    perf_sampler_switch(sampler->perf, !is_bursting(sampler) || g_random_int_range(0, BURST_FACTOR) == 0);
  } else if (!sampler->samples_itself && ns >= sampler->retry_ns) {
    open_perf(sampler, ns);
  }
}

// The period that it has, if that will do.
static int64_t varied(struct sampler *sampler, int64_t wanted_ns) {
  double ratio = (double)sampler->period_ns / (double)wanted_ns;
  // A new period begins the wait for the next sample afresh, which in a burst would lose much of it.
  if ((sampler->samples_left > 0 || is_bursting(sampler)) && ratio >= 1 - 2 * JITTER &&
      ratio <= 1 + 2 * JITTER)
    return sampler->period_ns;
  sampler->samples_left = SAMPLES_A_PERIOD;
  return (int64_t)((double)wanted_ns * g_random_double_range(1 - JITTER, 1 + JITTER));
}

static void adjust_haste(struct sampler *sampler, const struct interval *interval) {
  int64_t haste = MAX(sampler->haste, 1), samples = sampler->samples_since_reading;
  bool ran = 2 * interval->state_ns[THREAD_RUNNING] > interval->end_ns - interval->start_ns;
  bool unseen = ran && interval->end_ns - sampler->last_running_ns > 2 * sampler->period_ns;
  if (sampler_is_blind_to_kernel(sampler))
    sampler->haste = unseen ? MIN(2 * haste, MOST_HASTE) : haste / MAX(samples - 1, 1);
  sampler->samples_since_reading = 0;
}

static void take_reading(struct sampler *sampler) {
  struct thread_reading reading;
  if (!observe_schedule(sampler->pid, sampler->tid, sampler->sampling->clock, &reading)) return;
  sampler->asleep_weight_ns = sampler->period_ns;
  if (sampler->reading.time_ns) {
    struct interval interval = interval_between(&sampler->reading, &reading);
    if (sampler->intervals->len < MAX_PENDING) g_array_append_val(sampler->intervals, interval);
    sampler->asleep_weight_ns = interval.end_ns - interval.start_ns;
    sampler->held_back = interval.state_ns[THREAD_RUNNING] == 0 && interval.state_ns[THREAD_RUNNABLE] > 0;
    adjust_haste(sampler, &interval);
  }
  sampler->reading = reading;
  if (reading.state != THREAD_RUNNING)
    observe_asleep(sampler->resolver->identity->libuv.proc, sampler->tid, sampler->sampling->clock,
                   reading.state, on_asleep, sampler);
}

static int64_t follow(struct sampler *sampler, const struct activity *activity, int64_t ns) {
  struct sampling_budget *budget = &sampler->sampling->budget;
  if (sampler->following) {
    pace_spend(&sampler->pace, ns - sampler->followed_ns, ns);
  } else {
    budget->followed++;
    sampler->next_reading_ns = ns;
  }
  sampler->following = true;
  sampler->followed_ns = ns;
  int64_t period_ns = pace_period_ns(&sampler->pace, budget, ns - activity->followed_since_ns, ns);
  set_period(sampler,
             period_ns < sampling_profile_period_ns(&(struct sampling_budget){0})
                 ? period_ns
                 : varied(sampler, period_ns),
             ns);
  if (ns < sampler->next_reading_ns) return sampler->next_reading_ns;
  take_reading(sampler);
  return sampler->next_reading_ns = ns + period_ns;
}

// perf sees only a thread that runs. Passes come at moments that the thread knows nothing of, so a share of
// them serves for one that sleeps in a callback.
static void look_for_sleep(struct sampler *sampler) {
  int64_t length_ns = sampler->sampling->pass_length_ns;
  // A thread that is seldom found asleep is looked at less often, and each look then stands for more.
  int64_t period_ns =
      sampler->period_ns * (sampler->fruitless_looks > MOST_FRUITLESS_LOOKS ? SELDOM_ASLEEP_FACTOR : 1);
  if (g_random_double() * (double)period_ns >= (double)length_ns) return;
  sampler->asleep_weight_ns = CLAMP(length_ns, period_ns, MOST_PERIODS_A_SAMPLE * period_ns);
  sampler->fruitless_looks++;
  observe_any_sleep(sampler->resolver->identity->libuv.proc, sampler->tid, sampler->sampling->clock,
                    on_asleep, sampler);
}

static void count_slices(struct sampler *sampler, int64_t ns) {
  if (!sampler->perf || ns - sampler->slices_ns < SLICE_WINDOW_NS || sampler->stirred_ns < sampler->slices_ns)
    return;
  int64_t slices = observe_slices(sampler->pid, sampler->tid);
  sampler->bursts =
      sampler->slices && (slices - sampler->slices) * SHORTEST_MEAN_SLICE_NS > ns - sampler->slices_ns;
  sampler->slices = slices;
  sampler->slices_ns = ns;
}

int64_t sampler_update(struct sampler *sampler, const struct activity *activity, int64_t ns) {
  if (activity->busy_ns - sampler->stirred_busy_ns >= LEAST_BUSY_NS) {
    sampler->stirred_busy_ns = activity->busy_ns;
    sampler->stirred_ns = ns;
  }
  if (activity->followed_since_ns != UNMEASURED) return follow(sampler, activity, ns);
  sampler->sampling->budget.followed -= sampler->following;
  sampler->following = sampler->held_back = false;
  sampler->reading.time_ns = sampler->haste = 0;
  count_slices(sampler, ns);
  bool profiled = sampler->stirred_ns && ns - sampler->stirred_ns < REST_NS;
  set_period(sampler, profiled ? varied(sampler, sampling_profile_period_ns(&sampler->sampling->budget)) : 0,
             ns);
  if (profiled && activity->busy) look_for_sleep(sampler);
  return INT64_MAX;
}

int64_t sampler_trigger_ns(const struct sampler *sampler, int64_t ns) {
  return pace_trigger_ns(&sampler->pace, ns);
}

void sampler_false_alarm(struct sampler *sampler, int64_t ns) {
  pace_false_alarm(&sampler->pace, ns);
}

bool sampler_is_following(const struct sampler *sampler) {
  return sampler->following;
}

int64_t sampler_period_ns(const struct sampler *sampler) {
  return sampler->period_ns;
}

bool sampler_is_blind_to_kernel(const struct sampler *sampler) {
  return !sampler->samples_itself && perf_access() == PERF_USER_ONLY;
}

bool sampler_sees_everything(const struct sampler *sampler) {
  return sampler->samples_itself || perf_access() == PERF_FULL;
}

bool sampler_is_held_back(const struct sampler *sampler) {
  return sampler->held_back;
}

struct sample *sampler_take_sample(struct sampler *sampler, int64_t ns) {
  const struct sample *oldest = g_queue_peek_head(&sampler->samples);
  return oldest && oldest->facts.time_ns <= ns ? g_queue_pop_head(&sampler->samples) : NULL;
}

bool sampler_take_interval(struct sampler *sampler, int64_t ns, struct interval *interval) {
  if (!sampler->intervals->len || g_array_index(sampler->intervals, struct interval, 0).end_ns > ns)
    return false;
  *interval = g_array_index(sampler->intervals, struct interval, 0);
  g_array_remove_index(sampler->intervals, 0);
  return true;
}
