// The causes: how each shows in a sample, and what to do about it.
#pragma once

#include "collector/diagnose/sample.h"

struct rule {
  enum cause cause;
  // A sample matches by any of these. Names and files are those of the frames that the application has
  // called.
  enum call_class call;
  const char *functions, *files;
  bool (*test)(const struct sample *sample);
  const char *label;  // what people call it; otherwise that is the function that the application called
  const char *node_advice, *advice;
};

// The rules that are chosen for a whole episode, and not by one sample.
enum verdict {
  VERDICT_UNKNOWN,
  VERDICT_CPU,
  VERDICT_STARVED,
  VERDICT_THROTTLED,
  VERDICT_STOPPED,
  VERDICT_MICROTASKS,
  VERDICT_MANY_CALLBACKS,
  VERDICT_LOOP_SATURATED,
  VERDICT_POOL_SATURATED,
  VERDICT_DNS_SATURATED,
};
const struct rule *rule_for(enum verdict verdict);

const struct rule *rule_match(const struct sample *sample);
// The evidence in a sample, such as "readFileSync: read /srv/prices". The caller frees it.
char *rule_detail(const struct rule *rule, const struct sample *sample);
// `sample` may be NULL. The caller frees it.
char *rule_advice(const struct rule *rule, const struct sample *sample, bool is_node);

// The frame to blame in a sample, or NULL.
const struct frame *sample_culprit(const struct sample *sample);
bool sample_in_atomics_wait(const struct sample *sample);
