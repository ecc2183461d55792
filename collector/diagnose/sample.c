#include "collector/diagnose/sample.h"

#include <glib.h>

#include "collector/diagnose/hash.h"

bool sample_has_mark(const struct sample *sample, size_t count, unsigned marks) {
  while (count--)
    if (sample->frames[count]->marks & marks) return true;
  return false;
}

size_t sample_inside_application(const struct sample *sample) {
  size_t count = 0;
  while (count < sample->stacked && !sample->frames[count]->frame.application) count++;
  return count;
}

bool sample_runs_loop(const struct sample *sample, size_t index) {
  return sample->facts.run_frame && index >= sample->facts.run_frame && index < sample->stacked;
}

bool sample_reads_from_child(const struct sample *sample) {
  const struct call *call = &sample->facts.call;
  return call->class == CALL_WAIT && call->child && call->subject &&
         g_str_has_prefix(call->subject, "a pipe");
}

// They end at the user's code, or else where the event was delivered: TLS, a file or zlib is not the cause of
// what a script does with its data.
static size_t count_callees(const struct sample *sample) {
  size_t count = 0;
  while (count < sample->stacked && !known_frame_is_users(sample->frames[count]) &&
         !(sample->frames[count]->marks & MARK_DELIVERS))
    count++;
  return count;
}

static const struct known_frame *find_operation(const struct sample *sample) {
  size_t callees = sample->callees;
  bool called = callees < sample->stacked && known_frame_is_users(sample->frames[callees]) &&
                !sample_runs_loop(sample, callees);
  for (size_t step = 0; step < callees; step++) {
    // Where nobody called the runtime, its outer frames are only the loop's.
    const struct known_frame *known = sample->frames[called ? callees - 1 - step : step];
    if (known->operation && (called || known->frame.kind != FRAME_NATIVE)) return known;
  }
  return NULL;
}

static void match_rules(struct sample *sample) {
  const struct rulebook *rulebook = frame_table_rulebook(sample->table);
  uint64_t matches = 0;
  for (size_t index = 0; index < sample->callees; index++) matches |= sample->frames[index]->matches;
  // A dependency may itself be a known library.
  if (sample->callees < sample->stacked && sample->frames[sample->callees]->frame.package)
    matches |= sample->frames[sample->callees]->matches;
  for (size_t index = 0; index < rulebook->rule_count; index++) {
    const struct rule *rule = &rulebook->rules[index];
    bool by_names = matches >> index & 1 || (rule->test && rule->test(sample));
    // A collector waits for its helpers, which says nothing of what it interrupted.
    if (!by_names && (sample->rule || !rule->call || rule->call != sample->facts.call.class)) continue;
    *(sample->rule ? &sample->maker : &sample->rule) = rule;
    if (rule->cause != CAUSE_GC) return;
  }
}

static void find_cause(struct sample *sample) {
  static const struct rule page_fault = {CAUSE_PAGING,
                                         .label = "waiting for a page of memory to be read from disk"};
  const struct sample_facts *facts = &sample->facts;
  if (facts->call.class == CALL_PAGE_FAULT) {
    sample->rule = &page_fault;
  } else if (facts->state != THREAD_STOPPED) {
    match_rules(sample);
  }
  bool computes =
      facts->state == THREAD_RUNNING && sample->stacked && sample->frames[0]->frame.kind != FRAME_UNREADABLE;
  sample->cause = sample->rule                     ? sample->rule->cause
                  : facts->state == THREAD_STOPPED ? CAUSE_STOPPED
                  : computes                       ? CAUSE_CPU
                                                   : CAUSE_UNKNOWN;
}

static bool is_dependency(const struct known_frame *known) {
  return known->frame.package && !known->frame.application && !(known->marks & MARK_HELPER);
}

// Under the application, the package is the one that was entered, whatever it calls in turn. Without the
// application, the outer packages are mostly a framework, so it is the innermost.
static void find_culprit(struct sample *sample) {
  const struct known_frame *outermost = NULL, *entry = NULL;
  for (size_t index = 0; index < sample->frame_count; index++) {
    const struct known_frame *known = sample->frames[index];
    if (sample_runs_loop(sample, index)) continue;
    if (known->frame.application) {
      sample->culprit = known;
      sample->package = outermost ? outermost->frame.package : NULL;
      return;
    }
    if (index >= sample->stacked || !is_dependency(known)) continue;
    outermost = known;
    if (!entry || entry->frame.package == known->frame.package) entry = known;
  }
  sample->culprit = entry;
  sample->package = entry ? entry->frame.package : NULL;
}

#define TEXTS(facts)                                                                             \
  {                                                                                              \
    &(facts).call.subject, &(facts).call.child, &(facts).request.method, &(facts).request.route, \
        &(facts).subject, &(facts).trigger, &(facts).task                                        \
  }

struct sample *sample_new(struct frame_table *table, const struct sample_facts *facts,
                          const struct frame *frames, size_t count) {
  struct sample *sample = g_rc_box_alloc0(sizeof *sample + count * sizeof sample->frames[0]);
  *sample = (struct sample){.facts = *facts, .table = frame_table_ref(table), .frame_count = count};
  uint64_t key = hash_add_text(hash_add(hash_add(hash_add(0, facts->state), facts->phase), facts->call.class),
                               facts->call.name);
  const char **texts[] = TEXTS(sample->facts);
  for (size_t index = 0; index < G_N_ELEMENTS(texts); index++)
    key = hash_add_text(key, *texts[index] = g_strdup(*texts[index]));
  for (size_t index = 0; index < count; index++) {
    sample->frames[index] = frame_table_add(table, &frames[index]);
    key = hash_add(key, sample->frames[index]->key);
    if (!frames[index].awaiting) sample->stacked = index + 1;
  }
  sample->key = key;
  sample->callees = count_callees(sample);
  sample->operation = find_operation(sample);
  find_culprit(sample);
  find_cause(sample);
  return sample;
}

struct sample *sample_ref(struct sample *sample) {
  return g_rc_box_acquire(sample);
}

static void clear(void *data) {
  struct sample *sample = data;
  const char **texts[] = TEXTS(sample->facts);
  for (size_t index = 0; index < G_N_ELEMENTS(texts); index++) g_free((char *)*texts[index]);
  frame_table_unref(sample->table);
}

void sample_unref(void *sample) {
  g_rc_box_release_full(sample, clear);
}
