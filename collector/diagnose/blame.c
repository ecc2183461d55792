#include "collector/diagnose/blame.h"

#include "collector/diagnose/hash.h"
#include "collector/diagnose/judge.h"
#include "trace/each.h"

// A request cannot be read from every sample, as in a garbage collection. One that shows in less than this
// share may be that of a callback next to the guilty one.
#define LEAST_REQUEST_SHARE 0.25

static bool is_applications(const struct sample *sample, size_t index) {
  return sample->frames[index]->frame.application && !sample_runs_loop(sample, index);
}

// The function with the most time of its own; or if the time is spread over many, the one that calls them.
static GArray *find_guilty(const GArray *shares, double least_share) {
  double sum;
  const struct share *heaviest = shares_heaviest(shares, by_function, &sum);
  if (sum < LEAST_CAUSE_SHARE && 2 * sum < shares_total(shares)) {
    g_autoptr(GArray) common = shares_common_frame(shares, is_applications);
    if (common->len) return g_steal_pointer(&common);
  }
  return heaviest && sum >= least_share ? shares_like(shares, by_function, heaviest) : NULL;
}

static uint64_t by_text(const char *text) {
  return text ? hash_add_text(0, text) : 0;
}

static uint64_t by_request(const struct share *share) {
  const struct request *request = &share->sample->facts.request;
  return request->route ? hash_add_text(by_text(request->route), request->method) : 0;
}

static uint64_t by_having_request(const struct share *share) {
  return by_request(share) != 0;
}

static uint64_t by_trigger(const struct share *share) {
  return by_text(share->sample->facts.trigger);
}

static uint64_t by_task(const struct share *share) {
  return by_text(share->sample->facts.task);
}

static const char *awaited_package(const struct share *share) {
  const char *package = NULL;
  for (size_t index = 0; index < share->sample->frame_count && !is_applications(share->sample, index);
       index++) {
    const struct known_frame *known = share->sample->frames[index];
    if (known->frame.package && !(known->marks & MARK_HELPER)) package = known->frame.package;
  }
  return share->sample->culprit && share->sample->culprit->frame.application ? package
                                                                             : share->sample->package;
}

static uint64_t by_awaited(const struct share *share) {
  return hash_add_text(0, awaited_package(share));
}

static void find_occasion(struct blame *blame) {
  double served, total = shares_total(blame->guilty);
  const struct share *share = shares_heaviest(blame->guilty, by_having_request, &served);
  if (share && served >= LEAST_REQUEST_SHARE * total) {
    blame->request = shares_heaviest(blame->guilty, by_request, NULL)->sample->facts.request;
  } else if ((share = shares_heaviest(blame->guilty, by_trigger, &served)) &&
             served >= LEAST_REQUEST_SHARE * total) {
    blame->trigger = share->sample->facts.trigger;
  }
  if ((share = shares_heaviest(blame->guilty, by_task, &served)) && 2 * served > total)
    blame->task = share->sample->facts.task;
}

// A collection that is counted with its maker shows little of that.
static uint64_t by_own_cause(const struct share *share) {
  return share->cause == share->sample->cause ? by_rule(share) : 0;
}

struct blame blame_find(const GArray *shares, double least_share) {
  GArray *guilty = find_guilty(shares, least_share);
  struct blame blame = {.guilty = guilty ? guilty : g_array_copy((GArray *)shares)};
  const struct share *typical = shares_heaviest(blame.guilty, by_line, NULL);
  if (!typical) return blame;
  g_autoptr(GArray) on_line = shares_like(blame.guilty, by_line, typical);
  const struct share *direct = shares_heaviest(on_line, by_own_cause, NULL);
  g_autoptr(GArray) telling = direct ? shares_like(on_line, by_own_cause, direct) : g_array_ref(on_line);
  typical = shares_most_typical(telling);
  blame.typical = typical->sample;
  blame.culprit = guilty ? &typical->frame->frame : NULL;
  blame.awaited = awaited_package(shares_heaviest(blame.guilty, by_awaited, NULL));
  find_occasion(&blame);
  return blame;
}

void blame_clear(struct blame *blame) {
  g_clear_pointer(&blame->guilty, g_array_unref);
}

static uint64_t by_package(const struct share *share) {
  return hash_add_text(0, share->sample->package);
}

static uint64_t by_operation(const struct share *share) {
  const struct known_frame *operation = share->sample->operation;
  return hash_add_text(by_rule(share), operation ? operation->operation : NULL);
}

static uint64_t by_subject(const struct share *share) {
  const struct sample_facts *facts = &share->sample->facts;
  const char *subject = share->rule && share->rule->call == CALL_CHILD ? facts->call.child
                        : facts->subject                               ? facts->subject
                                                                       : facts->call.subject;
  return subject ? hash_add_text(by_text(subject), facts->call.name) : 0;
}

static uint64_t by_call(const struct share *share) {
  return hash_add_text(0, share->sample->facts.call.name);
}

static bool is_named_in_package(const struct sample *sample, size_t index) {
  const struct known_frame *known = sample->frames[index];
  return index < sample_inside_application(sample) && known->frame.package && known->operation &&
         !(known->marks & MARK_HELPER);
}

struct deed blame_deed(const GArray *shares) {
  const struct share *first = shares_heaviest(shares, by_package, NULL);
  if (!first) return (struct deed){0};
  g_autoptr(GArray) in_package = shares_like(shares, by_package, first);
  g_autoptr(GArray) of_rule = shares_like(in_package, by_rule, shares_heaviest(in_package, by_rule, NULL));
  g_autoptr(GArray) alike = shares_like(of_rule, by_operation, shares_heaviest(of_rule, by_operation, NULL));
  // Only some samples of an operation show what it works on.
  const struct share *best = shares_heaviest(alike, by_subject, NULL);
  if (!best) best = shares_heaviest(alike, by_call, NULL);
  struct deed deed = {.package = first->sample->package};
  EACH (struct share, each, shares)
    if (each->sample == best->sample) deed.share = each;
  if (!deed.package || best->rule || best->sample->operation) return deed;
  g_autoptr(GArray) common = shares_common_frame(in_package, is_named_in_package);
  if (common->len) deed.function = g_array_index(common, struct share, 0).frame->frame.function;
  return deed;
}
