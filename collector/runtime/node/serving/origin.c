#include "collector/runtime/node/serving/origin.h"

#include <string.h>

#include "collector/runtime/node/serving/known.h"
#include "collector/runtime/node/v8/property.h"

#define MAX_NESTED_RESOURCES 4

static const struct {
  const char *function, *script;  // NULL for any function
  enum origin origin;
} STARTERS[] = {
    {"listOnTimeout", "node:internal/timers", ORIGIN_TIMER},
    {"processImmediate", "node:internal/timers", ORIGIN_IMMEDIATE},
    {"onStreamRead", "node:internal/stream_base_commons", ORIGIN_STREAM},
    {NULL, "node:internal/per_context/messageport", ORIGIN_MESSAGE},
    // What these run may have been queued by anything.
    {"processTicksAndRejections", "node:internal/process/task_queues", ORIGIN_UNKNOWN},
    {"runNextTicks", "node:internal/process/task_queues", ORIGIN_UNKNOWN},
};

bool origin_of(const struct v8_function *function, enum origin *origin) {
  const char *path = function->script ? function->script->path : NULL;
  for (size_t i = 0; path && path[0] == 'n' && i < G_N_ELEMENTS(STARTERS); i++) {
    *origin = STARTERS[i].origin;
    if (strcmp(path, STARTERS[i].script) == 0 &&
        (!STARTERS[i].function || g_strcmp0(function->name, STARTERS[i].function) == 0))
      return true;
  }
  *origin = ORIGIN_UNKNOWN;
  return false;
}

struct v8_object origin_running(struct v8_heap *heap, struct v8_object module, const char *property) {
  struct v8_object resources = known_follow(heap, module, "$emitBefore $execution_async_resources");
  for (int32_t i = (int32_t)MIN(v8_list_length(heap, resources), MAX_NESTED_RESOURCES); i-- > 0;) {
    struct v8_object resource = v8_list_element(heap, resources, i);
    if (v8_has_property(heap, resource, property)) return resource;
  }
  return V8_NOTHING;
}

// What is running now may be later than the snapshot, and the frame may have earlier callbacks left in it.
// One that is both is the snapshot's.
struct v8_object origin_inlined_callback(struct v8_heap *heap, enum origin origin,
                                         const struct machine_frame *starter) {
  const char *property = origin == ORIGIN_TIMER       ? "_onTimeout"
                         : origin == ORIGIN_IMMEDIATE ? "_onImmediate"
                                                      : "callback";
  struct v8_object callback =
      v8_property(heap, origin_running(heap, v8_frame_closure(heap, starter), property), property);
  return v8_frame_holds(heap, starter, callback) ? callback : V8_NOTHING;
}

// A timer is its callback's `this`. Where the callback was inlined, the list that it is in has its delay.
static const char *describe_timer(struct v8_heap *heap, const struct machine_stack *machine, size_t starter,
                                  GStringChunk *strings) {
  uint64_t words[2];
  struct v8_object timer = V8_NOTHING, list = V8_NOTHING;
  if (starter > 0 && v8_frame_arguments(heap, &machine->frames[starter - 1], words, 1))
    timer = v8_object_at(heap, words[0]);
  if (v8_frame_arguments(heap, &machine->frames[starter], words, 2) == 2) list = v8_object_at(heap, words[1]);
  double delay_ms;
  bool repeats = v8_number(heap, v8_property_word(heap, timer, "_repeat"), &delay_ms);
  if (!repeats && !v8_number(heap, v8_property_word(heap, list, "msecs"), &delay_ms)) return "a timer";
  char text[64];
  g_snprintf(text, sizeof text, "%s of %.10g ms", repeats ? "an interval" : "a timer", delay_ms);
  return g_string_chunk_insert(strings, text);
}

const char *origin_describe(struct v8_heap *heap, enum origin origin, const struct machine_stack *machine,
                            size_t starter, GStringChunk *strings) {
  if (origin == ORIGIN_TIMER) return describe_timer(heap, machine, starter, strings);
  if (origin == ORIGIN_IMMEDIATE) return "an immediate";
  return origin == ORIGIN_MESSAGE ? ORIGIN_MESSAGE_TEXT : NULL;
}
