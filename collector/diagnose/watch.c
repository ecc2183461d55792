#include "collector/diagnose/watch.h"

#include "collector/proc/cgroup.h"

// Sampling begins at this share of the threshold, and then takes about eight samples in the rest.
#define TRIGGER_DIVISOR 5
#define THRIFTY_TRIGGER_DIVISOR 2
#define PERIOD_DIVISOR 10
// A span that is sampled and ends as no stall is a false alarm. Past a burst, more than one in this time also
// makes the trigger thrifty: each interrupts the thread several times, which is dear in a virtual machine.
#define FALSE_ALARM_NS (500 * NS_PER_MS)
#define FALSE_ALARM_BURST_NS (10 * FALSE_ALARM_NS)
// The period doubles each time that a span has lasted this many of them.
#define PERIODS_A_DOUBLING 250
#define THRIFTY_PERIODS_A_DOUBLING 10
#define SHORTEST_PERIOD_NS (500 * NS_PER_US)
#define LONGEST_FIRST_PERIOD_NS (5 * NS_PER_MS)
#define LONGEST_PERIOD_NS (100 * NS_PER_MS)
// Every program takes a while to start, which is not worth the reading of its symbols.
#define OUTSIDE_TRIGGER_NS (200 * NS_PER_MS)
#define ONGOING_NEWS_NS NS_PER_S
#define THREADS_AT_FULL_RATE 4

#define SATURATION_WINDOW_NS (500 * NS_PER_MS)
#define SATURATION_SAMPLED_NS NS_PER_S
#define SATURATION_NS (5 * NS_PER_S)
#define SATURATION_PERIOD_NS (100 * NS_PER_MS)
#define SATURATED_SHARE 0.9

static int64_t threshold_ns(const struct watch *watch) {
  return watch->program->context->recording.threshold_ns;
}

void watch_init(struct watch *watch) {
  watch->samples = g_ptr_array_new_with_free_func(sample_unref);
  watch->intervals = g_array_new(FALSE, FALSE, sizeof(struct interval));
  watch->window_start_ns = UNMEASURED;
}

static void close_inquiry(struct inquiry *inquiry) {
  evidence_clear(&inquiry->evidence);
  *inquiry = (struct inquiry){0};
}

// Keeps the evidence if it is of the same episode.
static void open_inquiry(struct watch *watch, struct inquiry *inquiry, int64_t start_ns) {
  if (inquiry->open && inquiry->episode.start_ns == start_ns) return;
  close_inquiry(inquiry);
  inquiry->open = true;
  inquiry->episode.start_ns = start_ns;
  inquiry->evidence.blind_to_kernel = !watch->samples_itself && sampler_perf_access() == PERF_USER_ONLY;
}

void inquiry_tell(struct inquiry *inquiry, struct context *context) {
  const struct episode *episode = &inquiry->episode;
  if (episode->kind != EPISODE_STALL && episode->kind != EPISODE_FAULT) return;
  if (episode->ongoing && (inquiry->told || episode->duration_ns < ONGOING_NEWS_NS)) return;
  inquiry->told = true;
  g_array_append_vals(context->news, &(struct episode_news){episode->id, !episode->ongoing}, 1);
}

void watch_observe(void *context, const struct observation *observation) {
  struct watch *watch = context;
  if (!watch->active) return;
  struct sample *sample = sample_new(watch->program, watch->tid, observation, &watch->peers);
  sample->weight_ns = watch->period_ns;
  g_ptr_array_add(watch->samples, sample);
  if (watch->saturation.open) evidence_add_sample(&watch->saturation.evidence, sample);
}

static void take_reading(struct watch *watch) {
  struct thread_reading reading;
  if (!sampler_read_thread(watch->program, watch->tid, &reading)) return;
  if (watch->reading.time_ns) {
    struct interval interval = interval_between(&watch->reading, &reading);
    g_array_append_val(watch->intervals, interval);
    if (watch->saturation.open) evidence_add_interval(&watch->saturation.evidence, &interval);
    // A group's throttling is accounted as it ends, so this is still in time.
    if (!watch->knows_throttling && interval.state_ns[THREAD_RUNNING] == 0 &&
        interval.state_ns[THREAD_RUNNABLE] > 0) {
      watch->throttled_before_ns = cgroup_throttled_ns(watch->program->row.pid);
      watch->knows_throttling = true;
    }
  }
  watch->reading = reading;
  if (reading.state != THREAD_RUNNING)
    sampler_observe_asleep(watch->program, watch->tid, reading.state, watch_observe, watch);
}

void watch_collect(struct watch *watch, int64_t ns) {
  if (!watch->active) return;
  if (watch->perf) perf_sampler_drain(watch->perf, &watch->program->context->clock, watch_observe, watch);
  if (ns < watch->next_reading_ns) return;
  watch->next_reading_ns = ns + watch->period_ns;
  take_reading(watch);
}

static void stop_sampling(struct watch *watch) {
  g_clear_pointer(&watch->perf, perf_sampler_close);
  watch->program->context->sampled_threads -= watch->active;
  watch->active = watch->knows_throttling = false;
  watch->reading.time_ns = 0;
}

static void sample_every(struct watch *watch, int64_t period_ns, int64_t ns) {
  // When everything stalls at once the machine is short of CPU, and we must not add to that.
  size_t *sampled = &watch->program->context->sampled_threads;
  for (size_t crowd = *sampled; crowd > THREADS_AT_FULL_RATE; crowd /= 2) period_ns *= 2;
  watch->period_ns = period_ns;
  watch->next_reading_ns = MIN(watch->next_reading_ns, ns + period_ns);
  if (watch->perf) perf_sampler_set_period(watch->perf, period_ns);
  if (watch->active) return;
  watch->active = true;
  ++*sampled;
  watch->next_reading_ns = ns;
  watch_collect(watch, ns);
  // The reading shows that the thread, whose id the program gave, is the program's.
  if (!watch->samples_itself && watch->reading.time_ns)
    watch->perf = perf_sampler_open(watch->tid, period_ns);
}

// Moves what was seen between two moments into an inquiry, and drops what is older.
static void gather(struct watch *watch, struct inquiry *inquiry, int64_t start_ns, int64_t end_ns) {
  open_inquiry(watch, inquiry, start_ns);
  for (guint index = 0; index < watch->samples->len;) {
    struct sample *sample = watch->samples->pdata[index];
    if (sample->time_ns > end_ns) {
      index++;
      continue;
    }
    if (sample->time_ns >= start_ns) evidence_add_sample(&inquiry->evidence, sample);
    g_ptr_array_remove_index(watch->samples, index);
  }
  guint taken = 0;
  for (; taken < watch->intervals->len; taken++) {
    const struct interval *interval = &g_array_index(watch->intervals, struct interval, taken);
    if (interval->end_ns > end_ns) break;
    if (interval->start_ns >= start_ns) evidence_add_interval(&inquiry->evidence, interval);
  }
  g_array_remove_range(watch->intervals, 0, taken);
}

static void note_throttling(struct watch *watch, struct inquiry *inquiry) {
  struct evidence *evidence = &inquiry->evidence;
  if (!watch->knows_throttling || watch->throttled_before_ns == UNMEASURED ||
      evidence->state_ns[THREAD_RUNNABLE] <= 0)
    return;
  // A process that has exited is in no group.
  int64_t throttled_ns = cgroup_throttled_ns(watch->program->row.pid) - watch->throttled_before_ns;
  evidence->throttled_ns = MAX(evidence->throttled_ns, throttled_ns);
}

static const struct rule *write_inquiry(struct watch *watch, struct inquiry *inquiry, int64_t end_ns,
                                        bool ongoing, const struct rule *verdict, const char *detail) {
  inquiry->episode.loop = watch->loop_id(watch->owner);
  inquiry->episode.duration_ns = end_ns - inquiry->episode.start_ns;
  inquiry->episode.ongoing = ongoing;
  inquiry->written_ns = end_ns;
  const struct rule *rule =
      evidence_write(&inquiry->evidence, watch->program, &inquiry->episode, verdict, detail);
  inquiry_tell(inquiry, watch->program->context);
  return rule;
}

static int64_t shortest_episode_ns(const struct watch *watch, enum episode_kind kind) {
  return threshold_ns(watch) + (kind == EPISODE_STALL ? 0 : OUTSIDE_TRIGGER_NS);
}

static const struct rule *write_span(struct watch *watch, const struct span *span, bool ongoing) {
  struct episode *episode = &watch->span.episode;
  const struct evidence *evidence = &watch->span.evidence;
  episode->kind = span->kind;
  episode->began_earlier = span->began_earlier;
  episode->phase = 0;
  for (enum phase phase = 0; phase < PHASE_STATES; phase++)
    if (span->phase_ns[phase] > span->phase_ns[episode->phase]) episode->phase = phase;
  episode->phase_inferred =
      episode->phase == PHASE_UNKNOWN && (episode->phase = evidence_phase(evidence)) != PHASE_UNKNOWN;
  if (watch->is_worker && watch->program->is_node && evidence_shows_atomics_wait(evidence))
    episode->kind = EPISODE_PARKED;
  note_throttling(watch, &watch->span);
  g_autofree char *earlier =
      span->began_earlier && watch->earlier_ns >= threshold_ns(watch)
          ? g_strdup_printf("busy since at least %.1fs before", (double)watch->earlier_ns / NS_PER_S)
          : NULL;
  return write_inquiry(watch, &watch->span, span->end_ns, ongoing, NULL, earlier);
}

void watch_span_ended(struct watch *watch, const struct span *span, bool ongoing) {
  gather(watch, &watch->span, span->start_ns, span->end_ns);
  int64_t length = span->end_ns - span->start_ns;
  if (length >= shortest_episode_ns(watch, span->kind) || watch->span.episode.id) {
    const struct rule *rule = write_span(watch, span, ongoing);
    // A backlog of short callbacks is how saturation looks; any other stall explains the busy time itself.
    if (rule != rule_for(VERDICT_MANY_CALLBACKS)) watch->stalled_ns += length;
  }
  close_inquiry(&watch->span);
}

// A loop that is stopped or starved while it waits has no busy span, but its timers are late all the same.
static void write_overrun(struct watch *watch, int64_t end_ns, bool ongoing) {
  struct inquiry *inquiry = &watch->overrun;
  int64_t length = end_ns - inquiry->episode.start_ns;
  note_throttling(watch, inquiry);
  bool held_back = evidence_scheduling_verdict(&inquiry->evidence, length, threshold_ns(watch)) != NULL;
  inquiry->episode.kind = EPISODE_FAULT;
  inquiry->episode.phase = PHASE_POLL;
  if (inquiry->episode.id || (held_back && length >= threshold_ns(watch)))
    write_inquiry(watch, inquiry, end_ns, ongoing, NULL, NULL);
}

static void write_saturation(struct watch *watch, bool ongoing) {
  struct inquiry *inquiry = &watch->saturation;
  int64_t length = watch->window_start_ns - inquiry->episode.start_ns;
  if (length < SATURATION_NS) return;
  int64_t idle_ns = watch->window_load.idle_ns - watch->streak_load.idle_ns;
  g_autofree char *detail =
      g_strdup_printf("%d%% busy, with I/O waiting", (int)(100 * (length - idle_ns) / length));
  inquiry->episode.kind = EPISODE_FAULT;
  inquiry->episode.phase = evidence_phase(&inquiry->evidence);
  write_inquiry(watch, inquiry, watch->window_start_ns, ongoing, rule_for(VERDICT_LOOP_SATURATED), detail);
}

// One descriptor that is often ready but takes little time may be only the runtime waking its own loop, as V8
// does to collect garbage while a long job runs in slices.
static bool io_waits(const struct loop_load *load, const struct loop_load *before, int64_t length) {
  int64_t wakes = load->wakes - before->wakes;
  return wakes > 0 && 3 * (load->wakes_with_io - before->wakes_with_io) >= wakes &&
         (3 * (load->wakes_with_several - before->wakes_with_several) >= wakes ||
          5 * (load->poll_ns - before->poll_ns) >= length);
}

static bool window_is_saturated(const struct watch *watch, const struct loop_load *load, int64_t length) {
  const struct loop_load *before = &watch->window_load;
  int64_t spare_ns = load->idle_ns - before->idle_ns + load->outside_ns - before->outside_ns;
  return watch->fold->observed && (double)spare_ns < (1 - SATURATED_SHARE) * (double)length &&
         io_waits(load, before, length) && 2 * watch->stalled_ns < length;
}

static void update_saturation(struct watch *watch, int64_t ns) {
  int64_t length = ns - watch->window_start_ns;
  // A window ends between spans, so that a stall falls into it whole.
  bool mid_span =
      watch->span.open && ns - watch->span.episode.start_ns >= threshold_ns(watch) && length < SATURATION_NS;
  if (watch->window_start_ns != UNMEASURED && (length < SATURATION_WINDOW_NS || mid_span)) return;
  struct loop_load load = loop_fold_load(watch->fold, ns);
  if (watch->window_start_ns != UNMEASURED && !watch->span.episode.id &&
      window_is_saturated(watch, &load, length)) {
    if (!watch->saturation.open) {
      open_inquiry(watch, &watch->saturation, watch->window_start_ns);
      watch->streak_load = watch->window_load;
    }
  } else if (watch->saturation.open) {
    write_saturation(watch, false);
    close_inquiry(&watch->saturation);
  }
  watch->window_start_ns = ns;
  watch->window_load = load;
  watch->stalled_ns = 0;
}

// The longer it lasts, the less each further sample adds.
static int64_t period_at(const struct watch *watch, int64_t age_ns) {
  int64_t period = CLAMP(threshold_ns(watch) / PERIOD_DIVISOR, SHORTEST_PERIOD_NS, LONGEST_FIRST_PERIOD_NS);
  int64_t periods = watch->program->context->thrifty ? THRIFTY_PERIODS_A_DOUBLING : PERIODS_A_DOUBLING;
  while (period < LONGEST_PERIOD_NS && age_ns > periods * period) period *= 2;
  return period;
}

static void end_false_alarm(struct watch *watch, int64_t ns) {
  watch->alarms_forgiven_ns =
      CLAMP(watch->alarms_forgiven_ns, ns, ns + FALSE_ALARM_BURST_NS) + FALSE_ALARM_NS;
  close_inquiry(&watch->span);
}

// Follows the span or the overrun wait that is under way. Returns when it will be old enough to sample.
static int64_t follow_present(struct watch *watch, int64_t ns, int64_t *start_ns) {
  struct loop_fold *fold = watch->fold;
  bool thrifty = watch->program->context->thrifty || watch->alarms_forgiven_ns > ns + FALSE_ALARM_BURST_NS;
  int64_t divisor = thrifty ? THRIFTY_TRIGGER_DIVISOR : TRIGGER_DIVISOR;
  int64_t trigger_ns = MIN(threshold_ns(watch) / divisor, OUTSIDE_TRIGGER_NS);
  int64_t overrun_start_ns = fold->observed && fold->waiting ? loop_fold_deadline(fold) : INT64_MAX;
  if (watch->overrun.open && watch->overrun.episode.start_ns != overrun_start_ns) {
    write_overrun(watch, watch->overrun_end_ns, false);
    close_inquiry(&watch->overrun);
  }
  bool in_span = fold->observed && !fold->waiting;
  if (watch->span.open && (!in_span || watch->span.episode.start_ns != fold->span.start_ns))
    end_false_alarm(watch, ns);
  *start_ns = in_span ? fold->span.start_ns : overrun_start_ns;
  if (in_span && fold->span.kind != EPISODE_STALL && !fold->left_alive && !fold->span.began_earlier)
    trigger_ns = OUTSIDE_TRIGGER_NS;
  if (*start_ns > ns - trigger_ns)
    return *start_ns > INT64_MAX - trigger_ns ? INT64_MAX : *start_ns + trigger_ns;
  gather(watch, in_span ? &watch->span : &watch->overrun, *start_ns, ns);
  if (!in_span) watch->overrun_end_ns = ns;
  // No event tells of a longjmp out of uv_run, nor of a return while that is not probed.
  if (in_span && fold->is_libuv && evidence_shows_outside(&watch->span.evidence))
    loop_fold_find_outside(fold);
  return ns;
}

int64_t watch_update(struct watch *watch, int64_t ns) {
  int64_t start_ns, due_ns = follow_present(watch, ns, &start_ns);
  update_saturation(watch, ns);
  g_ptr_array_set_size(watch->samples, 0);
  g_array_set_size(watch->intervals, 0);
  if (due_ns <= ns) {
    sample_every(watch, period_at(watch, ns - start_ns), ns);
  } else if (watch->saturation.open && ns - watch->saturation.episode.start_ns >= SATURATION_SAMPLED_NS) {
    sample_every(watch, SATURATION_PERIOD_NS, ns);
  } else if (watch->active) {
    stop_sampling(watch);
  }
  return !watch->active ? due_ns
         : due_ns <= ns ? watch->next_reading_ns
                        : MIN(due_ns, watch->next_reading_ns);
}

// A diagnosis that has stood for a while is not worked out again at every commit.
static bool is_due(const struct inquiry *inquiry, int64_t ns) {
  return inquiry->open && ns - inquiry->written_ns >= MIN((ns - inquiry->episode.start_ns) / 100, NS_PER_S);
}

void watch_publish(struct watch *watch, int64_t ns) {
  if (is_due(&watch->span, ns)) {
    struct span span = loop_fold_open_span(watch->fold, ns);
    if (span.end_ns - span.start_ns >= shortest_episode_ns(watch, span.kind)) write_span(watch, &span, true);
  }
  if (is_due(&watch->overrun, ns)) write_overrun(watch, ns, true);
  if (watch->saturation.open && watch->saturation.written_ns != watch->window_start_ns)
    write_saturation(watch, true);
}

void watch_clear(struct watch *watch, bool ongoing) {
  if (watch->overrun.open) write_overrun(watch, watch->overrun_end_ns, ongoing);
  if (watch->saturation.open) write_saturation(watch, ongoing);
  stop_sampling(watch);
  close_inquiry(&watch->span);
  close_inquiry(&watch->overrun);
  close_inquiry(&watch->saturation);
  g_ptr_array_unref(watch->samples);
  g_array_unref(watch->intervals);
}
