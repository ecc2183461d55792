#include "collector/diagnose/shares.h"

#include "collector/diagnose/hash.h"
#include "trace/each.h"

// Reading or parsing a lot makes garbage. Its collection is a cause of its own only if it dwarfs that work.
#define GC_DOMINANCE 3
// Without samples of the kernel, running time stands for at most this much of what was sampled.
#define MOST_BLIND_SCALE 1.5
// The rest goes to file operations only if so much of what was sampled, and so many samples, were inside
// them.
#define LEAST_FILE_SHARE (2.0 / 3)
#define FEWEST_FILE_SAMPLES 5

uint64_t by_cause(const struct share *share) {
  return hash_add(0, share->cause);
}

uint64_t by_rule(const struct share *share) {
  return hash_add(by_cause(share), (uintptr_t)share->rule);
}

uint64_t by_function(const struct share *share) {
  return share->frame ? share->frame->function : 0;
}

uint64_t by_line(const struct share *share) {
  return hash_add(0, share->frame ? (uint64_t)share->frame->frame.line : 0);
}

static GArray *shares_new(void) {
  return g_array_new(FALSE, FALSE, sizeof(struct share));
}

static void count_garbage_with_its_maker(GArray *shares) {
  double own[CAUSE_COUNT] = {0}, collecting[CAUSE_COUNT] = {0};
  EACH (struct share, each, shares) {
    own[each->cause] += each->share;
    if (each->sample->maker) collecting[each->sample->maker->cause] += each->share;
  }
  EACH (struct share, each, shares) {
    const struct rule *maker = each->sample->maker;
    if (!maker || collecting[maker->cause] > GC_DOMINANCE * own[maker->cause]) continue;
    each->cause = maker->cause;
    each->rule = maker;
  }
}

static const struct rule *file_rule(const struct sample *sample) {
  const struct rule *rule = sample->maker ? sample->maker : sample->rule;
  return sample->facts.state == THREAD_RUNNING && rule && rule->call == CALL_FILE ? rule : NULL;
}

// A file operation does nearly all its work in the kernel, so little but its edges is sampled.
static void add_unseen_file_time(GArray *shares, const struct evidence *evidence, double running_ns,
                                 double unseen) {
  int64_t count = 0, weight_ns = 0;
  EACH (struct evidence_group, group, evidence->groups) {
    if (!file_rule(group->sample)) continue;
    count += group->count;
    weight_ns += group->weight_ns;
  }
  if (count < FEWEST_FILE_SAMPLES || (double)weight_ns < LEAST_FILE_SHARE * running_ns) return;
  EACH (struct evidence_group, group, evidence->groups) {
    const struct rule *rule = file_rule(group->sample);
    if (!rule) continue;
    struct share share = {group->sample, unseen * (double)group->weight_ns / (double)weight_ns, rule->cause,
                          rule, group->sample->culprit};
    g_array_append_val(shares, share);
  }
}

// Running and sleeping threads are sampled in different ways, so the scheduler's account says how much each
// kind of sample stands for.
GArray *shares_weigh(const struct evidence *evidence) {
  GArray *shares = shares_new();
  if (!evidence->groups) return shares;
  double sampled_ns[THREAD_STATES] = {0}, scale[THREAD_STATES], total = 0;
  EACH (struct evidence_group, group, evidence->groups)
    sampled_ns[group->sample->facts.state] += (double)group->weight_ns;
  for (int state = 0; state < THREAD_STATES; state++) {
    double spent =
        evidence_accounted_ns(evidence) ? (double)MAX(evidence->state_ns[state], 1) : sampled_ns[state];
    scale[state] = spent / MAX(sampled_ns[state], 1);
    if (state == THREAD_RUNNING && evidence->blind_to_kernel)
      scale[state] = MIN(scale[state], MOST_BLIND_SCALE);
    if (state != THREAD_RUNNABLE) total += spent;
  }
  EACH (struct evidence_group, group, evidence->groups) {
    const struct sample *sample = group->sample;
    struct share share = {sample, (double)group->weight_ns * scale[sample->facts.state] / MAX(total, 1),
                          sample->cause, sample->rule, sample->culprit};
    g_array_append_val(shares, share);
  }
  count_garbage_with_its_maker(shares);
  double running_ns = sampled_ns[THREAD_RUNNING];
  double unseen_ns = (double)evidence->state_ns[THREAD_RUNNING] - running_ns * scale[THREAD_RUNNING];
  if (evidence->blind_to_kernel && unseen_ns > 1)
    add_unseen_file_time(shares, evidence, running_ns, unseen_ns / total);
  return shares;
}

double shares_total(const GArray *shares) {
  double total = 0;
  EACH (struct share, each, shares) total += each->share;
  return total;
}

struct tally {
  double sum;
  const struct share *share, *scored;
};

static struct tally *tally_of(GHashTable *tallies, uint64_t key) {
  struct tally *tally = g_hash_table_lookup(tallies, GSIZE_TO_POINTER(key));
  if (!tally) g_hash_table_insert(tallies, GSIZE_TO_POINTER(key), tally = g_new0(struct tally, 1));
  return tally;
}

const struct share *shares_heaviest(const GArray *shares, share_key *key, double *sum) {
  g_autoptr(GHashTable) tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  struct tally best = {0};
  EACH (struct share, each, shares) {
    uint64_t value = key(each);
    if (!value) continue;
    struct tally *tally = tally_of(tallies, value);
    tally->sum += each->share;
    if (!tally->share || each->share > tally->share->share) tally->share = each;
    if (!best.share || tally->sum > best.sum) best = *tally;
  }
  if (sum) *sum = best.sum;
  return best.share;
}

static GArray *select_shares(const GArray *shares, share_key *key, uint64_t value, bool equal) {
  GArray *selected = shares_new();
  EACH (struct share, each, shares)
    if ((key(each) == value) == equal) g_array_append_val(selected, *each);
  return selected;
}

GArray *shares_like(const GArray *shares, share_key *key, const struct share *like) {
  return select_shares(shares, key, key(like), true);
}

GArray *shares_unlike(const GArray *shares, share_key *key, const struct share *like) {
  return select_shares(shares, key, key(like), false);
}

static GHashTable *sum_under_functions(const GArray *shares, frame_test *eligible) {
  GHashTable *under = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  EACH (struct share, each, shares) {
    for (size_t index = 0; index < each->sample->frame_count; index++) {
      struct tally *tally = !eligible || eligible(each->sample, index)
                                ? tally_of(under, each->sample->frames[index]->function)
                                : NULL;
      // A function that recurses counts once.
      if (tally && tally->share != each)
        *tally = (struct tally){.sum = tally->sum + each->share, .share = each};
    }
  }
  return under;
}

// Each function that most have counts for a sample, and each that few have counts against it.
const struct share *shares_most_typical(const GArray *shares) {
  g_autoptr(GHashTable) under = sum_under_functions(shares, NULL);
  double half = shares_total(shares) / 2;
  struct tally best = {0};
  EACH (struct share, each, shares) {
    double score = each->share;
    for (size_t index = 0; index < each->sample->frame_count; index++) {
      struct tally *tally = tally_of(under, each->sample->frames[index]->function);
      if (tally->scored != each) score += tally->sum - half;
      tally->scored = each;
    }
    if (!best.share || score > best.sum) best = (struct tally){.sum = score, .share = each};
  }
  return best.share;
}

GArray *shares_common_frame(const GArray *shares, frame_test *eligible) {
  g_autoptr(GHashTable) under = sum_under_functions(shares, eligible);
  // Functions that each have a majority call one another, so the innermost has the smallest.
  double half = shares_total(shares) / 2, least = 0;
  uint64_t function = 0;
  EACH (struct share, each, shares) {
    for (size_t index = 0; index < each->sample->frame_count; index++) {
      uint64_t candidate = each->sample->frames[index]->function;
      double sum = eligible(each->sample, index) ? tally_of(under, candidate)->sum : 0;
      if (sum <= half || (function && sum >= least)) continue;
      function = candidate;
      least = sum;
    }
  }
  GArray *common = shares_new();
  EACH (struct share, each, shares) {
    struct share share = *each;
    share.frame = NULL;
    for (size_t index = 0; !share.frame && index < each->sample->frame_count; index++)
      if (each->sample->frames[index]->function == function) share.frame = each->sample->frames[index];
    if (share.frame) g_array_append_val(common, share);
  }
  return common;
}
