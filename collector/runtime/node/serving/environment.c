// Node publishes no offsets into its Environment. But that contains the check handle which runs immediates,
// and it points to its Realm, which holds the function that runs timers.
#include "collector/runtime/node/serving/environment.h"

#include <uv.h>

#include "collector/libuv/layout.h"
#include "collector/runtime/node/serving/known.h"
#include "collector/runtime/node/v8/closure.h"
#include "collector/runtime/node/v8/property.h"

#define MAX_LOOPS 1024
#define MAX_SEARCHES 8
// How far an Environment reaches on either side of its check handle, and how large a Realm and a stream are.
enum { BEFORE_CHECK_BYTES = 512, ENVIRONMENT_BYTES = 4096, REALM_BYTES = 1024, STREAM_WRAP_BYTES = 192 };
// Each of Node's C++ objects that has one in JavaScript keeps a handle to it after its table of methods. That
// table, in turn, follows the distance from a base class to the start of the whole object.
enum { WRAP_HANDLE = 8, VTABLE_OFFSET_TO_TOP = -16 };

struct environment {
  uint64_t check;   // the loop's first check handle when it was searched
  uint64_t holder;  // where Node keeps its handle to the function
  int searches;
};

struct environments {
  GHashTable *by_loop;
};

struct environments *environments_new(void) {
  struct environments *environments = g_new(struct environments, 1);
  environments->by_loop = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  return environments;
}

void environments_free(struct environments *environments) {
  g_hash_table_unref(environments->by_loop);
  g_free(environments);
}

// A handle points to a slot, which the collector keeps up to date.
static struct v8_object held_at(struct v8_heap *heap, uint64_t holder) {
  uint64_t slot = memory_word(heap->memory, holder);
  return slot % 8 == 0 && slot >> ADDRESS_BITS == 0 ? v8_object_at(heap, memory_word(heap->memory, slot))
                                                    : V8_NOTHING;
}

static struct v8_object timers_at(struct v8_heap *heap, uint64_t holder) {
  struct v8_object function = held_at(heap, holder);
  return v8_exists(v8_variable(heap, v8_closure_context(heap, function), "timerListQueue")) ? function
                                                                                            : V8_NOTHING;
}

static uint64_t holder_within(struct v8_heap *heap, uint64_t start, size_t size) {
  for (uint64_t holder = start; holder < start + size; holder += 8)
    if (v8_exists(timers_at(heap, holder))) return holder;
  return 0;
}

static bool points_before(struct v8_heap *heap, uint64_t realm, uint64_t check) {
  uint64_t words[REALM_BYTES / 8];
  if (realm % 8 || realm >> ADDRESS_BITS || !memory_read(heap->memory, realm, words, sizeof words))
    return false;
  for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
    if (check - words[i] <= BEFORE_CHECK_BYTES) return true;
  return false;
}

// Memory after the Environment may be another's, so a Realm must point back to this one.
static uint64_t find_holder(struct v8_heap *heap, uint64_t check) {
  for (uint64_t at = check; at < check + ENVIRONMENT_BYTES; at += 8) {
    uint64_t realm = memory_word(heap->memory, at);
    uint64_t holder = points_before(heap, realm, check) ? holder_within(heap, realm, REALM_BYTES) : 0;
    if (holder) return holder;
  }
  return 0;
}

// New handles join at the front, and Node's is the oldest.
static uint64_t oldest_check_handle(struct v8_heap *heap, uint64_t loop) {
  struct proc *proc = memory_proc(heap->memory);
  uint64_t list = SHIFTED(loop) + UV_LOOP_CHECK, last = memory_word(heap->memory, list + 8);
  uint64_t check = last - offsetof(uv_check_t, queue);
  return last != list && memory_word(heap->memory, check + offsetof(uv_check_t, loop)) == loop ? check : 0;
}

struct v8_object environment_timers(struct environments *environments, struct v8_heap *heap, uint64_t loop) {
  struct environment *known = g_hash_table_lookup(environments->by_loop, GSIZE_TO_POINTER(loop));
  if (!known) {
    if (g_hash_table_size(environments->by_loop) == MAX_LOOPS) g_hash_table_remove_all(environments->by_loop);
    known = g_new0(struct environment, 1);
    g_hash_table_insert(environments->by_loop, GSIZE_TO_POINTER(loop), known);
  }
  // While the loop is in its check phase the list may look empty. A later Worker may have the same loop.
  uint64_t check = oldest_check_handle(heap, loop);
  if (check && check != known->check) *known = (struct environment){.check = check};
  struct v8_object function = timers_at(heap, known->holder);
  if (v8_exists(function)) {
    known->searches = 0;
  } else if (known->check && known->searches < MAX_SEARCHES) {
    known->searches++;
    known->holder = find_holder(heap, known->check);
    function = timers_at(heap, known->holder);
  }
  return function;
}

// Under TLS the socket that is written to belongs to an object that listens to this one.
static struct v8_object outermost_handle(struct v8_heap *heap, uint64_t wrap) {
  struct v8_object handle = held_at(heap, wrap + WRAP_HANDLE);
  for (uint64_t at = wrap; at < wrap + STREAM_WRAP_BYTES && v8_exists(handle); at += 8) {
    uint64_t listener = memory_word(heap->memory, at);
    uint64_t to_top =
        memory_word(heap->memory, memory_word(heap->memory, listener) + (uint64_t)VTABLE_OFFSET_TO_TOP);
    struct v8_object outer = held_at(heap, listener + to_top + WRAP_HANDLE);
    if (v8_property(heap, outer, "_parent").address == handle.address) return outer;
  }
  return handle;
}

int64_t environment_unsent_bytes(struct v8_heap *heap, uint64_t stream) {
  struct v8_object handle =
      outermost_handle(heap, memory_word(heap->memory, stream + offsetof(uv_stream_t, data)));
  struct v8_object state = known_follow(heap, handle, "@owner_symbol _writableState");
  double length;
  bool read = v8_number(heap, v8_property_word(heap, state, "length"), &length);
  return read && length >= 0 && length < (double)INT64_MAX ? (int64_t)length : UNMEASURED;
}
