// Usage: node-holdings PID
// Prints, as JSON, what the JavaScript of a Node's main loop holds: its heap, its timers and its unsent
// bytes.
#include <jansson.h>
#include <stdio.h>
#include <uv.h>

#include "collector/runtime/node/holdings.h"
#include "collector/runtime/node/interpreter.h"

static struct proc *proc;

static uint64_t word_at(uint64_t address) {
  uint64_t word = 0;
  proc_read(proc, address, &word, sizeof word);
  return word;
}

// A loop contains a handle that points back to it, and whoever runs it has it on the stack.
static uint64_t find_loop(void) {
  size_t count;
  const struct mapping *stack = proc_mappings(proc, &count);
  while (count-- > 1 && !g_str_equal(stack->path, "[stack]")) stack++;
  for (uint64_t at = stack->end - 8; at >= stack->start; at -= 8) {
    uint64_t loop = word_at(at);
    if (loop && word_at(loop + offsetof(uv_loop_t, wq_async.loop)) == loop) return loop;
  }
  return 0;
}

static json_t *unsent_of(struct stack_walker *walker, uint64_t loop) {
  json_t *unsent = json_array();
  uint64_t list = loop + offsetof(uv_loop_t, handle_queue);
  for (uint64_t at = word_at(list); at && at != list; at = word_at(at)) {
    uint64_t handle = at - offsetof(uv_handle_t, handle_queue);
    if ((uint32_t)word_at(handle + offsetof(uv_handle_t, type)) == UV_TCP &&
        word_at(handle + offsetof(uv_stream_t, write_queue_size)))
      json_array_append_new(unsent, json_integer(node_unsent_bytes(walker, handle)));
  }
  return unsent;
}

int main(int argc, char **argv) {
  proc = argc == 2 ? proc_open(atoi(argv[1]), NULL) : NULL;
  if (!proc) return 2;
  struct stack_walker *walker = stack_walker_new(proc, NULL);
  stack_walker_set_interpreter(walker, &node_interpreter);
  stack_walker_prepare(walker);
  uint64_t loop = find_loop();

  struct v8_usage usage;
  json_t *heap = node_heap_usage(walker, loop, &usage)
                     ? json_pack("{sI sI sI sI}", "used", usage.used_bytes, "limit", usage.limit_bytes, "old",
                                 usage.old_bytes, "old_limit", usage.old_limit_bytes)
                     : json_null();
  g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct script_timer));
  json_t *timers = node_list_timers(walker, loop, groups) ? json_array() : json_null();
  for (guint i = 0; i < groups->len; i++) {
    const struct script_timer *group = &g_array_index(groups, struct script_timer, i);
    json_array_append_new(timers, json_pack("{ss? si si sI sb}", "function", group->callback.function, "line",
                                            group->callback.line, "count", group->count, "period_ns",
                                            group->period_ns, "repeats", group->repeats));
  }
  json_t *all = json_pack("{so so so}", "heap", heap, "timers", timers, "unsent", unsent_of(walker, loop));
  json_dumpf(all, stdout, JSON_COMPACT);
  putchar('\n');
  json_decref(all);
  stack_walker_free(walker);
  proc_close(proc);
  return 0;
}
