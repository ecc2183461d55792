#include "collector/diagnose/evidence.h"

enum { MAX_GROUPS = 2000, FEWEST_PAIRS = 3, FEWEST_OUTSIDE_SAMPLES = 3 };

#define HIGH_TURNOVER 0.7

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

static void clear_group(void *group) {
  sample_unref(((struct evidence_group *)group)->sample);
}

void evidence_clear(struct evidence *evidence) {
  if (evidence->groups) g_array_unref(evidence->groups);
  if (evidence->places) g_hash_table_unref(evidence->places);
  *evidence = (struct evidence){0};
}

static void turn(struct turnover *turnover, uint64_t hash) {
  if (!hash) return;
  turnover->pairs += turnover->last != 0;
  turnover->changes += turnover->last && turnover->last != hash;
  turnover->last = hash;
}

bool turnover_is_high(const struct turnover *turnover) {
  return turnover->pairs >= FEWEST_PAIRS &&
         (double)turnover->changes >= HIGH_TURNOVER * (double)turnover->pairs;
}

void evidence_add_sample(struct evidence *evidence, struct sample *sample) {
  if (!evidence->groups) {
    evidence->groups = g_array_new(FALSE, FALSE, sizeof(struct evidence_group));
    g_array_set_clear_func(evidence->groups, clear_group);
    evidence->places = g_hash_table_new(NULL, NULL);
  }
  // A collection moves what the stack points to.
  if (sample->cause != CAUSE_GC) turn(&evidence->calls, sample->hashes.call);
  turn(&evidence->callbacks, sample->hashes.callback);
  turn(&evidence->chains, sample->hashes.chain);
  evidence->outside_samples += sample->facts.phase == PHASE_OUTSIDE;
  evidence->inside_samples += sample->facts.phase < PHASE_COUNT;
  guint place = GPOINTER_TO_UINT(g_hash_table_lookup(evidence->places, GSIZE_TO_POINTER(sample->key)));
  if (!place && evidence->groups->len >= MAX_GROUPS) return;
  if (!place) {
    place =
        g_array_append_vals(evidence->groups, &(struct evidence_group){.sample = sample_ref(sample)}, 1)->len;
    g_hash_table_insert(evidence->places, GSIZE_TO_POINTER(sample->key), GUINT_TO_POINTER(place));
  }
  struct evidence_group *group = &g_array_index(evidence->groups, struct evidence_group, place - 1);
  group->count++;
  group->weight_ns += sample->facts.weight_ns;
  evidence->samples++;
}

void evidence_add_interval(struct evidence *evidence, const struct interval *interval) {
  for (int state = 0; state < THREAD_STATES; state++) evidence->state_ns[state] += interval->state_ns[state];
}

int64_t evidence_accounted_ns(const struct evidence *evidence) {
  int64_t total = 0;
  for (int state = 0; state < THREAD_STATES; state++) total += MAX(evidence->state_ns[state], 0);
  return total;
}

double evidence_state_share(const struct evidence *evidence, enum thread_state state) {
  return (double)MAX(evidence->state_ns[state], 0) / (double)MAX(evidence_accounted_ns(evidence), 1);
}

bool evidence_shows_outside(const struct evidence *evidence) {
  return evidence->outside_samples >= FEWEST_OUTSIDE_SAMPLES && !evidence->inside_samples;
}

bool evidence_shows_starting(const struct evidence *evidence) {
  int64_t lead = 0;
  for (guint index = 0; evidence->groups && index < evidence->groups->len; index++) {
    const struct evidence_group *group = &g_array_index(evidence->groups, struct evidence_group, index);
    lead +=
        sample_has_mark(group->sample, group->sample->stacked, MARK_STARTS) ? group->count : -group->count;
  }
  return lead > 0;
}

bool evidence_shows_parking(const struct evidence *evidence) {
  for (guint index = 0; evidence->groups && index < evidence->groups->len; index++) {
    const struct sample *sample = g_array_index(evidence->groups, struct evidence_group, index).sample;
    if (sample_has_mark(sample, sample->callees, MARK_PARKS)) return true;
  }
  return false;
}
