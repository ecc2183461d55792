#include "collector/diagnose/evidence.h"

enum { MAX_GROUPS = 2000, FEWEST_DISPATCH_PAIRS = 3, FEWEST_OUTSIDE_SAMPLES = 3 };

// Shares of an episode's time.
#define STARVED_SHARE 0.5
#define STARVED_WHATEVER_THE_CODE_SHARE 0.75
#define LEAST_CAUSE_SHARE 0.3
#define GC_DOMINANCE 3
#define LEAST_CULPRIT_SHARE 0.05
#define CHANGING_DISPATCH_SHARE 0.7

struct group {
  struct sample *sample;
  const struct rule *rule;
  int64_t count, weight_ns;
  double share;  // of the episode, once weighed
  int64_t stack;
};

struct interval interval_between(const struct thread_reading *before, const struct thread_reading *after) {
  struct interval interval = {before->time_ns, after->time_ns, {0}};
  int64_t *spent = interval.state_ns, rest = after->time_ns - before->time_ns;
  if (after->running_ns == UNMEASURED || before->running_ns == UNMEASURED) {
    spent[after->state] = rest;
    return interval;
  }
  rest -= spent[THREAD_RUNNING] = after->running_ns - before->running_ns;
  // Waiting for a CPU is accounted only once it has ended, but a thread that never slept did nothing else.
  bool never_slept =
      before->state == THREAD_RUNNING && after->state == THREAD_RUNNING && before->sleeps == after->sleeps;
  rest -= spent[THREAD_RUNNABLE] =
      never_slept ? rest : CLAMP(after->queued_ns - before->queued_ns, 0, MAX(rest, 0));
  spent[before->state == THREAD_STOPPED || after->state == THREAD_STOPPED ? THREAD_STOPPED : THREAD_ASLEEP] =
      rest;
  return interval;
}

static void free_group(void *data) {
  sample_unref(((struct group *)data)->sample);
  g_free(data);
}

void evidence_clear(struct evidence *evidence) {
  if (evidence->groups) g_hash_table_unref(evidence->groups);
  *evidence = (struct evidence){0};
}

void evidence_add_sample(struct evidence *evidence, struct sample *sample) {
  if (!evidence->groups) evidence->groups = g_hash_table_new_full(NULL, NULL, NULL, free_group);
  if (sample->dispatch && evidence->last_dispatch) {
    evidence->dispatch_pairs++;
    evidence->dispatch_changes += sample->dispatch != evidence->last_dispatch;
    evidence->outer_dispatch_changes += sample->outer_dispatch != evidence->last_outer_dispatch;
  }
  if (sample->dispatch) {
    evidence->last_dispatch = sample->dispatch;
    evidence->last_outer_dispatch = sample->outer_dispatch;
  }
  evidence->outside_samples += sample->phase == PHASE_OUTSIDE;
  evidence->inside_samples += sample->phase < PHASE_COUNT;
  struct group *group = g_hash_table_lookup(evidence->groups, GSIZE_TO_POINTER(sample->key));
  if (!group && g_hash_table_size(evidence->groups) >= MAX_GROUPS) return;
  if (!group) {
    group = g_memdup2(&(struct group){.sample = sample_ref(sample)}, sizeof *group);
    g_hash_table_insert(evidence->groups, GSIZE_TO_POINTER(sample->key), group);
  }
  group->count++;
  group->weight_ns += sample->weight_ns;
  evidence->samples++;
}

void evidence_add_interval(struct evidence *evidence, const struct interval *interval) {
  for (int state = 0; state < THREAD_STATES; state++) evidence->state_ns[state] += interval->state_ns[state];
}

static int64_t accounted_ns(const struct evidence *evidence) {
  int64_t total = 0;
  for (int state = 0; state < THREAD_STATES; state++) total += MAX(evidence->state_ns[state], 0);
  return total;
}

static double state_share(const struct evidence *evidence, enum thread_state state) {
  return (double)MAX(evidence->state_ns[state], 0) / (double)MAX(accounted_ns(evidence), 1);
}

// The groups, each with its share. Running and sleeping threads are sampled in different ways, so the
// scheduler's account says how much each kind of sample stands for.
static GPtrArray *weigh(const struct evidence *evidence) {
  GPtrArray *groups = g_ptr_array_new();
  int64_t sampled_ns[THREAD_STATES] = {0};
  GHashTableIter each;
  if (evidence->groups) g_hash_table_iter_init(&each, evidence->groups);
  for (struct group *group; evidence->groups && g_hash_table_iter_next(&each, NULL, (void **)&group);) {
    g_ptr_array_add(groups, group);
    sampled_ns[group->sample->state] += group->weight_ns;
  }
  double scale[THREAD_STATES], total = 0;
  for (int state = 0; state < THREAD_STATES; state++) {
    double spent =
        accounted_ns(evidence) ? (double)MAX(evidence->state_ns[state], 1) : (double)sampled_ns[state];
    scale[state] = spent / (double)MAX(sampled_ns[state], 1);
    if (state == THREAD_RUNNING && evidence->blind_to_kernel) scale[state] = MIN(scale[state], 1.5);
    if (state != THREAD_RUNNABLE) total += spent;
  }
  for (guint index = 0; index < groups->len; index++) {
    struct group *group = groups->pdata[index];
    group->share = (double)group->weight_ns * scale[group->sample->state] / total;
  }
  return groups;
}

// Sums the shares of the groups that have the same key, and returns the heaviest group of the heaviest key.
// `key` returns a string to be freed, or NULL for a group that does not count.
static const struct group *heaviest(const GPtrArray *groups, char *(*key)(const struct group *, const void *),
                                    const void *context, double *share) {
  struct tally {
    double share;
    const struct group *group;
  } best = {0};
  g_autoptr(GHashTable) tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  for (guint index = 0; index < groups->len; index++) {
    const struct group *group = groups->pdata[index];
    g_autofree char *name = key(group, context);
    if (!name) continue;
    struct tally *tally = g_hash_table_lookup(tallies, name);
    if (!tally) g_hash_table_insert(tallies, g_steal_pointer(&name), tally = g_new0(struct tally, 1));
    tally->share += group->share;
    if (!tally->group || group->share > tally->group->share) tally->group = group;
    if (!best.group || tally->share > best.share) best = *tally;
  }
  if (share) *share = best.share;
  return best.group;
}

static char *by_phase(const struct group *group, const void *unused) {
  (void)unused;
  return group->sample->phase == PHASE_UNKNOWN ? NULL : g_strdup(phase_name(group->sample->phase));
}

static char *by_cause(const struct group *group, const void *unused) {
  (void)unused;
  return g_strdup(cause_name(group->rule->cause));
}

static char *by_cause_but_gc(const struct group *group, const void *unused) {
  return group->rule->cause == CAUSE_GC ? NULL : by_cause(group, unused);
}

// With no cause, every group counts.
static bool has_cause(const struct group *group, const enum cause *cause) {
  return !cause || group->rule->cause == *cause;
}

static char *by_function(const struct group *group, const void *cause) {
  const struct frame *frame = has_cause(group, cause) ? sample_culprit(group->sample) : NULL;
  return frame ? g_strdup_printf("%s\n%s", frame->function ? frame->function : "",
                                 frame->file ? frame->file : "")
               : NULL;
}

struct suspect {
  const enum cause *cause;
  const char *function;  // as by_function gives it; NULL for any
};

static bool fits(const struct group *group, const struct suspect *suspect) {
  g_autofree char *function = suspect->function ? by_function(group, suspect->cause) : NULL;
  return has_cause(group, suspect->cause) && g_strcmp0(function, suspect->function) == 0;
}

static char *by_line(const struct group *group, const void *suspect) {
  const struct frame *frame = sample_culprit(group->sample);
  return fits(group, suspect) ? g_strdup_printf("%d", frame ? frame->line : 0) : NULL;
}

static char *by_detail(const struct group *group, const void *suspect) {
  if (!fits(group, suspect)) return NULL;
  char *detail = rule_detail(group->rule, group->sample);
  return detail ? detail : g_strdup("");
}

static char *by_detail_with_subject(const struct group *group, const void *suspect) {
  const struct sample *sample = group->sample;
  bool has_subject =
      group->rule->call == CALL_CHILD ? sample->call.child != NULL : sample->call.subject || sample->pattern;
  return has_subject ? by_detail(group, suspect) : NULL;
}

enum phase evidence_phase(const struct evidence *evidence) {
  g_autoptr(GPtrArray) groups = weigh(evidence);
  const struct group *group = heaviest(groups, by_phase, NULL, NULL);
  return group ? group->sample->phase : PHASE_UNKNOWN;
}

static gboolean is_atomics_wait(void *key, void *group, void *unused) {
  (void)key, (void)unused;
  return sample_in_atomics_wait(((struct group *)group)->sample);
}

bool evidence_shows_outside(const struct evidence *evidence) {
  return evidence->outside_samples >= FEWEST_OUTSIDE_SAMPLES && !evidence->inside_samples;
}

bool evidence_shows_atomics_wait(const struct evidence *evidence) {
  return evidence->groups && g_hash_table_find(evidence->groups, is_atomics_wait, NULL);
}

const struct rule *evidence_scheduling_verdict(const struct evidence *evidence, int64_t duration_ns,
                                               int64_t threshold_ns) {
  if (state_share(evidence, THREAD_STOPPED) > 0.5) return rule_for(VERDICT_STOPPED);
  double starved = state_share(evidence, THREAD_RUNNABLE);
  if (starved < STARVED_SHARE) return NULL;
  if (evidence->throttled_ns > 0) return rule_for(VERDICT_THROTTLED);
  // Code that would have stalled the loop on a free CPU too is still to blame, unless that is the smaller
  // part.
  bool innocent = (1 - starved) * (double)duration_ns < (double)threshold_ns;
  return innocent || starved >= STARVED_WHATEVER_THE_CODE_SHARE ? rule_for(VERDICT_STARVED) : NULL;
}

static char *describe_scheduling(const struct evidence *evidence, const struct rule *rule) {
  if (rule == rule_for(VERDICT_STOPPED)) return g_strdup("stopped by a signal or a debugger");
  int percent = (int)(100 * state_share(evidence, THREAD_RUNNABLE));
  if (rule == rule_for(VERDICT_STARVED))
    return g_strdup_printf("waiting for a CPU for %d%% of the time", percent);
  return g_strdup_printf(
      "waiting for a CPU for %d%% of the time; its cgroup was throttled for %" G_GINT64_FORMAT "ms", percent,
      evidence->throttled_ns / NS_PER_MS);
}

// Computing is many short callbacks, not one long one, if the dispatcher has moved on at nearly every sample.
static const struct rule *judge_samples(const struct evidence *evidence, const GPtrArray *groups,
                                        double *share) {
  const struct group *leader = heaviest(groups, by_cause, NULL, share);
  if (!leader || *share < LEAST_CAUSE_SHARE) return rule_for(VERDICT_UNKNOWN);
  // Reading or parsing a lot makes garbage. Its collection is the cause only if it dwarfs that work.
  double other_share;
  const struct group *other = heaviest(groups, by_cause_but_gc, NULL, &other_share);
  if (other && other->rule > rule_for(VERDICT_DNS_SATURATED) && GC_DOMINANCE * other_share > *share)
    leader = other;
  bool changes =
      evidence->dispatch_pairs >= FEWEST_DISPATCH_PAIRS &&
      (double)evidence->dispatch_changes >= CHANGING_DISPATCH_SHARE * (double)evidence->dispatch_pairs;
  if (leader->rule != rule_for(VERDICT_CPU) || !changes) return leader->rule;
  // Each of many callbacks may do its work in a promise of its own, which is no chain.
  bool chained = 2 * evidence->outer_dispatch_changes < evidence->dispatch_changes;
  return rule_for(chained ? VERDICT_MICROTASKS : VERDICT_MANY_CALLBACKS);
}

static char *describe_samples(const struct evidence *evidence, const struct rule *rule,
                              const struct group *typical, double share) {
  if (rule == rule_for(VERDICT_MICROTASKS))
    return g_strdup("a chain of nextTick or promise callbacks that does not yield");
  if (rule == rule_for(VERDICT_MANY_CALLBACKS))
    return g_strdup("short callbacks, one after another in the same tick");
  if (rule == rule_for(VERDICT_UNKNOWN) && !evidence->samples) return g_strdup("no sample could be taken");
  if (rule == rule_for(VERDICT_UNKNOWN) || !typical) return NULL;
  char *detail = rule_detail(typical->rule, typical->sample);
  if (rule->cause != CAUSE_GC) return detail;
  g_autofree char *label = detail;
  return g_strdup_printf("%s for %d%% of the time", label, (int)(100 * share));
}

static void write_with_groups(struct trace_writer *writer, struct episode *episode, const GPtrArray *groups) {
  g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct sample_group));
  for (guint index = 0; index < groups->len; index++) {
    const struct group *group = groups->pdata[index];
    if (group->stack)
      g_array_append_vals(rows, &(struct sample_group){group->stack, group->sample->state, group->count}, 1);
  }
  trace_write_episode(writer, episode, (const struct sample_group *)rows->data, rows->len);
}

static void split_time(const struct evidence *evidence, struct episode *episode) {
  double duration = (double)episode->duration_ns;
  episode->running_ns = episode->asleep_ns = episode->runnable_ns = UNMEASURED;
  if (!accounted_ns(evidence)) return;
  episode->running_ns = (int64_t)(duration * state_share(evidence, THREAD_RUNNING));
  episode->runnable_ns = (int64_t)(duration * state_share(evidence, THREAD_RUNNABLE));
  episode->asleep_ns =
      (int64_t)(duration * (state_share(evidence, THREAD_ASLEEP) + state_share(evidence, THREAD_STOPPED)));
}

const struct rule *evidence_write(struct evidence *evidence, struct program *program, struct episode *episode,
                                  const struct rule *verdict, const char *detail) {
  struct context *context = program->context;
  g_autoptr(GPtrArray) groups = weigh(evidence);
  for (guint index = 0; index < groups->len; index++) {
    struct group *group = groups->pdata[index];
    if (group->rule) continue;
    group->rule = rule_match(group->sample);
    group->stack = trace_write_stack(context->writer, group->sample->frames, group->sample->frame_count);
  }
  double share = 1, culprit_share;
  const struct rule *scheduling =
      verdict ? NULL
              : evidence_scheduling_verdict(evidence, episode->duration_ns, context->recording.threshold_ns);
  const struct rule *rule = verdict      ? verdict
                            : scheduling ? scheduling
                                         : judge_samples(evidence, groups, &share);

  // The culprit is sought among the samples of the cause, where it has samples of its own.
  bool sampled = rule == rule_for(VERDICT_CPU) || rule > rule_for(VERDICT_DNS_SATURATED);
  struct suspect suspect = {.cause = sampled ? &rule->cause : NULL};
  const struct group *blamed =
      scheduling ? NULL : heaviest(groups, by_function, suspect.cause, &culprit_share);
  g_autofree char *function =
      blamed && culprit_share >= LEAST_CULPRIT_SHARE ? by_function(blamed, suspect.cause) : NULL;
  suspect.function = function;
  blamed = heaviest(groups, by_line, &suspect, NULL);
  const struct group *typical = heaviest(groups, by_detail_with_subject, &suspect, NULL);
  if (!typical || !sampled || rule == rule_for(VERDICT_CPU))
    typical = heaviest(groups, by_detail, &suspect, NULL);

  g_autofree char *found = verdict      ? g_strdup(detail)
                           : scheduling ? describe_scheduling(evidence, rule)
                                        : describe_samples(evidence, rule, typical, share);
  g_autofree char *text = verdict || !detail
                              ? g_steal_pointer(&found)
                              : g_strconcat(found ? found : "", found ? "; " : "", detail, NULL);
  g_autofree char *advice = rule_advice(rule, typical ? typical->sample : NULL, program->is_node);
  episode->process = program_id(program);
  episode->cause = cause_name(rule->cause);
  episode->detail = text;
  episode->advice = advice;
  episode->culprit =
      function && blamed ? trace_write_frame(context->writer, sample_culprit(blamed->sample)) : 0;
  episode->stack = blamed ? blamed->stack : 0;
  episode->samples = evidence->samples;
  split_time(evidence, episode);
  write_with_groups(context->writer, episode, groups);
  episode->detail = episode->advice = NULL;
  return rule;
}
