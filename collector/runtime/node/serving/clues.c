#include "collector/runtime/node/serving/clues.h"

#include <string.h>

#include "collector/runtime/node/serving/known.h"
#include "collector/runtime/node/v8/closure.h"
#include "collector/runtime/node/v8/promise.h"
#include "collector/runtime/node/v8/property.h"

#define MAX_VARIABLES_A_WALK 600
#define MAX_CONTEXTS 96
#define MAX_SUBSCRIBERS 32
#define MAX_SCOPE_DEPTH 8
// A function, one that it has captured, and one that that has.
#define LEVELS 3

// One search through closures, nearest first.
struct search {
  struct clues *clues;
  // An operation's callback is there to hand on its result, so even a variable that changes may lead to the
  // resolver. Such a variable never names a request.
  bool in_callback;
  bool in_handler;  // compilers keep a generator in a variable that they assign twice
  bool fruitful;    // it met something that could matter, now or later
  struct held held;
  size_t count;
  struct entry {
    struct v8_object context;
    const struct v8_scope *scope;
    int level;
    bool constant;  // as is every variable on the way to it
  } entries[MAX_CONTEXTS];
};

static const struct held NOTHING_HELD = {{0, V8_NO_TYPE}, {0, V8_NO_TYPE}};

struct clues clues_begin(struct v8_heap *heap, const struct v8_task *task) {
  return (struct clues){.heap = heap, .task = task, .reads_left = MAX_VARIABLES_A_WALK};
}

static void add_request(struct clues *clues, const struct http_request *request) {
  clues->sightings++;
  for (struct http_request *known = clues->requests; known < clues->requests + clues->count; known++) {
    if (!http_request_same(known, request)) continue;
    if (v8_exists(request->pattern)) known->pattern = request->pattern;
    if (v8_exists(request->message)) known->message = request->message;
    return;
  }
  if (clues->closed) return;
  if (clues->count == MAX_CLUE_REQUESTS)
    clues->too_many = true;
  else
    clues->requests[clues->count++] = *request;
}

static bool add_if_passed_before(struct clues *clues, uint64_t word) {
  const struct passed_request *passed = &clues->passed[clues->passed[0].word != word];
  if (passed->word == word) add_request(clues, &passed->request);
  return passed->word == word;
}

// Most arguments are the same few long-lived objects, such as a server and its routers, which need one look
// only.
void clues_from_arguments(struct clues *clues, uint64_t function, const uint64_t *words, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!v8_is_pointer(words[i]) || add_if_passed_before(clues, words[i]) ||
        v8_recall(clues->heap, V8_NOTE_ARGUMENT, function + i, words[i]) != V8_NO_NOTE)
      continue;
    struct v8_object object = v8_object_at(clues->heap, words[i]);
    enum known_role role = known_object(clues->heap, object)->role;
    if (role == KNOWN_NOT) {
      if (function && v8_exists(object)) v8_note(clues->heap, V8_NOTE_ARGUMENT, function + i, words[i], true);
      continue;
    }
    struct http_request request;
    bool beside = role == KNOWN_HTTP2_STREAM && i + 1 < count;
    if (!http_request_in(clues->heap, object, v8_object_at(clues->heap, beside ? words[i + 1] : 0), &request))
      continue;
    add_request(clues, &request);
    if (role == KNOWN_HTTP2_STREAM) continue;
    clues->passed[1] = clues->passed[0];
    clues->passed[0] = (struct passed_request){words[i], request};
  }
}

// A context from which nothing could be reached is noted with its level, since that cannot change.
static bool is_new(const struct search *search, const struct entry *entry) {
  for (size_t i = 0; i < search->count; i++)
    if (search->entries[i].context.address == entry->context.address) return false;
  int64_t level =
      v8_recall(search->clues->heap, V8_NOTE_CONTEXT, entry->context.address, entry->scope->address);
  return search->in_callback || level == V8_NO_NOTE || level > entry->level;
}

// A file's own variables belong to no one request, and neither do those of a bundled module, which are many.
static void add_contexts(struct search *search, struct v8_object context, int level, bool constant) {
  struct v8_heap *heap = search->clues->heap;
  for (int depth = 0; depth < MAX_SCOPE_DEPTH && level < LEVELS && search->count < MAX_CONTEXTS; depth++) {
    struct entry entry = {context, v8_context_scope(heap, context), level, constant};
    if (!entry.scope || entry.scope->top_level) return;
    if (entry.scope->count <= V8_MAX_LISTED_VARIABLES && is_new(search, &entry))
      search->entries[search->count++] = entry;
    context = v8_context_outer(heap, context);
  }
}

static void add_function(struct search *search, struct v8_object function, int level, bool constant) {
  struct v8_heap *heap = search->clues->heap;
  if (v8_exists(v8_bound_target(heap, function))) function = v8_bound_target(heap, function);
  struct v8_object promise = v8_resolver_promise(heap, function);
  if (!v8_exists(promise)) {
    add_contexts(search, v8_closure_context(heap, function), level, constant);
    return;
  }
  search->fruitful = true;
  if (!v8_exists(search->held.promise))
    search->held.promise = v8_task_awaited(heap, search->clues->task, promise);
}

static void add_render(struct search *search, struct v8_object render, int level) {
  static const char *const callbacks[] = {"onError", "onAllReady", "onShellReady"};
  for (size_t i = 0; i < G_N_ELEMENTS(callbacks); i++)
    add_function(search, v8_property(search->clues->heap, render, callbacks[i]), level, true);
}

// Values go from each subscriber to the next, and the last may hand them to a promise.
static void add_subscriber(struct search *search, struct v8_object subscriber, int level) {
  struct v8_heap *heap = search->clues->heap;
  for (int i = 0; i < MAX_SUBSCRIBERS && known_object(heap, subscriber)->role == KNOWN_SUBSCRIBER; i++)
    subscriber = v8_property(heap, subscriber, "destination");
  add_function(search, known_follow(heap, subscriber, "partialObserver error"), level + 1, true);
}

// A closure outlives the request that it was made in, as when it handles a connection that others then reuse.
static void look_at_object(struct search *search, struct v8_object object, const struct entry *entry) {
  struct v8_heap *heap = search->clues->heap;
  const struct known *known = known_object(heap, object);
  struct http_request request;
  if (known->role == KNOWN_NOT || known->role == KNOWN_OPERATION) return;
  search->fruitful = true;
  if (known->role == KNOWN_DEFERRED)
    add_function(search, known_follow(heap, object, known->path), LEVELS, false);
  else if (known->role == KNOWN_RENDER)
    add_render(search, object, entry->level);
  else if (known->role == KNOWN_SUBSCRIBER)
    add_subscriber(search, object, entry->level);
  else if (http_request_in(heap, object, V8_NOTHING, &request) && http_request_is_open(heap, &request))
    add_request(search->clues, &request);
}

static void look_in_context(struct search *search, const struct entry *entry) {
  struct v8_heap *heap = search->clues->heap;
  for (int32_t i = 0; i < entry->scope->count; i++) {
    // Drivers shift their parameters along when an optional one is left out.
    bool constant =
        !(entry->scope->reassigned >> i & 1) || (search->in_callback && entry->scope->parameters >> i & 1);
    bool may_drive = search->in_handler && entry->level == 0 && !v8_exists(search->held.generator);
    if (!constant && !search->in_callback && !may_drive) continue;
    search->clues->reads_left--;
    struct v8_object value = v8_object_at(heap, v8_context_word(heap, entry->context, i));
    if (may_drive && v8_is_generator(heap, value)) search->held.generator = value;
    if (!constant && !search->in_callback) continue;
    constant &= entry->constant;
    if (v8_is_function(heap, value) || value.type == heap->layout->bound_function_type)
      add_function(search, value, entry->level + 1, constant);
    else if (constant)
      look_at_object(search, value, entry);
  }
}

static struct held run(struct search *search) {
  struct clues *clues = search->clues;
  size_t sightings = clues->sightings, done = 0;
  for (int level = 0; done < search->count && clues->reads_left > 0; done++) {
    const struct entry *entry = &search->entries[done];
    if (entry->level > level && (clues->sightings > sightings || v8_exists(search->held.promise))) break;
    level = MAX(level, entry->level);
    look_in_context(search, entry);
  }
  for (const struct entry *entry = search->entries; !search->fruitful && entry < search->entries + done;
       entry++) {
    v8_note(clues->heap, V8_NOTE_CONTEXT, entry->context.address, entry->scope->address, entry->level);
  }
  return search->held;
}

static void search_init(struct search *search, struct clues *clues, bool in_callback) {
  search->clues = clues;
  search->in_callback = in_callback;
  search->in_handler = search->fruitful = false;
  search->held = NOTHING_HELD;
  search->count = 0;
}

struct held clues_from_callback(struct clues *clues, struct v8_object callback) {
  struct search search;
  search_init(&search, clues, true);
  add_function(&search, callback, 0, true);
  return run(&search);
}

static struct held from_render(struct clues *clues, struct v8_object render) {
  struct search search;
  search_init(&search, clues, false);
  add_render(&search, render, 0);
  return run(&search);
}

struct held clues_from_operations(struct clues *clues, const uint64_t *words, size_t count) {
  struct held held = NOTHING_HELD;
  for (size_t i = 0; i < count && !v8_exists(held.promise); i++) {
    struct v8_object object = v8_object_at(clues->heap, words[i]);
    const struct known *known = known_object(clues->heap, object);
    if (known->role == KNOWN_RENDER) held = from_render(clues, object);
    if (known->role == KNOWN_OPERATION || known->role == KNOWN_DEFERRED)
      held = clues_from_callback(clues, known_follow(clues->heap, object, known->path));
  }
  return held;
}

struct held clues_from_closures(struct clues *clues, const struct v8_object *objects, size_t count) {
  struct search search;
  search_init(&search, clues, false);
  for (size_t i = 0; i < count; i++) {
    add_function(&search, objects[i], 0, true);
    add_contexts(&search, objects[i], 0, true);
  }
  return run(&search);
}

struct held clues_from_handlers(struct clues *clues, struct v8_object on_fulfilled,
                                struct v8_object on_rejected) {
  struct search search;
  search_init(&search, clues, false);
  search.in_handler = true;
  add_function(&search, on_fulfilled, 0, true);
  add_function(&search, on_rejected, 0, true);
  return run(&search);
}

bool clues_complete(struct clues *clues) {
  return clues->count == 1 && http_request_is_routed(clues->heap, &clues->requests[0]);
}

// Several requests that share some work still have one name if they are of one route.
struct request clues_request(struct clues *clues, GStringChunk *strings) {
  struct request first = {0};
  for (size_t i = 0; i < clues->count && !clues->too_many; i++) {
    struct request request = http_request_describe(clues->heap, &clues->requests[i], strings);
    if (i == 0) first = request;
    if (!request.route || strcmp(request.method, first.method) != 0 ||
        strcmp(request.route, first.route) != 0)
      return (struct request){0};
  }
  return first;
}
