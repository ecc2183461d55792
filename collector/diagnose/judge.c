#include "collector/diagnose/judge.h"

#include "collector/diagnose/hash.h"

#define HELD_BACK_SHARE 0.5
// Under a quota, code is blamed once it needs this many thresholds: raising the quota would leave a stall.
#define THROTTLED_ALLOWANCE 2

static uint64_t by_phase(const struct share *share) {
  return share->sample->facts.phase == PHASE_UNKNOWN ? 0 : hash_add(0, share->sample->facts.phase);
}

enum phase judge_phase(const GArray *shares) {
  const struct share *share = shares_heaviest(shares, by_phase, NULL);
  return share ? share->sample->facts.phase : PHASE_UNKNOWN;
}

static uint64_t by_cause_and_function(const struct share *share) {
  return hash_add(by_cause(share), by_function(share));
}

// The largest cost that one function has, or if the time is spread thinly, the largest cause.
static const struct share *find_leader(const GArray *shares) {
  double sum;
  const struct share *leader = shares_heaviest(shares, by_cause_and_function, &sum);
  if (sum < LEAST_CAUSE_SHARE || leader->cause == CAUSE_UNKNOWN)
    leader = shares_heaviest(shares, by_cause, &sum);
  return sum < LEAST_CAUSE_SHARE ? NULL : leader;
}

// A span that would have been a stall on a free CPU too is not explained by a crowded one. Nor is a garbage
// collection, whose own helper threads do the crowding.
static bool is_starved(const struct evidence *evidence, const struct share *leader, int64_t duration_ns,
                       int64_t threshold_ns) {
  double starved = evidence_state_share(evidence, THREAD_RUNNABLE),
         own_ns = (1 - starved) * (double)duration_ns;
  if (starved < HELD_BACK_SHARE) return false;
  if (evidence->throttled_ns > 0) return own_ns < THROTTLED_ALLOWANCE * (double)threshold_ns;
  return own_ns < (double)threshold_ns && !(leader && leader->sample->cause == CAUSE_GC);
}

static uint64_t by_named_computing(const struct share *share) {
  return share->cause == CAUSE_CPU ? by_rule(share) : 0;
}

struct judgement judge_span(const struct evidence *evidence, const GArray *shares, int64_t duration_ns,
                            int64_t threshold_ns) {
  if (evidence_state_share(evidence, THREAD_STOPPED) > HELD_BACK_SHARE)
    return (struct judgement){.cause = CAUSE_STOPPED};
  const struct share *leader = find_leader(shares);
  if (is_starved(evidence, leader, duration_ns, threshold_ns))
    return (struct judgement){.cause = CAUSE_CPU_STARVED};
  if (!leader || leader->cause == CAUSE_UNKNOWN)
    return (struct judgement){.cause = CAUSE_UNKNOWN, .blames_code = true};
  if (leader->cause == CAUSE_STOPPED) return (struct judgement){.cause = CAUSE_STOPPED};
  // Plain computing is many short callbacks, not one long one, if nearly every sample is in another.
  if (leader->cause != CAUSE_CPU || !turnover_is_high(&evidence->callbacks) ||
      shares_heaviest(shares, by_named_computing, NULL)->rule)
    return (struct judgement){leader->cause, leader, true};
  // Each of many callbacks may do its work in a promise of its own, which is no chain.
  bool chained = 2 * evidence->chains.changes < evidence->callbacks.changes;
  return (struct judgement){.cause = chained ? CAUSE_MICROTASKS : CAUSE_MANY_CALLBACKS, .blames_code = true};
}
