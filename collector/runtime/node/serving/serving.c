#include "collector/runtime/node/serving/serving.h"

#include "collector/runtime/node/serving/known.h"
#include "collector/runtime/node/v8/promise.h"

// Of a deep stack, only the two ends are searched. A request is near the outer one.
#define INNERMOST_CALLS 8
#define OUTERMOST_CALLS 40
#define MAX_CALLS (INNERMOST_CALLS + OUTERMOST_CALLS + 1)
#define MAX_ARGUMENTS 6
// How many frames Node has on the stack before it calls a socket's listener.
#define STREAM_FRAMES 2

// From a socket's handle to the callback of the query whose rows are being parsed, in newer and older pg.
#define PG_CLIENT "@owner_symbol _events data $callback $this _events dataRow &"
static const char *const SOCKET_CALLBACKS[] = {PG_CLIENT " _activeQuery callback",
                                               PG_CLIENT " activeQuery callback"};

// The task's JavaScript frames, innermost first.
struct calls {
  size_t count;
  struct call {
    const struct machine_frame *frame;  // NULL for the generator that the task has resumed
    uint64_t function;                  // as the frame has it, or 0
    size_t count;
    uint64_t arguments[MAX_ARGUMENTS];
  } items[MAX_CALLS];
};

static void read_calls(const struct serving *serving, struct calls *calls) {
  size_t frame_count = serving->task.frame_count;
  calls->count = 0;
  for (size_t i = 0; i < frame_count; i++) {
    if (calls->count == INNERMOST_CALLS && frame_count - i > OUTERMOST_CALLS)
      i = frame_count - OUTERMOST_CALLS;
    struct call *call = &calls->items[calls->count];
    call->frame = &serving->machine->frames[i];
    call->function = v8_frame_function(serving->heap, call->frame);
    call->count = v8_frame_arguments(serving->heap, call->frame, call->arguments, MAX_ARGUMENTS);
    calls->count += call->count > 0;
  }
  struct call *call = &calls->items[calls->count];
  call->frame = NULL;
  call->function = 0;
  call->count =
      v8_generator_arguments(serving->heap, serving->task.generator, call->arguments, MAX_ARGUMENTS);
  calls->count += call->count > 0;
}

// A driver's parser knows nothing of queries, but its connection has one under way. That may have changed
// since the snapshot, unless an earlier walk saw the same query, or the socket's callback is running still.
static struct v8_object socket_callback(const struct serving *serving, const struct calls *calls) {
  if (serving->origin != ORIGIN_STREAM || calls->count <= STREAM_FRAMES) return V8_NOTHING;
  const struct call *outermost = &calls->items[calls->count - 1];
  struct v8_object handle = v8_object_at(serving->heap, outermost->arguments[0]), callback = V8_NOTHING;
  for (size_t i = 0; i < G_N_ELEMENTS(SOCKET_CALLBACKS) && !v8_exists(callback); i++)
    callback = known_follow(serving->heap, handle, SOCKET_CALLBACKS[i]);
  if (!v8_exists(callback) || !outermost->frame) return V8_NOTHING;
  bool same = v8_recall(serving->heap, V8_NOTE_QUERY, handle.address, 0) == (int64_t)callback.address;
  v8_note(serving->heap, V8_NOTE_QUERY, handle.address, 0, (int64_t)callback.address);
  return same || v8_frame_still_runs(serving->heap, outermost->frame) ? callback : V8_NOTHING;
}

static struct v8_object from_operations(const struct serving *serving, const struct calls *calls,
                                        struct clues *clues) {
  for (const struct call *call = calls->items; call < calls->items + calls->count; call++) {
    size_t sightings = clues->sightings;
    struct v8_object promise = clues_from_operations(clues, call->arguments, call->count).promise;
    if (v8_exists(promise) || clues->sightings > sightings) return promise;
  }
  return clues_from_callback(clues, socket_callback(serving, calls)).promise;
}

// A function that was merely passed along may be done with, as when a queue's finished job starts the next.
static bool is_at_work(const struct serving *serving, struct v8_object function) {
  if (!v8_is_function(serving->heap, function)) return false;
  uint64_t shared = v8_word(serving->heap, function, serving->heap->layout->function_shared);
  for (size_t i = 0; i < serving->inlined_count; i++)
    if (serving->inlined[i].address + 1 == shared) return true;
  return v8_exists(v8_resolver_promise(serving->heap, function));
}

static struct v8_object from_closures(const struct serving *serving, const struct calls *calls,
                                      struct clues *clues) {
  struct v8_object closures[1 + MAX_CALLS * (1 + MAX_ARGUMENTS)];
  size_t count = 0;
  if (serving->callback_in)
    closures[count++] = origin_inlined_callback(serving->heap, serving->origin, serving->callback_in);
  for (const struct call *call = calls->items; call < calls->items + calls->count; call++) {
    closures[count++] = call->frame ? v8_frame_closure(serving->heap, call->frame)
                                    : v8_generator_context(serving->heap, serving->task.generator);
    for (size_t i = 1; i < call->count; i++) {
      closures[count] = v8_object_at(serving->heap, call->arguments[i]);
      count += is_at_work(serving, closures[count]);
    }
  }
  return clues_from_closures(clues, closures, count).promise;
}

struct request serving_read(const struct serving *serving, struct awaiting *awaiting, GStringChunk *strings) {
  struct calls calls;
  read_calls(serving, &calls);
  struct clues clues = clues_begin(serving->heap, &serving->task);
  // A timer may well handle the requests that are open, as when it sends each a heartbeat, but it serves one
  // only if that awaits it.
  bool timer = serving->origin == ORIGIN_TIMER;
  for (size_t i = 0; i < calls.count && !timer; i++)
    clues_from_arguments(&clues, calls.items[i].function, calls.items[i].arguments, calls.items[i].count);
  bool passed = clues.count > 0;
  clues.closed = passed || timer;

  struct v8_object held = V8_NOTHING;
  if (!passed) held = from_operations(serving, &calls, &clues);
  if (!v8_exists(held) && !clues_complete(&clues)) held = from_closures(serving, &calls, &clues);

  clues.closed = passed;
  awaiting->count = 0;
  awaiting_follow(awaiting, &clues, serving->task.promise);
  // Code that was passed a request may call the resolver of another, as when it frees a lock.
  if (awaiting->count == 0 && (!passed || v8_exists(serving->task.promise)))
    awaiting_follow(awaiting, &clues, held);
  return clues_request(&clues, strings);
}
