// Evidence written as text. A stack is its frames, innermost first, joined by " < ". A frame is
// "FUNCTION@FILE:LINE"; with no file it is native, and "await " before it makes it an awaiting one. Files in
// /srv are the application's, but for those in node_modules. A function begins at its line's last ten.
#pragma once

#include <criterion/criterion.h>

#include "collector/diagnose/verdict.h"
#include "collector/runtime/native/native.h"
#include "collector/runtime/node/rules.h"

#define MS NS_PER_MS
#define IN_LOOP " < node::MakeCallback < uv__io_poll < uv_run"

struct seen {
  int count;  // of samples, 5 ms each
  const char *stack;
  struct sample_facts facts;
  // Which of the hashes differ from one sample to the next.
  bool calls_change, callbacks_change, chains_change;
};

static inline struct frame parse_frame(char *text) {
  struct frame frame = {.kind = FRAME_NATIVE, .awaiting = g_str_has_prefix(text, "await ")};
  frame.function = text + (frame.awaiting ? strlen("await ") : 0);
  char *at = strrchr(text, '@'), *colon = at ? strrchr(at, ':') : NULL;
  if (!at) return frame;
  *at = 0;
  frame.file = at + 1;
  if (colon && g_ascii_isdigit(colon[1])) {
    *colon = 0;
    frame.line = atoi(colon + 1);
    frame.function_line = frame.line / 10 * 10;
  }
  if (g_str_has_suffix(frame.file, ".js") || g_str_has_prefix(frame.file, "node:")) frame.kind = FRAME_JS;
  const char *inside = strstr(frame.file, "node_modules/");
  g_autofree char *package = inside ? g_strndup(inside + 13, strcspn(inside + 13, "/")) : NULL;
  frame.package = g_intern_string(package);
  frame.application = !inside && g_str_has_prefix(frame.file, "/srv/");
  return frame;
}

// `seen` ends with a count of 0.
static inline struct evidence evidence_of(const struct rulebook *rulebook, const struct seen *seen) {
  struct evidence evidence = {0};
  struct frame_table *table = frame_table_new(rulebook);
  for (uint64_t number = 2; seen->count; seen++) {
    g_auto(GStrv) texts = g_strsplit(seen->stack, " < ", -1);
    struct frame frames[32];
    size_t count = 0;
    for (; texts[count]; count++) frames[count] = parse_frame(texts[count]);
    struct sample_facts facts = seen->facts;
    facts.weight_ns = 5 * MS;
    for (int each = 0; each < seen->count; each++, number++) {
      struct sample *sample = sample_new(table, &facts, frames, count);
      sample->hashes =
          (struct sample_hashes){seen->calls_change ? number : 1, seen->callbacks_change ? number : 1,
                                 seen->chains_change ? number : 1};
      evidence_add_sample(&evidence, sample);
      sample_unref(sample);
    }
  }
  frame_table_unref(table);
  return evidence;
}

#define NODE_EVIDENCE(...) evidence_of(&node_rulebook, (struct seen[]){__VA_ARGS__, {0}})
#define NODE_SETTING (&(struct setting){&node_rulebook, 50 * MS, true})
#define ASLEEP_IN(...)                              \
  {                                                 \
    .state = THREAD_ASLEEP, .call = { __VA_ARGS__ } \
  }

// "CAUSE in FUNCTION:LINE (DETAIL)", without what it lacks. The text lasts.
static inline const char *summary(const struct verdict *verdict) {
  g_autoptr(GString) text = g_string_new(cause_name(verdict->cause));
  if (verdict->culprit)
    g_string_append_printf(text, " in %s:%d", verdict->culprit->function, verdict->culprit->line);
  if (verdict->detail) g_string_append_printf(text, " (%s)", verdict->detail);
  return g_intern_string(text->str);
}

#define expect_summary(verdict, wanted) \
  cr_expect_str_eq(summary(verdict), wanted, "%s, not %s", summary(verdict), wanted)
