#include "collector/runtime/node/serving/timers.h"

#include "collector/runtime/node/serving/known.h"
#include "collector/runtime/node/serving/origin.h"
#include "collector/runtime/node/v8/closure.h"
#include "collector/runtime/node/v8/function.h"
#include "collector/runtime/node/v8/promise.h"
#include "collector/runtime/node/v8/property.h"

#define MAX_TIMERS 256
#define MAX_LISTS 64
#define MAX_AWAITS 4
#define MAX_DELAY_MS INT32_MAX

struct census {
  struct v8_heap *heap;
  struct timer_group *groups;
  size_t count, capacity;
  int64_t uncounted;
  uint64_t running;  // the timer whose callback is running
};

// A promise's resolver says nothing, but the function that awaits the promise does.
static struct v8_call callback_of(struct v8_heap *heap, struct v8_object timer) {
  struct v8_object function = v8_property(heap, timer, "_onTimeout");
  if (v8_exists(v8_bound_target(heap, function))) function = v8_bound_target(heap, function);
  struct v8_call call = {v8_closure_shared(heap, function), V8_NO_POSITION};
  if (v8_shared_has_script(heap, call.shared)) return call;
  struct v8_waiter waiter = {.promise = v8_resolver_promise(heap, function)};
  for (int i = 0; i < MAX_AWAITS && v8_promise_waiters(heap, waiter.promise, &waiter, 1); i++)
    if (v8_generator_call(heap, waiter.generator, &call)) return call;
  return (struct v8_call){V8_NOTHING, V8_NO_POSITION};
}

static void count_timer(struct census *census, struct v8_object timer) {
  struct v8_heap *heap = census->heap;
  double delay_ms, period_ms;
  if (!v8_is_true(heap, v8_property(heap, timer, "@refed")) ||
      v8_is_true(heap, v8_property(heap, timer, "_destroyed")) ||
      !v8_number(heap, v8_property_word(heap, timer, "_idleTimeout"), &delay_ms) ||
      !(delay_ms >= 0 && delay_ms <= MAX_DELAY_MS))
    return;
  struct timer_group found = {callback_of(heap, timer), (int64_t)(delay_ms * NS_PER_MS), 0,
                              v8_number(heap, v8_property_word(heap, timer, "_repeat"), &period_ms)};
  struct timer_group *group = census->groups, *end = group + census->count;
  while (group < end &&
         (group->callback.shared.address != found.callback.shared.address ||
          group->callback.position != found.callback.position || group->repeats != found.repeats))
    group++;
  if (group == end) {
    // The last place is for those that were not looked at.
    if (census->count + 1 == census->capacity) return;
    census->groups[census->count++] = found;
  }
  if (group->delay_ns != found.delay_ns) group->delay_ns = UNMEASURED;
  group->count++;
  census->uncounted--;
}

// A list is a ring of the timers that have one delay. Returns how many were looked at.
static int count_list(struct census *census, struct v8_object list, int limit) {
  struct v8_object timer = list;
  int seen = 0;
  for (; seen < limit && census->uncounted > 0; seen++) {
    timer = v8_property(census->heap, timer, "_idlePrev");
    if (timer.address == list.address || timer.type != census->heap->layout->object_type) break;
    if (timer.address != census->running) count_timer(census, timer);
  }
  return seen;
}

static int64_t referenced_timers(struct v8_heap *heap, struct v8_object module) {
  struct v8_object counter = known_follow(heap, module, "$timeoutInfo");
  int32_t count;
  return memory_read(heap->memory, v8_word(heap, counter, heap->layout->typed_array_data), &count,
                     sizeof count) &&
                 count >= 0
             ? count
             : UNMEASURED;
}

size_t timers_read(struct v8_heap *heap, struct v8_object module, struct timer_group *groups, size_t capacity,
                   int64_t *total) {
  *total = referenced_timers(heap, module);
  if (*total <= 0 || capacity == 0) return 0;
  struct census census = {.heap = heap, .groups = groups, .capacity = capacity, .uncounted = *total};
  // Node takes a timer out of its list while its callback runs.
  struct v8_object running = origin_running(heap, module, "_onTimeout");
  census.running = running.address;
  count_timer(&census, running);
  // The queue is a binary heap, which begins at 1.
  struct v8_object queue = known_follow(heap, module, "$timerListQueue"),
                   lists = v8_property(heap, queue, "@#heap");
  int32_t list_count = MIN(v8_small_integer(v8_property_word(heap, queue, "@#size")), MAX_LISTS);
  for (int32_t i = 1, left = MAX_TIMERS; i <= list_count && census.uncounted > 0; i++)
    left -= count_list(&census, v8_list_element(heap, lists, i), left / (list_count - i + 1));
  if (census.uncounted > 0)
    groups[census.count++] =
        (struct timer_group){{V8_NOTHING, V8_NO_POSITION}, UNMEASURED, (int32_t)census.uncounted, false};
  return census.count;
}
