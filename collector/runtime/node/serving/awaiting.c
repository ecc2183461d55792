#include "collector/runtime/node/serving/awaiting.h"

#include <string.h>

#include "collector/runtime/node/v8/closure.h"
#include "collector/runtime/node/v8/promise.h"

#define MAX_PROMISES 128
#define MAX_WAITERS 8
#define MAX_ARGUMENTS 6

struct chain {
  struct v8_heap *heap;
  struct awaiting *awaiting;
  struct clues *clues;
  size_t suspended;  // how many of the calls found are not mere handlers
  size_t promise_count;
  uint64_t promises[MAX_PROMISES];  // that have been followed
};

static bool follow(struct chain *chain, struct v8_object promise);

static void add_call(struct chain *chain, struct v8_call call, bool handler) {
  struct awaiting *awaiting = chain->awaiting;
  chain->suspended += !handler;
  if (awaiting->count < MAX_AWAITING)
    awaiting->calls[awaiting->count++] = (struct awaiting_call){call, handler};
}

static bool wants_request(struct chain *chain) {
  return !chain->clues->closed || (chain->clues->count > 0 && !clues_complete(chain->clues));
}

// The nearest code that names a request is believed: what waits for it may be queued behind it.
static void close_if_sighted(struct clues *clues, size_t earlier_sightings) {
  clues->closed |= clues->sightings > earlier_sightings;
}

static struct held look_in_handlers(struct chain *chain, const struct v8_waiter *waiter) {
  size_t sightings = chain->clues->sightings;
  struct held held = clues_from_handlers(chain->clues, waiter->on_fulfilled, waiter->on_rejected);
  close_if_sighted(chain->clues, sightings);
  return held;
}

// Its promise leads on. If no async function waits for that, it may have been given a resolver to call
// instead.
static void visit_generator(struct chain *chain, struct v8_object generator, struct v8_object promise) {
  struct v8_call call;
  if (!v8_generator_call(chain->heap, generator, &call)) return;
  add_call(chain, call, false);
  uint64_t words[MAX_ARGUMENTS];
  size_t sightings = chain->clues->sightings;
  if (wants_request(chain))
    clues_from_arguments(chain->clues, call.shared.address, words,
                         v8_generator_arguments(chain->heap, generator, words, MAX_ARGUMENTS));
  close_if_sighted(chain->clues, sightings);
  bool followed = follow(chain, promise);
  if (followed && chain->clues->closed) return;
  struct v8_object closures[1 + MAX_ARGUMENTS] = {v8_generator_context(chain->heap, generator)};
  size_t count = v8_generator_arguments(chain->heap, generator, words, MAX_ARGUMENTS);
  for (size_t i = 0; i < count; i++) closures[1 + i] = v8_object_at(chain->heap, words[i]);
  struct held held = clues_from_closures(chain->clues, closures, 1 + count);
  close_if_sighted(chain->clues, sightings);
  if (!followed) follow(chain, held.promise);
}

// A handler that is followed only by others, as by a last `catch`, may pass its value to a resolver.
static void visit_handlers(struct chain *chain, const struct v8_waiter *waiter) {
  bool last = !v8_promise_is_awaited(chain->heap, waiter->promise), look_first = last || wants_request(chain);
  struct held held = look_first ? look_in_handlers(chain, waiter) : (struct held){V8_NOTHING, V8_NOTHING};
  if (last && v8_exists(held.generator)) {
    visit_generator(chain, held.generator, held.promise);
    return;
  }
  struct v8_object shared = v8_closure_shared(chain->heap, waiter->on_fulfilled);
  if (v8_exists(shared)) add_call(chain, (struct v8_call){shared, V8_NO_POSITION}, true);
  if (!follow(chain, waiter->promise))
    follow(chain, (look_first ? held : look_in_handlers(chain, waiter)).promise);
}

static bool is_new(struct chain *chain, struct v8_object promise) {
  for (size_t i = 0; i < chain->promise_count; i++)
    if (chain->promises[i] == promise.address) return false;
  if (chain->promise_count == MAX_PROMISES) return false;
  chain->promises[chain->promise_count++] = promise.address;
  return true;
}

// Each of several waiters has its say about the request. Returns whether it came to an async function.
static bool follow(struct chain *chain, struct v8_object promise) {
  struct clues *clues = chain->clues;
  struct v8_waiter waiters[MAX_WAITERS];
  promise = v8_task_awaited(chain->heap, clues->task, promise);
  size_t count = v8_promise_waiters(chain->heap, promise, waiters, MAX_WAITERS);
  if (count == 0 || !is_new(chain, promise)) return false;
  bool was_closed = clues->closed, closed = was_closed, chosen = false;
  clues->too_many |= count > MAX_WAITERS && !was_closed;
  struct awaiting *awaiting = chain->awaiting;
  size_t first = awaiting->count;
  for (size_t i = MIN(count, MAX_WAITERS); i-- > 0 && (!chosen || !was_closed || wants_request(chain));) {
    size_t begin = awaiting->count, suspended = chain->suspended;
    clues->closed = was_closed;
    if (v8_exists(waiters[i].generator))
      visit_generator(chain, waiters[i].generator, waiters[i].promise);
    else
      visit_handlers(chain, &waiters[i]);
    closed |= clues->closed;
    // Handlers alone give way to a later waiter that has an async function.
    bool better = !chosen && (chain->suspended > suspended || begin == first);
    size_t added = awaiting->count - begin;
    if (better) memmove(&awaiting->calls[first], &awaiting->calls[begin], added * sizeof *awaiting->calls);
    awaiting->count = better ? first + added : begin;
    chosen |= chain->suspended > suspended;
  }
  clues->closed = closed;
  return chosen;
}

void awaiting_follow(struct awaiting *awaiting, struct clues *clues, struct v8_object promise) {
  struct chain chain = {.heap = clues->heap, .awaiting = awaiting, .clues = clues};
  follow(&chain, promise);
}
