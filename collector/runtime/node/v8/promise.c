#include "collector/runtime/node/v8/promise.h"

#include "collector/runtime/node/v8/closure.h"
#include "collector/runtime/node/v8/function.h"

// V8 exports none of these offsets.
enum { PROMISE_REACTIONS = 24, PROMISE_FLAGS = 32, STATUS_MASK = 3, PENDING = 0, CAPABILITY_PROMISE = 8 };
// Counted from the link to the next reaction.
enum { REACTION_ON_REJECTED = 8, REACTION_ON_FULFILLED = 16, REACTION_PROMISE = 24 };
enum {
  GENERATOR_FUNCTION = 24,
  GENERATOR_CONTEXT = 32,
  GENERATOR_RECEIVER = 40,
  GENERATOR_BYTECODE_OFFSET = 48,
  GENERATOR_CONTINUATION = 64,
  GENERATOR_SAVED = 72,
  GENERATOR_PROMISE = 80,  // or, of an async generator, its queue of requests
  REQUEST_PROMISE = 32,
};
// The handlers that V8 makes keep this few variables, of which the first or second leads to the promise.
enum { MAX_RESOLVER_VARIABLES = 4 };

bool v8_promise_is_pending(struct v8_heap *heap, struct v8_object promise) {
  return promise.type == heap->layout->promise_type &&
         (v8_small_integer(v8_word(heap, promise, PROMISE_FLAGS)) & STATUS_MASK) == PENDING;
}

static struct v8_object first_reaction(struct v8_heap *heap, struct v8_object promise) {
  return v8_promise_is_pending(heap, promise) ? v8_field(heap, promise, PROMISE_REACTIONS) : V8_NOTHING;
}

bool v8_promise_is_awaited(struct v8_heap *heap, struct v8_object promise) {
  return first_reaction(heap, promise).type == heap->layout->reaction_type;
}

struct v8_object v8_promise_of(struct v8_heap *heap, struct v8_object promise_or_capability) {
  struct v8_object promise = promise_or_capability;
  if (promise.type == heap->layout->capability_type) promise = v8_field(heap, promise, CAPABILITY_PROMISE);
  return promise.type == heap->layout->promise_type ? promise : V8_NOTHING;
}

static struct v8_object variable_at(struct v8_heap *heap, struct v8_object context, int32_t index) {
  return v8_object_at(heap, v8_context_word(heap, context, index));
}

struct v8_object v8_resolver_promise(struct v8_heap *heap, struct v8_object function) {
  struct v8_object context = v8_closure_context(heap, function);
  // The context of a function that is written in JavaScript has a scope that describes it.
  if (v8_context_size(heap, context) > MAX_RESOLVER_VARIABLES || v8_context_scope(heap, context))
    return V8_NOTHING;
  struct v8_object first = variable_at(heap, context, 0);
  if (first.type == heap->layout->promise_type) return first;
  struct v8_object second = variable_at(heap, context, 1);
  return second.type == heap->layout->capability_type ? v8_promise_of(heap, second) : V8_NOTHING;
}

bool v8_is_generator(struct v8_heap *heap, struct v8_object object) {
  // The plain generator's type comes just before the other two.
  return object.type >= heap->layout->async_function_type - 1 &&
         object.type <= heap->layout->async_generator_type;
}

struct v8_object v8_resumed_generator(struct v8_heap *heap, struct v8_object handler) {
  struct v8_object context = v8_closure_context(heap, handler);
  struct v8_object generator =
      v8_context_is_await(heap, context) ? variable_at(heap, context, 0) : V8_NOTHING;
  return v8_is_generator(heap, generator) ? generator : V8_NOTHING;
}

static struct v8_object if_written(struct v8_heap *heap, struct v8_object handler) {
  return v8_exists(v8_bound_target(heap, handler)) ||
                 v8_shared_has_script(heap, v8_closure_shared(heap, handler))
             ? handler
             : V8_NOTHING;
}

static struct v8_waiter read_waiter(struct v8_heap *heap, struct v8_object reaction) {
  int32_t fields = heap->layout->job_fields;
  struct v8_object on_fulfilled = v8_field(heap, reaction, fields + REACTION_ON_FULFILLED);
  struct v8_waiter waiter = {v8_resumed_generator(heap, on_fulfilled), V8_NOTHING, V8_NOTHING, V8_NOTHING};
  waiter.promise = v8_exists(waiter.generator) ? v8_generator_promise(heap, waiter.generator)
                                               : v8_resolver_promise(heap, on_fulfilled);
  if (v8_exists(waiter.generator) || v8_exists(waiter.promise)) return waiter;
  waiter.on_fulfilled = if_written(heap, on_fulfilled);
  waiter.on_rejected = if_written(heap, v8_field(heap, reaction, fields + REACTION_ON_REJECTED));
  waiter.promise = v8_promise_of(heap, v8_field(heap, reaction, fields + REACTION_PROMISE));
  return waiter;
}

size_t v8_promise_waiters(struct v8_heap *heap, struct v8_object promise, struct v8_waiter *waiters,
                          size_t capacity) {
  size_t count = 0;
  for (struct v8_object reaction = first_reaction(heap, promise);
       reaction.type == heap->layout->reaction_type;
       reaction = v8_field(heap, reaction, heap->layout->job_fields)) {
    if (count == capacity) return capacity + 1;
    waiters[count++] = read_waiter(heap, reaction);
  }
  return count;
}

struct v8_object v8_generator_promise(struct v8_heap *heap, struct v8_object generator) {
  if (generator.type < heap->layout->async_function_type) return V8_NOTHING;
  struct v8_object next = v8_field(heap, generator, GENERATOR_PROMISE);
  if (next.type == heap->layout->generator_request_type) next = v8_field(heap, next, REQUEST_PROMISE);
  return v8_promise_of(heap, next);
}

static struct v8_object generator_shared(struct v8_heap *heap, struct v8_object generator) {
  return v8_closure_shared(heap, v8_field(heap, generator, GENERATOR_FUNCTION));
}

bool v8_generator_call(struct v8_heap *heap, struct v8_object generator, struct v8_call *call) {
  uint64_t continuation = v8_word(heap, generator, GENERATOR_CONTINUATION);
  uint64_t offset = v8_word(heap, generator, GENERATOR_BYTECODE_OFFSET);
  *call = (struct v8_call){generator_shared(heap, generator), V8_NO_POSITION};
  if (!v8_exists(call->shared) || !v8_is_small_integer(offset) || !v8_is_small_integer(continuation) ||
      v8_small_integer(continuation) < 0)
    return false;
  int64_t position = v8_recall(heap, V8_NOTE_AWAIT, call->shared.address, offset);
  // The offset counts from the tagged pointer to the bytecode.
  if (position == V8_NO_NOTE)
    position = v8_bytecode_position(heap, v8_shared_bytecode(heap, call->shared),
                                    (int64_t)v8_small_integer(offset) + 1 - heap->layout->bytecode_data);
  call->position = (int32_t)position;
  if (position != V8_NO_POSITION) v8_note(heap, V8_NOTE_AWAIT, call->shared.address, offset, position);
  return true;
}

struct v8_object v8_generator_context(struct v8_heap *heap, struct v8_object generator) {
  return v8_field(heap, generator, GENERATOR_CONTEXT);
}

// Its local variables are saved after its parameters, but one that is no longer needed may hold anything.
size_t v8_generator_arguments(struct v8_heap *heap, struct v8_object generator, uint64_t *words,
                              size_t capacity) {
  size_t count =
      (uint16_t)v8_word(heap, generator_shared(heap, generator), heap->layout->shared_parameter_count);
  struct v8_object saved = count > 1 ? v8_field(heap, generator, GENERATOR_SAVED) : V8_NOTHING;
  count = MIN(MIN(count, capacity), 1 + (size_t)v8_array_length(heap, saved));
  for (size_t i = 0; i < count; i++)
    words[i] = i ? v8_word(heap, saved, V8_ARRAY_DATA + ((int64_t)i - 1) * 8)
                 : v8_word(heap, generator, GENERATOR_RECEIVER);
  return count;
}
