#include "collector/diagnose/verdict.h"

#include "collector/diagnose/hash.h"
#include "collector/diagnose/judge.h"
#include "collector/diagnose/wording.h"

#define LEAST_CULPRIT_SHARE 0.05
// A loop that spins spends nearly all of its time in its own machinery.
#define LEAST_SPINNER_SHARE 0.01
#define LEAST_PART_SHARE 0.03

// A collection is one part, whichever package it interrupted.
static uint64_t by_part(const struct share *share) {
  return hash_add_text(hash_add(by_cause(share), by_function(share)),
                       share->cause == CAUSE_GC ? NULL : share->sample->package);
}

static void find_parts(struct verdict *verdict, const GArray *shares) {
  GArray *rest = g_array_copy((GArray *)shares);
  double sum;
  for (const struct share *first; verdict->part_count < VERDICT_MAX_PARTS &&
                                  (first = shares_heaviest(rest, by_part, &sum)) &&
                                  sum >= LEAST_PART_SHARE;) {
    g_autoptr(GArray) before = rest, alike = shares_like(before, by_part, first);
    struct deed deed = blame_deed(alike);
    const struct known_frame *culprit = shares_heaviest(alike, by_line, NULL)->frame;
    verdict->parts[verdict->part_count++] = (struct verdict_part){
        first->cause, wording_deed(&deed, false), first->cause == CAUSE_GC ? NULL : deed.package,
        culprit ? &culprit->frame : NULL, sum};
    rest = shares_unlike(before, by_part, first);
  }
  g_array_unref(rest);
}

// Fills in all but the cause and the detail, and returns the words for what the suspects were doing.
static char *blame_and_advise(struct verdict *verdict, const struct evidence *evidence,
                              const struct setting *setting, const GArray *suspects) {
  struct blame blame =
      blame_find(suspects, verdict->cause == CAUSE_SPINNING ? LEAST_SPINNER_SHARE : LEAST_CULPRIT_SHARE);
  struct deed deed = blame_deed(blame.guilty);
  verdict->culprit = blame.culprit;
  verdict->culprit_share = blame.culprit ? shares_total(blame.guilty) : 0;
  verdict->typical = blame.typical;
  verdict->package = blame.awaited;
  verdict->request = blame.request;
  verdict->trigger = blame.trigger;
  verdict->task = blame.task;
  const struct known_frame *operation = deed.share ? deed.share->sample->operation : NULL;
  struct circumstances circumstances = {.cause = verdict->cause,
                                        .rule = deed.share ? deed.share->rule : NULL,
                                        .phase = verdict->phase,
                                        .operation = operation ? operation->operation : NULL,
                                        .package = deed.package,
                                        .has_culprit = blame.culprit && blame.culprit->application,
                                        .repeated = turnover_is_high(&evidence->calls),
                                        .on_main_thread = setting->on_main_thread};
  verdict->advice = wording_advice(setting->rulebook, &circumstances, evidence->throttled_ns > 0);
  if (verdict->cause == CAUSE_MICROTASKS || verdict->cause == CAUSE_MANY_CALLBACKS) {
    blame_clear(&blame);
    return deed.package ? g_strconcat("in ", deed.package, NULL) : NULL;
  }
  char *words = wording_deed(&deed, verdict->cause != CAUSE_GC);
  blame_clear(&blame);
  return words;
}

struct verdict verdict_on_span(const struct evidence *evidence, const struct setting *setting,
                               int64_t duration_ns) {
  g_autoptr(GArray) shares = shares_weigh(evidence);
  struct judgement judgement = judge_span(evidence, shares, duration_ns, setting->threshold_ns);
  struct verdict verdict = {.cause = judgement.cause, .phase = judge_phase(shares)};
  // The culprit is sought among the samples of the cause, where it has samples of its own.
  g_autoptr(GArray) suspects =
      judgement.leader ? shares_like(shares, by_cause, judgement.leader) : g_array_ref(shares);
  g_autofree char *deed = blame_and_advise(&verdict, evidence, setting, suspects);
  if (judgement.blames_code) {
    find_parts(&verdict, shares);
  } else {
    verdict.culprit = NULL;
    verdict.package = NULL;
  }
  switch (verdict.cause) {
  case CAUSE_STOPPED:
    verdict.detail = g_strdup("stopped by a signal or a debugger");
    break;
  case CAUSE_UNKNOWN:
    verdict.detail = evidence->samples ? NULL : g_strdup("no sample could be taken");
    break;
  case CAUSE_MICROTASKS:
    verdict.detail = g_strdup("a chain of queued callbacks that does not yield to the loop");
    wording_append(&verdict.detail, ", ", g_steal_pointer(&deed));
    break;
  case CAUSE_MANY_CALLBACKS:
    verdict.detail = g_strdup("short callbacks, one after another in the same tick");
    wording_append(&verdict.detail, ", ", g_steal_pointer(&deed));
    break;
  case CAUSE_GC:
    verdict.detail = g_strdup_printf("%s for %d%% of the time", deed, (int)(100 * shares_total(suspects)));
    break;
  default:
    if (judgement.blames_code) verdict.detail = g_steal_pointer(&deed);
  }
  wording_append(&verdict.detail, "; ", wording_starvation(evidence));
  return verdict;
}

struct verdict verdict_on_fault(const struct evidence *evidence, const struct setting *setting,
                                enum cause cause, const char *detail) {
  g_autoptr(GArray) shares = shares_weigh(evidence);
  struct verdict verdict = {.cause = cause, .phase = judge_phase(shares), .detail = g_strdup(detail)};
  g_autofree char *deed = blame_and_advise(&verdict, evidence, setting, shares);
  find_parts(&verdict, shares);
  if (verdict.culprit && cause != CAUSE_SPINNING) {
    wording_append(
        &verdict.detail, "; ",
        g_strdup_printf("%d%% of the busy time in this function", (int)(100 * verdict.culprit_share)));
    wording_append(&verdict.detail, ", above all ", g_steal_pointer(&deed));
  }
  return verdict;
}

void verdict_clear(struct verdict *verdict) {
  g_free(verdict->detail);
  g_free(verdict->advice);
  for (size_t index = 0; index < verdict->part_count; index++) g_free(verdict->parts[index].detail);
}
