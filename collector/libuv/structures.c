#include "collector/libuv/structures.h"

#include <uv.h>

#include "collector/libuv/layout.h"

enum {
  WORD = sizeof(uint64_t),
  EVENT_BUFFER_SIZE = 12288,  // on the stack of every wait, and full of stale data
  STACK_SEARCH_SIZE = 32768,
  SAVED_REGISTERS_SIZE = 2048,
  MAX_HANDLES = 200000,
  HANDLE_ACTIVE_AND_REFERENCED = 4 | 8,
};

bool memory_read_loop(struct program *program, uint64_t address, struct loop_facts *loop) {
  struct proc *proc = program->proc;
  if (!address || address % WORD || PEEK_WORD(address + UV_LOOP_SELF) != address) return false;
  struct event_adopt adopt = {0};
  event_fill_adopt(proc, &adopt, address);
  bool counts = program->libuv && program->libuv->counts_iterations;
  *loop = (struct loop_facts){
      .address = address,
      .epoll_fd = (int)adopt.head.value,
      .counts_idle = adopt.head.flags & EVENT_COUNTS_IDLE,
      .time_ms = PEEK_WORD(address + UV_LOOP_TIME),
      .iterations = counts ? PEEK_WORD(PEEK_WORD(address + UV_LOOP_INTERNAL) + UV_INTERNAL_ITERATIONS) : 0};
  return loop->epoll_fd >= 0;
}

static bool may_be_pointer(uint64_t word) {
  return word >= 4096 && word % WORD == 0 && word >> 56 == 0;
}

bool memory_find_waiting_loop(struct program *program, uint64_t stack_pointer, int epoll_fd,
                              struct loop_facts *loop) {
  uint64_t words[STACK_SEARCH_SIZE / WORD];
  size_t count = proc_read_some(program->proc, stack_pointer & -(uint64_t)WORD, words, sizeof words) / WORD;
  for (size_t step = 0; step < count; step++) {
    uint64_t word = words[(step + EVENT_BUFFER_SIZE / WORD) % count];
    if (may_be_pointer(word) && memory_read_loop(program, word, loop) && loop->epoll_fd == epoll_fd)
      return true;
  }
  return false;
}

// A function keeps what it needs in registers, which its callees save just below its frame.
static size_t read_saved_registers(struct program *program, uint64_t stack_pointer, uint64_t *words) {
  return proc_read(program->proc, stack_pointer - SAVED_REGISTERS_SIZE, words, SAVED_REGISTERS_SIZE)
             ? SAVED_REGISTERS_SIZE / WORD
             : 0;
}

bool memory_find_running_loop(struct program *program, uint64_t stack_pointer, struct loop_facts *loop) {
  uint64_t words[SAVED_REGISTERS_SIZE / WORD];
  for (size_t index = read_saved_registers(program, stack_pointer, words); index--;)
    if (may_be_pointer(words[index]) && memory_read_loop(program, words[index], loop)) return true;
  return false;
}

static bool is_item(struct proc *proc, uint64_t item) {
  uint64_t loop = PEEK_WORD(item + UV_ITEM_LOOP);
  return may_be_pointer(loop) && PEEK_WORD(item) && PEEK_WORD(loop + UV_LOOP_SELF) == loop;
}

uint64_t memory_find_running_item(struct program *program, uint64_t stack_pointer) {
  struct proc *proc = program->proc;
  uint64_t words[SAVED_REGISTERS_SIZE / WORD];
  for (size_t index = read_saved_registers(program, stack_pointer, words); index--;) {
    if (!may_be_pointer(words[index])) continue;
    // While an item runs, its node is a list of its own.
    for (uint64_t node = words[index]; node <= words[index] + UV_ITEM_NODE; node += UV_ITEM_NODE)
      if (PEEK_WORD(node) == node && is_item(proc, node - UV_ITEM_NODE)) return node - UV_ITEM_NODE;
  }
  return 0;
}

static bool is_pool_global(const struct program *program, uint64_t address) {
  for (size_t index = 0; index < program->libuv->global_count; index++)
    if (program->libuv->globals[index] + program->libuv_bias == address) return true;
  return false;
}

// Any of the pool's variables may be a queue's head, or the marker that stands in one queue for the other. So
// each walk goes from one variable to the next.
void memory_list_queued(struct program *program, GArray *items, size_t limit) {
  struct proc *proc = program->proc;
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  for (size_t index = 0; program->libuv && index < program->libuv->global_count; index++) {
    uint64_t head = program->libuv->globals[index] + program->libuv_bias;
    if (head % WORD) continue;
    for (uint64_t node = PEEK_WORD(head); items->len < limit; node = PEEK_WORD(node)) {
      uint64_t item = node - UV_ITEM_NODE;
      if (!may_be_pointer(node) || is_pool_global(program, node) || !is_item(proc, item)) break;
      if (!g_hash_table_add(seen, GSIZE_TO_POINTER(item))) break;
      g_array_append_val(items, item);
    }
  }
}

char *memory_describe_handles(struct program *program, uint64_t loop) {
  struct proc *proc = program->proc;
  unsigned counts[UV_HANDLE_TYPE_MAX] = {0}, requests = (uint32_t)PEEK_WORD(loop + UV_LOOP_REQUESTS);
  uint64_t head = loop + UV_LOOP_HANDLE_QUEUE, node = PEEK_WORD(head);
  uv_handle_t handle;
  for (size_t seen = 0; seen < MAX_HANDLES && node != head; seen++) {
    if (!proc_read(proc, node - offsetof(uv_handle_t, handle_queue), &handle, sizeof handle)) break;
    if ((uint64_t)handle.loop != loop) break;
    unsigned type = handle.type;
    if (type && type < UV_HANDLE_TYPE_MAX &&
        (handle.flags & HANDLE_ACTIVE_AND_REFERENCED) == HANDLE_ACTIVE_AND_REFERENCED)
      counts[type]++;
    memcpy(&node, &handle.handle_queue, sizeof node);
  }
  GString *text = g_string_new(NULL);
  for (unsigned type = 1; type < UV_HANDLE_TYPE_MAX; type++)
    if (counts[type])
      g_string_append_printf(text, "%s%u %s", text->len ? ", " : "", counts[type], uv_handle_type_name(type));
  if (requests)
    g_string_append_printf(text, "%s%u request%s", text->len ? ", " : "", requests, requests == 1 ? "" : "s");
  if (!text->len) g_string_append(text, "nothing");
  return g_string_free(text, FALSE);
}

bool memory_loop_watches(struct program *program, uint64_t loop, int fd) {
  struct proc *proc = program->proc;
  return (uint32_t)fd < (uint32_t)PEEK_WORD(loop + UV_LOOP_WATCHER_CAPACITY) &&
         PEEK_WORD(PEEK_WORD(loop + UV_LOOP_WATCHERS) + (uint64_t)fd * WORD);
}
