#include "viewer/profile.h"

#include "trace/each.h"
#include "viewer/folding.h"

struct function_sum {
  struct function_time time;
  const struct profile_entry *last_entry;  // so that a recursion counts once
  int64_t line_ns;                         // of time.frame
  int64_t blameless_ns;                    // innermost in a stack with no culprit
  bool line_is_culprit;
  GHashTable *callees;  // time by struct function_sum
};

// One frame of the trace: a function at one of its lines.
struct line_sum {
  const struct frame *frame;
  struct function_sum *function;
  int64_t total_ns, culprit_ns;
};

struct summer {
  struct trace *trace;
  GHashTable *lines;                // by frame id
  GHashTable *functions;            // by frame
  GPtrArray *in_order;              // of first sight, so that ties always fall the same way
  GHashTable *requests, *packages;  // places in the profile's arrays, counted from 1
};

static int64_t add_ns(int64_t sum, int64_t more) {
  return __builtin_add_overflow(sum, more, &sum) ? INT64_MAX : sum;
}

static guint hash_function(const void *key) {
  const struct frame *frame = key;
  return (frame->function ? g_str_hash(frame->function) : 0) * 31 +
         (frame->file ? g_str_hash(frame->file) : 0) + (guint)frame->function_line * 97 +
         (guint)frame->function_column;
}

static gboolean same_function(const void *left, const void *right) {
  return frames_share_function(left, right);
}

static void free_function(void *item) {
  struct function_sum *function = item;
  if (function->callees) g_hash_table_unref(function->callees);
  g_free(function);
}

static struct line_sum *line_of(struct summer *summer, int64_t id) {
  struct line_sum *line = g_hash_table_lookup(summer->lines, GSIZE_TO_POINTER(id));
  const struct frame *frame = line ? NULL : trace_frame(summer->trace, id);
  if (!frame) return line;
  struct function_sum *function = g_hash_table_lookup(summer->functions, frame);
  if (!function) {
    g_ptr_array_add(summer->in_order, function = g_new0(struct function_sum, 1));
    g_hash_table_insert(summer->functions, (void *)frame, function);
    function->time.frame = frame;
  }
  line = g_memdup2(&(struct line_sum){frame, function, 0, 0}, sizeof *line);
  g_hash_table_insert(summer->lines, GSIZE_TO_POINTER(id), line);
  return line;
}

// `count` if there is none.
static size_t find_culprit(struct line_sum *const *stack, size_t count) {
  size_t entry = count;
  for (size_t i = 0; i < count; i++) {
    const struct frame *frame = stack[i]->frame;
    if (frame->application) return i;
    if (frame->package && (entry == count || g_str_equal(frame->package, stack[entry]->frame->package)))
      entry = i;
  }
  return entry;
}

// Of a stack with no frame of the application: the way into the package at work, or else what is innermost.
static size_t find_awaited(struct line_sum *const *stack, size_t count) {
  size_t entry = find_culprit(stack, count);
  return entry < count ? entry : 0;
}

// `culprit` if there is none. The frame before the first that awaits is where the thread began, not what it
// awaits.
static size_t find_callee(struct line_sum *const *stack, size_t count, size_t culprit) {
  if (culprit == 0 || culprit == count) return culprit;
  bool adjacent = stack[culprit]->frame->awaiting == stack[culprit - 1]->frame->awaiting;
  return adjacent ? culprit - 1 : find_awaited(stack, culprit);
}

static const char *package_at_work(struct line_sum *const *stack, size_t count, enum cause cause) {
  if (cause == CAUSE_GC) return "(garbage collection)";
  for (size_t i = 0; i < count && !stack[i]->frame->awaiting; i++) {
    if (stack[i]->frame->application) return "(application)";
    if (stack[i]->frame->package) return stack[i]->frame->package;
  }
  return count > 0 ? "(runtime)" : "(unreadable)";
}

static void add_callee(struct function_sum *function, const struct line_sum *callee, int64_t weight_ns) {
  if (!function->callees) function->callees = g_hash_table_new(NULL, NULL);
  int64_t ns =
      add_ns((int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(function->callees, callee->function)), weight_ns);
  g_hash_table_insert(function->callees, callee->function, GSIZE_TO_POINTER(ns));
  if (ns > function->time.callee_ns) function->time.callee = callee->frame, function->time.callee_ns = ns;
}

// A function stands at the line where it was most to blame, or if it never was, where it spent most.
static void offer_line(const struct line_sum *line) {
  struct function_sum *function = line->function;
  bool is_culprit = line->culprit_ns > 0;
  int64_t ns = is_culprit ? line->culprit_ns : line->total_ns;
  if (is_culprit == function->line_is_culprit ? ns <= function->line_ns : !is_culprit) return;
  function->time.frame = line->frame;
  function->line_ns = ns;
  function->line_is_culprit = is_culprit;
}

static void add_blameless(struct profile *profile, const struct line_sum *leaf, int64_t ns) {
  profile->blameless_ns = add_ns(profile->blameless_ns, ns);
  int64_t leaf_ns = leaf ? leaf->function->blameless_ns = add_ns(leaf->function->blameless_ns, ns) : 0;
  if (leaf && leaf_ns > profile->blameless_leaf_ns)
    profile->blameless_leaf = leaf->frame, profile->blameless_leaf_ns = leaf_ns;
}

static void add_stack(struct profile *profile, const struct profile_entry *entry,
                      struct line_sum *const *stack, size_t count) {
  size_t culprit = find_culprit(stack, count), callee = find_callee(stack, count, culprit);
  int64_t ns = entry->weight_ns;
  if (culprit == count) add_blameless(profile, count ? stack[0] : NULL, ns);
  for (size_t i = 0; i < count; i++) {
    struct line_sum *line = stack[i];
    struct function_sum *function = line->function;
    if (i == 0) function->time.self_ns = add_ns(function->time.self_ns, ns);
    if (function->last_entry != entry) {
      function->time.total_ns = add_ns(function->time.total_ns, ns);
      line->total_ns = add_ns(line->total_ns, ns);
    }
    function->last_entry = entry;
    if (i == culprit) {
      function->time.culprit_ns = add_ns(function->time.culprit_ns, ns);
      line->culprit_ns = add_ns(line->culprit_ns, ns);
      if (callee < culprit) add_callee(function, stack[callee], ns);
    }
    offer_line(line);
  }
}

// The place in `array`, which grows by one if `key` is new.
static guint place_of(GHashTable *places, const void *key, GArray *array) {
  guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));
  if (!place)
    g_hash_table_insert(places, (void *)key,
                        GUINT_TO_POINTER(place = g_array_set_size(array, array->len + 1)->len));
  return place - 1;
}

static guint hash_request(const void *key) {
  const struct request *request = key;
  return request && request->route ? g_str_hash(request->route) : 0;
}

static gboolean same_request(const void *left, const void *right) {
  const struct request *a = left, *b = right;
  return a == b || (a && b && g_strcmp0(a->method, b->method) == 0 && g_strcmp0(a->route, b->route) == 0);
}

static void add_entry(struct summer *summer, struct profile *profile, const struct profile_entry *entry) {
  int64_t ids[DEEPEST_STACK];
  struct line_sum *stack[DEEPEST_STACK];
  size_t count = 0, depth = trace_stack_frames(summer->trace, entry->stack, ids);
  for (size_t i = 0; i < depth; i++) count += (stack[count] = line_of(summer, ids[i])) != NULL;
  profile->samples = add_ns(profile->samples, entry->samples);
  profile->total_ns = add_ns(profile->total_ns, entry->weight_ns);
  add_stack(profile, entry, stack, count);

  const struct request *request = trace_request(summer->trace, entry->request);
  guint place = place_of(summer->requests, request, profile->requests);
  struct request_time *served = &g_array_index(profile->requests, struct request_time, place);
  *served = (struct request_time){request ? entry->request : NO_REQUEST, request,
                                  add_ns(served->time_ns, entry->weight_ns)};

  const char *name = package_at_work(stack, count, entry->cause);
  place = place_of(summer->packages, name, profile->packages);
  struct package_time *package = &g_array_index(profile->packages, struct package_time, place);
  *package = (struct package_time){name, add_ns(package->time_ns, entry->weight_ns)};
}

static int most_first(int64_t a, int64_t b) {
  return (a < b) - (a > b);
}

static int compare_functions(const void *left, const void *right) {
  const struct function_time *a = left, *b = right;
  return a->culprit_ns != b->culprit_ns ? most_first(a->culprit_ns, b->culprit_ns)
                                        : most_first(a->total_ns, b->total_ns);
}

static int compare_requests(const void *left, const void *right) {
  return most_first(((const struct request_time *)left)->time_ns,
                    ((const struct request_time *)right)->time_ns);
}

static int compare_packages(const void *left, const void *right) {
  return most_first(((const struct package_time *)left)->time_ns,
                    ((const struct package_time *)right)->time_ns);
}

struct profile profile_sum(struct trace *trace, const GArray *entries) {
  struct profile profile = {.functions = g_array_new(false, true, sizeof(struct function_time)),
                            .requests = g_array_new(false, true, sizeof(struct request_time)),
                            .packages = g_array_new(false, true, sizeof(struct package_time))};
  g_autoptr(GHashTable) lines = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                        functions = g_hash_table_new(hash_function, same_function),
                        requests = g_hash_table_new(hash_request, same_request),
                        packages = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GPtrArray) in_order = g_ptr_array_new_with_free_func(free_function);
  struct summer summer = {trace, lines, functions, in_order, requests, packages};
  EACH (struct profile_entry, entry, entries)
    if (entry->weight_ns > 0) add_entry(&summer, &profile, entry);
  for (guint i = 0; i < in_order->len; i++)
    g_array_append_val(profile.functions, ((struct function_sum *)in_order->pdata[i])->time);
  g_array_sort(profile.functions, compare_functions);
  g_array_sort(profile.requests, compare_requests);
  g_array_sort(profile.packages, compare_packages);
  return profile;
}

void profile_clear(struct profile *profile) {
  g_clear_pointer(&profile->functions, g_array_unref);
  g_clear_pointer(&profile->requests, g_array_unref);
  g_clear_pointer(&profile->packages, g_array_unref);
}
