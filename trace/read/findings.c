// Groups episodes into findings, so that one problem is one finding and two are two.
#include "trace/read/findings.h"

#include "trace/each.h"
#include "trace/read/internal.h"
#include "trace/read/sums.h"

// A number for each function, whichever of its lines a frame is at; 0 for no frame.
static int64_t function_number(struct trace *trace, GHashTable *functions, int64_t id) {
  const struct frame *frame = trace_frame(trace, id);
  if (!frame || (!frame->function && !frame->file)) return 0;
  int64_t *number = sum_of(functions, word_of(frame->function), word_of(frame->file), frame->function_line,
                           frame->function_column);
  if (*number == 0) *number = g_hash_table_size(functions);
  return *number;
}

// Where the number of an episode's problem is kept. Format 1 has no parts to say what else a function spent
// its time on, so there each cause stays a finding of its own.
static int64_t *problem_number(struct trace *trace, GHashTable *numbers, const struct episode *episode,
                               int64_t function) {
  int64_t cause = word_of(episode->cause);
  if (trace->format == 1) return sum_of(numbers, 0, cause, function);
  if (episode->kind == EPISODE_FAULT) return sum_of(numbers, EPISODE_FAULT, cause, function);
  if (cause_comes_from_outside(episode->cause)) return sum_of(numbers, EPISODE_STALL, cause);
  if (function) return sum_of(numbers, EPISODE_STALL, 0, function);
  return sum_of(numbers, EPISODE_STALL, cause, 0, word_of(episode->package));
}

static GArray *group_episodes(struct trace *trace, GHashTable *functions, struct range range) {
  GArray *problems = g_array_new(false, false, sizeof(struct problem));
  g_autoptr(GHashTable) numbers = sums_new();
  g_auto(scoped_query) row = reader_episodes(trace, 0, range, SIZE_MAX);
  for (struct episode episode; reader_next_episode(trace, &row, &episode);) {
    if (episode.kind > EPISODE_FAULT) continue;
    int64_t *number =
        problem_number(trace, numbers, &episode, function_number(trace, functions, episode.culprit));
    if (*number == 0) {
      struct problem problem = {.episodes = g_array_new(false, false, sizeof(struct episode))};
      *number = g_array_append_val(problems, problem)->len;
    }
    g_array_append_val(g_array_index(problems, struct problem, *number - 1).episodes, episode);
  }
  return problems;
}

// Each word of a finding is chosen by a vote, in which a candidate has the time that it carried.
enum trait {
  TRAIT_CAUSE,
  TRAIT_PHASE,
  TRAIT_DETAIL,
  TRAIT_ADVICE,
  TRAIT_CULPRIT,
  TRAIT_PACKAGE,
  TRAIT_TRIGGER,
  TRAIT_TASK,
  TRAIT_PART_DETAIL,
  TRAIT_PART_CULPRIT,
};

struct describer {
  struct trace *trace;
  GHashTable *functions, *votes, *part_numbers, *request_numbers;
  struct finding *finding;
};

struct vote {
  enum trait trait;
  int64_t part;  // its number, for a part's traits
  int64_t time_ns;
};

// True if, with this vote, `candidate` has more time than `leader`.
static bool overtakes(struct describer *describer, struct vote vote, int64_t candidate, int64_t leader) {
  int64_t time_ns = *sum_of(describer->votes, vote.trait, vote.part, candidate) += vote.time_ns;
  return candidate != leader && time_ns > *sum_of(describer->votes, vote.trait, vote.part, leader);
}

static void vote_text(struct describer *describer, struct vote vote, const char *candidate,
                      const char **leader) {
  if (overtakes(describer, vote, word_of(candidate), word_of(*leader))) *leader = candidate;
}

static void vote_frame(struct describer *describer, struct vote vote, int64_t candidate, int64_t *leader) {
  if (overtakes(describer, vote, candidate, *leader)) *leader = candidate;
}

static void add_part(struct describer *describer, const struct part *part) {
  GArray *parts = describer->finding->parts;
  int64_t *number = sum_of(describer->part_numbers, word_of(part->cause), word_of(part->package),
                           function_number(describer->trace, describer->functions, part->culprit));
  if (*number == 0) {
    struct finding_part first = {{part->cause, part->detail, part->package, part->culprit, 0}, 0};
    *number = g_array_append_val(parts, first)->len;
  }
  struct part *sum = &g_array_index(parts, struct finding_part, *number - 1).part;
  sum->time_ns = sane_time(sum->time_ns + part->time_ns);
  vote_text(describer, (struct vote){TRAIT_PART_DETAIL, *number, part->time_ns}, part->detail, &sum->detail);
  vote_frame(describer, (struct vote){TRAIT_PART_CULPRIT, *number, part->time_ns}, part->culprit,
             &sum->culprit);
}

static void add_request(struct describer *describer, const struct episode *episode) {
  const struct request *request = trace_request(describer->trace, episode->request);
  if (!request) return;
  GArray *requests = describer->finding->requests;
  int64_t *number = sum_of(describer->request_numbers, word_of(request->method), word_of(request->route));
  if (*number == 0) {
    struct finding_request first = {episode->request, *request, 0, 0};
    *number = g_array_append_val(requests, first)->len;
  }
  struct finding_request *sum = &g_array_index(requests, struct finding_request, *number - 1);
  sum->count++;
  sum->total_ns += episode->duration_ns;
}

static void add_figures(struct finding *finding, const struct episode *episode) {
  if (episode->duration_ns > finding->max_ns)
    finding->max_ns = episode->duration_ns, finding->worst = episode->id;
  finding->count++;
  finding->total_ns += episode->duration_ns;
  finding->ongoing |= episode->ongoing;
  finding->most_waiting = MAX(finding->most_waiting, episode->waiting);
  g_array_append_val(finding->episodes, episode->id);
}

// Detail and advice are true only of their own cause.
static void vote_words(struct describer *describer, const struct episode *episode) {
  struct finding *finding = describer->finding;
  int64_t ns = episode->duration_ns;
  if (overtakes(describer, (struct vote){TRAIT_PHASE, 0, ns}, episode->phase, finding->phase))
    finding->phase = episode->phase;
  vote_text(describer, (struct vote){TRAIT_TRIGGER, 0, ns}, episode->trigger, &finding->trigger);
  vote_text(describer, (struct vote){TRAIT_TASK, 0, ns}, episode->task, &finding->task);
  if (episode->cause != finding->cause) return;
  vote_text(describer, (struct vote){TRAIT_DETAIL, 0, ns}, episode->detail, &finding->detail);
  vote_text(describer, (struct vote){TRAIT_ADVICE, 0, ns}, episode->advice, &finding->advice);
  vote_text(describer, (struct vote){TRAIT_PACKAGE, 0, ns}, episode->package, &finding->package);
  vote_frame(describer, (struct vote){TRAIT_CULPRIT, 0, ns}, episode->culprit, &finding->culprit);
}

// The votes start from the words of the first episode with the leading cause.
static void propose_words(struct finding *finding, const GArray *episodes) {
  EACH (struct episode, episode, episodes) {
    if (episode->cause != finding->cause) continue;
    finding->detail = episode->detail;
    finding->advice = episode->advice;
    finding->package = episode->package;
    finding->culprit = episode->culprit;
    return;
  }
}

static int compare_parts(const void *left, const void *right) {
  const struct finding_part *a = left, *b = right;
  return (a->part.time_ns < b->part.time_ns) - (a->part.time_ns > b->part.time_ns);
}

static int compare_requests(const void *left, const void *right) {
  const struct finding_request *a = left, *b = right;
  return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

static void share_out(GArray *parts) {
  double total_ns = 0;
  EACH (struct finding_part, sum, parts) total_ns += (double)sum->part.time_ns;
  EACH (struct finding_part, sum, parts) sum->share = (double)sum->part.time_ns / MAX(total_ns, 1);
  g_array_sort(parts, compare_parts);
}

static void describe(struct trace *trace, GHashTable *functions, struct problem *problem) {
  const struct episode *first = &g_array_index(problem->episodes, struct episode, 0);
  struct finding *finding = &problem->finding;
  *finding = (struct finding){.cause = first->cause,
                              .kind = first->kind,
                              .phase = first->phase,
                              .culprit = first->culprit,
                              .worst = first->id,
                              .most_waiting = UNMEASURED,
                              .episodes = g_array_new(false, false, sizeof(int64_t)),
                              .within = g_array_new(false, false, sizeof(int64_t)),
                              .requests = g_array_new(false, false, sizeof(struct finding_request)),
                              .parts = g_array_new(false, false, sizeof(struct finding_part))};
  g_autoptr(GHashTable) votes = sums_new(), part_numbers = sums_new(), request_numbers = sums_new();
  struct describer describer = {trace, functions, votes, part_numbers, request_numbers, finding};
  EACH (struct episode, episode, problem->episodes) {
    add_figures(finding, episode);
    vote_text(&describer, (struct vote){TRAIT_CAUSE, 0, episode->duration_ns}, episode->cause,
              &finding->cause);
    g_autoptr(GArray) parts = trace_parts(trace, episode->id);
    EACH (struct part, part, parts) add_part(&describer, part);
    add_request(&describer, episode);
  }
  share_out(finding->parts);
  g_array_sort(finding->requests, compare_requests);
  propose_words(finding, problem->episodes);
  EACH (struct episode, episode, problem->episodes) vote_words(&describer, episode);
  problem->function = function_number(trace, functions, finding->culprit);
}

static void clear_finding(void *item) {
  struct finding *finding = item;
  g_array_unref(finding->episodes);
  g_array_unref(finding->within);
  g_array_unref(finding->requests);
  g_array_unref(finding->parts);
}

GArray *trace_findings(struct trace *trace, struct range range) {
  SNAPSHOT(trace);
  g_autoptr(GHashTable) functions = sums_new();
  g_autoptr(GArray) problems = group_episodes(trace, functions, range);
  EACH (struct problem, problem, problems) describe(trace, functions, problem);
  problems_rank(problems, trace->format > 1);
  GArray *findings = g_array_new(false, false, sizeof(struct finding));
  g_array_set_clear_func(findings, clear_finding);
  EACH (struct problem, problem, problems) {
    if (problem->absorbed)
      clear_finding(&problem->finding);
    else
      g_array_append_val(findings, problem->finding);
    g_array_unref(problem->episodes);
  }
  return findings;
}
