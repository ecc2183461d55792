#include "viewer/report/changes.h"

#include <math.h>

#include "viewer/wording.h"

// What must agree, beside the function and its file, for two findings to be one.
enum likeness { SAME_CAUSE = 1, SAME_REQUEST = 2, SAME_LINE = 4 };

// A fix moves lines, and a release often has a folder of its own, so a function is known without either.
static void append_function(GString *key, const struct frame *frame) {
  g_autofree char *file = g_path_get_basename(frame->file ? frame->file : "");
  g_string_append_printf(key, "%s\n%s\n", frame->function ? frame->function : "", file);
}

static bool is_nameless(const struct frame *frame) {
  return !frame->function || !*frame->function;
}

// As in the grouping of one trace's findings, a function that holds the loop is one problem whatever it does
// meanwhile, and what comes from outside is one whichever function it befalls.
static char *key_of(struct trace *trace, const struct finding *finding, enum likeness likeness,
                    bool by_function) {
  bool outside = by_function && finding->kind == EPISODE_STALL && cause_comes_from_outside(finding->cause);
  const struct frame *culprit = outside ? NULL : trace_frame(trace, finding->culprit);
  bool holds_loop = finding->kind == EPISODE_STALL || cause_is(finding->cause, CAUSE_LOOP_BUSY) ||
                    cause_is(finding->cause, CAUSE_LOOP_SATURATED);
  GString *key = g_string_new(NULL);
  if (likeness & SAME_CAUSE || !culprit || !holds_loop || !by_function)
    g_string_printf(key, "%s\n", finding->cause);
  if (!culprit)
    return g_string_free(g_string_append(key, finding->package && !outside ? finding->package : ""), false);
  append_function(key, culprit);
  if (likeness & SAME_LINE) g_string_append_printf(key, "%d\n", culprit->function_line);
  // Its route is all that tells one nameless handler from another once their lines have moved.
  if (finding->requests->len > 0 &&
      (likeness & SAME_REQUEST || (is_nameless(culprit) && by_function && !(likeness & SAME_LINE)))) {
    g_autofree char *request =
        wording_request(&g_array_index(finding->requests, struct finding_request, 0).request);
    g_string_append(key, request);
  }
  return g_string_free(key, false);
}

// Gives each of `changes` that is still alone a finding of AFTER that is so like it, and marks that `paired`.
static void pair_up(const struct overview *const sides[SIDES], GArray *changes, bool *paired,
                    enum likeness likeness) {
  bool by_function = trace_format(sides[BEFORE]->trace) > 1 || trace_format(sides[AFTER]->trace) > 1;
  g_autoptr(GHashTable) alone = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = changes->len; i-- > 0;) {
    struct finding_change *change = &g_array_index(changes, struct finding_change, i);
    if (!change->sides[AFTER])
      g_hash_table_insert(alone, key_of(sides[BEFORE]->trace, change->sides[BEFORE], likeness, by_function),
                          change);
  }
  for (guint i = 0; i < sides[AFTER]->findings->len; i++) {
    const struct finding *finding = &g_array_index(sides[AFTER]->findings, struct finding, i);
    g_autofree char *key = key_of(sides[AFTER]->trace, finding, likeness, by_function);
    struct finding_change *change = paired[i] ? NULL : g_hash_table_lookup(alone, key);
    if (!change) continue;
    change->sides[AFTER] = finding;
    paired[i] = true;
    g_hash_table_remove(alone, key);
  }
}

static bool has_stall_without_culprit(const struct overview *overview) {
  EACH (struct finding, finding, overview->findings)
    if (finding->kind == EPISODE_STALL && !finding->culprit && cause_is(finding->cause, CAUSE_UNKNOWN))
      return true;
  return false;
}

static bool has_fault_within(const struct overview *overview, const char *cause) {
  EACH (struct finding, finding, overview->findings)
    EACH (int64_t, id, finding->within) {
      const struct episode *episode = overview_episode(overview, *id);
      if (episode->kind == EPISODE_FAULT && g_strcmp0(episode->cause, cause) == 0) return true;
    }
  return false;
}

// Why `other` may have missed a finding of `own`, or NULL.
static const char *find_doubt(const struct finding *finding, const struct overview *own,
                              const struct overview *other) {
  const char *const *gap = other->coverage.gap;
  bool of_pool = cause_is(finding->cause, CAUSE_POOL_SATURATED), of_stalls = finding->kind == EPISODE_STALL;
  enum aspect aspect = of_pool ? ASPECT_WORK : of_stalls ? ASPECT_STALLS : ASPECT_LAG;
  if (gap[aspect]) return gap[aspect];
  bool needs_profile = cause_is(finding->cause, CAUSE_LOOP_BUSY) ||
                       (trace_format(other->trace) == 1 && !of_stalls && !of_pool &&
                        !cause_is(finding->cause, CAUSE_LOOP_SATURATED));
  if (needs_profile && gap[ASPECT_PROFILE]) return gap[ASPECT_PROFILE];
  if (of_stalls && other->recording->threshold_ns > finding->max_ns &&
      other->worst.lag_ns >= own->recording->threshold_ns)
    return "its --threshold was longer than these stalls";
  if (of_stalls && !cause_is(finding->cause, CAUSE_UNKNOWN) && has_stall_without_culprit(other))
    return "it has stalls whose cause is unknown";
  if (!of_stalls && has_fault_within(other, finding->cause))
    return "it counts such spells within another finding";
  if (overview_length_ns(other) < overview_length_ns(own) / finding->count / 2)
    return "it is too short for one to have come";
  return NULL;
}

GArray *changes_in_findings(const struct overview *const sides[SIDES]) {
  static const enum likeness strictest_first[] = {SAME_CAUSE | SAME_REQUEST | SAME_LINE,
                                                  SAME_CAUSE | SAME_REQUEST, SAME_LINE, SAME_CAUSE, 0};
  GArray *changes = g_array_new(false, true, sizeof(struct finding_change)), *later = sides[AFTER]->findings;
  EACH (struct finding, finding, sides[BEFORE]->findings)
    g_array_append_vals(changes, &(struct finding_change){.sides[BEFORE] = finding}, 1);
  g_autofree bool *paired = g_new0(bool, later->len);
  for (size_t i = 0; i < G_N_ELEMENTS(strictest_first); i++)
    pair_up(sides, changes, paired, strictest_first[i]);
  for (guint i = 0; i < later->len; i++)
    if (!paired[i])
      g_array_append_vals(
          changes, &(struct finding_change){.sides[AFTER] = &g_array_index(later, struct finding, i)}, 1);
  EACH (struct finding_change, change, changes) {
    enum side own = change->sides[BEFORE] ? BEFORE : AFTER, other = own == BEFORE ? AFTER : BEFORE;
    if (!change->sides[other]) change->doubt = find_doubt(change->sides[own], sides[own], sides[other]);
    change->change = change->sides[other] ? "remains"
                     : own == AFTER       ? "new"
                     : change->doubt      ? "unknown"
                                          : "gone";
  }
  return changes;
}

// Takes the key.
static struct time_change *change_of(GHashTable *places, GArray *changes, char *key) {
  guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
  if (!place) place = g_array_set_size(changes, changes->len + 1)->len;
  g_hash_table_insert(places, key, GUINT_TO_POINTER(place));
  return &g_array_index(changes, struct time_change, place - 1);
}

static void add_times(GHashTable *places, GArray *changes, const struct overview *overview, enum side side) {
  double length_ns = (double)MAX(overview_length_ns(overview), 1);
  EACH (struct function_time, function, overview->profile.functions) {
    if (function->culprit_ns == 0) break;
    GString *key = g_string_new(NULL);
    append_function(key, function->frame);
    struct time_change *change = change_of(places, changes, g_string_free(key, false));
    if (change->share[side] == 0) change->frame = function->frame;
    change->share[side] += (double)function->culprit_ns / length_ns;
  }
  EACH (struct request_time, served, overview->profile.requests) {
    if (!served->request) continue;
    struct time_change *change = change_of(places, changes, wording_request(served->request));
    change->request = served->request;
    change->share[side] += (double)served->time_ns / length_ns;
  }
}

static double size_of(const struct time_change *change) {
  return fabs(change->share[AFTER] - change->share[BEFORE]);
}

// By three standard errors of the two counts of samples, since hundreds of functions are compared, and by a
// tenth, since no two runs are the same.
static bool is_real(const struct time_change *change, const struct overview *const sides[SIDES]) {
  double variance = 0, larger = fmax(change->share[BEFORE], change->share[AFTER]);
  for (int side = 0; side < SIDES; side++) {
    const struct profile *profile = &sides[side]->profile;
    double sample_ns =
        profile->samples > 0 ? (double)profile->total_ns / (double)profile->samples : 10 * NS_PER_MS;
    variance += (change->share[BEFORE] + change->share[AFTER]) / 2 * sample_ns /
                (double)MAX(overview_length_ns(sides[side]), 1);
  }
  return size_of(change) > 3 * sqrt(variance) && size_of(change) > larger / 10;
}

static int compare_sizes(const void *left, const void *right) {
  return (size_of(left) < size_of(right)) - (size_of(left) > size_of(right));
}

GArray *changes_in_time(const struct overview *const sides[SIDES], const char **doubt) {
  const char *earlier_gap = sides[BEFORE]->coverage.gap[ASPECT_PROFILE];
  *doubt = earlier_gap ? earlier_gap : sides[AFTER]->coverage.gap[ASPECT_PROFILE];
  if (*doubt) return NULL;
  g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(GArray) all = g_array_new(false, true, sizeof(struct time_change));
  for (int side = 0; side < SIDES; side++) add_times(places, all, sides[side], side);
  GArray *changes = g_array_new(false, false, sizeof(struct time_change));
  EACH (struct time_change, change, all)
    if (is_real(change, sides)) g_array_append_vals(changes, change, 1);
  g_array_sort(changes, compare_sizes);
  return changes;
}
