// Which findings are only another view of the same problem, and which come first.
#include "trace/each.h"
#include "trace/read/findings.h"
#include "trace/read/internal.h"

// Each of this many of the worst faults is compared with every other finding.
enum { MOST_RELATED_FAULTS = 64 };

static const struct episode *episode_at(const struct problem *problem, guint index) {
  return &g_array_index(problem->episodes, struct episode, index);
}

static int64_t end_of(const struct episode *episode) {
  return episode->start_ns + episode->duration_ns;
}

// A fault of a whole process has no loop.
static bool share_a_loop(const struct episode *a, const struct episode *b) {
  return a->process == b->process && (a->loop == b->loop || !a->loop || !b->loop);
}

// The time during which both were going on in one loop.
static int64_t shared_ns(const struct problem *a, const struct problem *b) {
  int64_t total_ns = 0;
  guint first = 0;
  EACH (struct episode, episode, a->episodes) {
    while (first < b->episodes->len && end_of(episode_at(b, first)) < episode->start_ns) first++;
    for (guint i = first; i < b->episodes->len && episode_at(b, i)->start_ns < end_of(episode); i++)
      if (share_a_loop(episode, episode_at(b, i)))
        total_ns += overlap_ns((struct range){episode->start_ns, end_of(episode)}, episode_at(b, i)->start_ns,
                               end_of(episode_at(b, i)));
  }
  return total_ns;
}

static bool is_most_of(int64_t ns, const struct problem *problem) {
  return ns > problem->finding.total_ns / 2;
}

// These say only that the loop had much to do.
static bool is_busy_spell(const struct problem *problem) {
  return cause_is(problem->finding.cause, CAUSE_LOOP_BUSY) ||
         cause_is(problem->finding.cause, CAUSE_LOOP_SATURATED);
}

static bool is_short_of_memory(const struct problem *problem) {
  return cause_is(problem->finding.cause, CAUSE_HEAP_LIMIT) || cause_is(problem->finding.cause, CAUSE_PAGING);
}

static void absorb(struct problem *outer, struct problem *inner) {
  struct finding *finding = &outer->finding;
  g_array_append_vals(finding->within, inner->finding.episodes->data, inner->finding.episodes->len);
  g_array_append_vals(finding->within, inner->finding.within->data, inner->finding.within->len);
  finding->most_waiting = MAX(finding->most_waiting, inner->finding.most_waiting);
  outer->rank_ns = MAX(outer->rank_ns, inner->rank_ns);
  inner->absorbed = true;
}

// The one that says more about the time that they share takes in the other.
static void merge_views(struct problem *fault, struct problem *other) {
  bool stalls = other->finding.kind == EPISODE_STALL;
  bool same_cause = stalls && fault->finding.cause == other->finding.cause;
  if (!same_cause && (!fault->function || fault->function != other->function)) return;
  int64_t ns = shared_ns(other, fault);
  bool symptom = is_busy_spell(fault) || (stalls && cause_is(fault->finding.cause, CAUSE_ACCEPT_BACKLOG));
  if (symptom && is_most_of(ns, fault))
    absorb(other, fault);
  else if (stalls && (same_cause || is_busy_spell(fault)) && is_most_of(ns, other))
    absorb(fault, other);
}

// Code that is short of memory is slow for that reason, and its collections grow long well before the end.
static bool explains(const struct problem *fault, const struct problem *other) {
  if (!is_short_of_memory(fault) || (other->finding.kind == EPISODE_FAULT && !is_busy_spell(other)))
    return false;
  if (shared_ns(other, fault) > 0) return true;
  return episode_at(fault, 0)->process == episode_at(other, 0)->process &&
         (cause_is(other->finding.cause, CAUSE_GC) || other->finding.cause == fault->finding.cause);
}

static int compare_ranks(const void *left, const void *right) {
  const struct problem *a = left, *b = right;
  return (a->rank_ns < b->rank_ns) - (a->rank_ns > b->rank_ns);
}

void problems_rank(GArray *problems, bool relate) {
  EACH (struct problem, problem, problems) problem->rank_ns = problem->finding.total_ns;
  g_array_sort(problems, compare_ranks);
  if (!relate) return;
  int faults = 0;
  EACH (struct problem, fault, problems) {
    if (fault->finding.kind != EPISODE_FAULT || faults++ >= MOST_RELATED_FAULTS) continue;
    EACH (struct problem, other, problems) {
      if (other == fault || other->absorbed || fault->absorbed) continue;
      merge_views(fault, other);
      if (explains(fault, other)) fault->rank_ns = MAX(fault->rank_ns, other->rank_ns + 1);
    }
  }
  g_array_sort(problems, compare_ranks);
}
