#include "collector/diagnose/wording.h"

#define NOTABLE_STARVATION 0.5

// What holds for any runtime.
static const char *const advice_by_cause[CAUSE_COUNT] = {
    [CAUSE_CPU] = "Move this computing to another thread, or cut it into short slices.",
    [CAUSE_MANY_CALLBACKS] = "Spread these callbacks over several ticks: schedule a batch at a time.",
    [CAUSE_CPU_STARVED] =
        "It would not have stalled on a free CPU: give it more, or move what competes with it.",
    [CAUSE_STOPPED] = "Find what stops the process: a SIGSTOP, Ctrl-Z or a debugger.",
    [CAUSE_PAGING] = "Give it enough memory to keep what it uses resident, or have it use less.",
    [CAUSE_HEAP_LIMIT] = "Find what keeps growing, or if it needs this much, raise the limit.",
    [CAUSE_LOOP_SATURATED] =
        "The loop has no time to spare: make this handler cheaper, or spread the load over more processes.",
    [CAUSE_LOOP_BUSY] = "Every event waits behind this function: make it cheaper, or call it less often.",
    [CAUSE_SPINNING] =
        "Let the loop sleep: wait with a timer or for an event, rather than asking again at every tick.",
    [CAUSE_DESCRIPTOR_LIMIT] =
        "Close these when they are done with, or if all are in use, raise the limit (ulimit -n).",
    [CAUSE_ACCEPT_BACKLOG] = "Shorten the ticks, or spread the connections over more processes.",
    [CAUSE_WRITE_BACKLOG] =
        "Stop writing to a peer until it has read what was sent, or close its connection.",
};

void wording_append(char **detail, const char *separator, char *clause) {
  if (!clause) return;
  g_autofree char *before = *detail, *after = clause;
  *detail = g_strconcat(before ? before : "", before ? separator : "", after, NULL);
}

static char *describe_subject(const struct rule *rule, const struct sample_facts *facts) {
  const struct call *call = &facts->call;
  if (rule->call == CALL_CHILD && call->child) return g_strdup(call->child);
  if (facts->subject)
    return rule->cause == CAUSE_REGEX ? g_strdup_printf("/%s/", facts->subject) : g_strdup(facts->subject);
  if (!rule->call) return NULL;
  if (!call->class) return rule->call == CALL_FILE && !call->name ? g_strdup(call->subject) : NULL;
  return g_strconcat(call->name, call->subject ? " on " : NULL, call->subject, NULL);
}

char *wording_deed(const struct deed *deed, bool with_package) {
  if (!deed->share) return NULL;
  const struct rule *rule = deed->share->rule;
  const struct sample *sample = deed->share->sample;
  const char *name = rule && rule->label ? rule->label
                     : sample->operation ? sample->operation->operation
                                         : deed->function;
  char *subject = rule ? describe_subject(rule, &sample->facts) : NULL;
  // A library's function often has the name of its system call.
  bool repeats = name && subject && g_str_has_prefix(subject, name) && strchr(" ", subject[strlen(name)]);
  char *detail = repeats ? NULL : g_strdup(name);
  wording_append(&detail, rule && rule->cause == CAUSE_REGEX ? " " : ": ", subject);
  if (with_package && deed->package) wording_append(&detail, ", ", g_strconcat("in ", deed->package, NULL));
  return detail;
}

char *wording_starvation(const struct evidence *evidence) {
  double share = evidence_state_share(evidence, THREAD_RUNNABLE);
  if (share < NOTABLE_STARVATION) return NULL;
  char *detail = g_strdup_printf("waiting for a CPU for %d%% of the time", (int)(100 * share));
  if (evidence->throttled_ns > 0)
    wording_append(&detail, "; ",
                   g_strdup_printf("its cgroup was throttled for %" G_GINT64_FORMAT "ms",
                                   evidence->throttled_ns / NS_PER_MS));
  return detail;
}

char *wording_advice(const struct rulebook *rulebook, const struct circumstances *circumstances,
                     bool throttled) {
  if (circumstances->cause == CAUSE_CPU_STARVED && throttled)
    return g_strdup("Raise or remove the CPU limit of this container or cgroup.");
  char *advice = rulebook->advise ? rulebook->advise(circumstances) : NULL;
  const struct rule *rule = circumstances->rule;
  if (!advice)
    advice = g_strdup(rule && rule->advice && rule->cause == circumstances->cause
                          ? rule->advice
                          : advice_by_cause[circumstances->cause]);
  if (advice && !advice[0]) g_clear_pointer(&advice, g_free);
  return advice;
}

char *wording_advice_on_ended_stream(void) {
  return g_strdup("A stream that has ended is ready for ever: stop watching it when a read gives no bytes.");
}
