#include "collector/libuv/structures.h"

#include <uv.h>

#include "collector/arch/arch.h"
#include "collector/libuv/layout.h"

enum {
  WORD = sizeof(uint64_t),
  EVENT_BUFFER_SIZE = 12288,  // on the stack of every wait, and full of stale data
  STACK_SEARCH_SIZE = 32768,
  CALLEES_SIZE = 2048,
  SAVED_WORDS = (CALLEES_SIZE + SAVED_REGISTERS_BYTES) / WORD,
  MAX_POOL_THREADS = 1024,
};

bool libuv_read_loop(const struct loaded_libuv *uv, uint64_t address, struct loop_facts *loop) {
  struct proc *proc = uv->proc;
  if (!address || address % WORD || PEEK_WORD(SHIFTED(address) + UV_LOOP_SELF) != address) return false;
  // Other things that point to themselves, such as an empty list, are not a handle's field.
  if ((uint32_t)PEEK_WORD(SHIFTED(address) + UV_LOOP_SELF + WORD) != UV_ASYNC) return false;
  struct event_adopt adopt = {0};
  event_fill_adopt(proc, &adopt, address);
  bool counts = uv->code && uv->code->counts_iterations;
  *loop = (struct loop_facts){
      .address = address,
      .epoll_fd = (int)adopt.head.value,
      .counts_idle = adopt.head.flags & EVENT_COUNTS_IDLE,
      .time_ms = PEEK_WORD(SHIFTED(address) + UV_LOOP_TIME),
      .iterations = counts ? PEEK_WORD(PEEK_WORD(address + UV_LOOP_INTERNAL) + UV_INTERNAL_ITERATIONS) : 0};
  return loop->epoll_fd >= 0;
}

static bool may_be_pointer(uint64_t word) {
  return word >= 4096 && word % WORD == 0 && word >> 56 == 0;
}

bool libuv_find_waiting_loop(const struct loaded_libuv *uv, uint64_t stack_pointer, int epoll_fd,
                             struct loop_facts *loop) {
  uint64_t words[STACK_SEARCH_SIZE / WORD];
  size_t count = proc_read_some(uv->proc, stack_pointer & -(uint64_t)WORD, words, sizeof words) / WORD;
  for (size_t step = 0; step < count; step++) {
    uint64_t word = words[(step + EVENT_BUFFER_SIZE / WORD) % count];
    if (may_be_pointer(word) && libuv_read_loop(uv, word, loop) && loop->epoll_fd == epoll_fd) return true;
  }
  return false;
}

// A function keeps what it needs in registers, which its callee saves, or else one a little further down. The
// surest words come last.
static size_t read_saved_registers(const struct loaded_libuv *uv, struct calling_frame frame,
                                   uint64_t words[SAVED_WORDS]) {
  if (!proc_read(uv->proc, frame.stack_pointer - CALLEES_SIZE, words, CALLEES_SIZE)) return 0;
  return proc_read(uv->proc, frame.kept_at, words + CALLEES_SIZE / WORD, SAVED_REGISTERS_BYTES)
             ? SAVED_WORDS
             : CALLEES_SIZE / WORD;
}

bool libuv_find_running_loop(const struct loaded_libuv *uv, struct calling_frame run,
                             struct loop_facts *loop) {
  uint64_t words[SAVED_WORDS];
  for (size_t index = read_saved_registers(uv, run, words); index--;)
    if (may_be_pointer(words[index]) && libuv_read_loop(uv, words[index], loop)) return true;
  return false;
}

static bool is_item(struct proc *proc, uint64_t item) {
  uint64_t loop = PEEK_WORD(item + UV_ITEM_LOOP);
  return may_be_pointer(loop) && PEEK_WORD(item) && PEEK_WORD(SHIFTED(loop) + UV_LOOP_SELF) == loop;
}

uint64_t libuv_find_running_item(const struct loaded_libuv *uv, struct calling_frame worker) {
  struct proc *proc = uv->proc;
  uint64_t words[SAVED_WORDS];
  for (size_t index = read_saved_registers(uv, worker, words); index--;) {
    if (!may_be_pointer(words[index])) continue;
    // While an item runs, its node is a list of its own.
    for (uint64_t node = words[index]; node <= words[index] + UV_ITEM_NODE; node += UV_ITEM_NODE)
      if (PEEK_WORD(node) == node && is_item(proc, node - UV_ITEM_NODE)) return node - UV_ITEM_NODE;
  }
  return 0;
}

static bool is_pool_global(const struct loaded_libuv *uv, uint64_t address) {
  for (size_t index = 0; index < uv->code->global_count; index++)
    if (uv->code->globals[index] + uv->bias == address) return true;
  return false;
}

// Any of the pool's variables may be a queue's head, or the marker that stands in one queue for the other. So
// each walk goes from one variable to the next.
void libuv_list_queued(const struct loaded_libuv *uv, GArray *items, size_t limit) {
  struct proc *proc = uv->proc;
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  for (size_t index = 0; uv->code && index < uv->code->global_count; index++) {
    uint64_t head = uv->code->globals[index] + uv->bias;
    if (head % WORD) continue;
    for (uint64_t node = PEEK_WORD(head); items->len < limit; node = PEEK_WORD(node)) {
      uint64_t item = node - UV_ITEM_NODE;
      if (!may_be_pointer(node) || is_pool_global(uv, node) || !is_item(proc, item)) break;
      if (!g_hash_table_add(seen, GSIZE_TO_POINTER(item))) break;
      g_array_append_val(items, item);
    }
  }
}

bool libuv_loop_watches(const struct loaded_libuv *uv, uint64_t loop, int fd) {
  struct proc *proc = uv->proc;
  return (uint32_t)fd < (uint32_t)PEEK_WORD(loop + UV_LOOP_WATCHER_CAPACITY) &&
         PEEK_WORD(PEEK_WORD(loop + UV_LOOP_WATCHERS) + (uint64_t)fd * WORD);
}

int32_t libuv_pool_size(const struct loaded_libuv *uv) {
  uint32_t size = 0;
  bool read = uv->code && uv->code->pool_size &&
              proc_read(uv->proc, uv->code->pool_size + uv->bias, &size, sizeof size);
  return read && size && size <= MAX_POOL_THREADS ? (int32_t)size : UNMEASURED;
}

bool libuv_read_item(const struct loaded_libuv *uv, uint64_t item, struct event_queued *event) {
  event_fill_queued(uv->proc, event, 0, item);
  return event->head.value >= REQUEST_FS && event->head.value <= REQUEST_RANDOM;
}
