#include "collector/runtime/node/holdings.h"

#include "collector/libuv/layout.h"
#include "collector/runtime/node/interpreter.h"
#include "collector/runtime/node/reader.h"
#include "collector/runtime/node/serving/timers.h"

#define MAX_TIMER_GROUPS 32

// What is asked about a loop or stream, and the answer.
struct question {
  uint64_t address;
  struct v8_usage *usage;
  GArray *timers;
  int64_t count;  // of timers or bytes
  bool answered;
};

// NULL if V8's objects cannot be read.
static struct v8_heap *begin_question(struct node_reader *reader, struct walk *walk) {
  struct v8_heap *heap = &reader->v8.heap;
  v8_heap_begin(heap, walk->memory, node_reader_layout(reader));
  return heap->layout && heap->layout->knows_objects ? heap : NULL;
}

static void answer_usage(void *data, struct walk *walk, void *context) {
  struct node_reader *reader = data;
  struct question *question = context;
  struct v8_heap *heap = begin_question(reader, walk);
  if (!heap) return;
  struct proc *proc = memory_proc(heap->memory);
  uint64_t loop = question->address;
  question->answered = v8_usage_read(heap, environment_timers(reader->environments, heap, loop),
                                     SHIFTED(loop) - loop, question->usage);
}

bool node_heap_usage(struct stack_walker *walker, uint64_t loop, struct v8_usage *usage) {
  struct question question = {.address = loop, .usage = usage};
  stack_walker_visit(walker, &node_interpreter, answer_usage, &question);
  return question.answered;
}

static void answer_timers(void *data, struct walk *walk, void *context) {
  struct node_reader *reader = data;
  struct question *question = context;
  struct v8_heap *heap = begin_question(reader, walk);
  if (!heap) return;
  struct timer_group groups[MAX_TIMER_GROUPS];
  struct v8_function functions[MAX_TIMER_GROUPS];
  size_t count = timers_read(heap, environment_timers(reader->environments, heap, question->address), groups,
                             MAX_TIMER_GROUPS, &question->count);
  v8_scripts_begin(reader->scripts);
  for (size_t i = 0; i < count; i++)
    functions[i] = v8_function_read(heap, reader->scripts, walk->strings, groups[i].callback);
  for (size_t i = 0; i < count; i++) {
    struct script_timer timer = {.callback = v8_function_describe(&functions[i], reader->scripts),
                                 .count = groups[i].count,
                                 .period_ns = groups[i].delay_ns,
                                 .repeats = groups[i].repeats};
    g_array_append_val(question->timers, timer);
  }
}

bool node_list_timers(struct stack_walker *walker, uint64_t loop, GArray *timers) {
  struct question question = {.address = loop, .timers = timers, .count = UNMEASURED};
  stack_walker_visit(walker, &node_interpreter, answer_timers, &question);
  return question.count != UNMEASURED;
}

static void answer_unsent(void *reader, struct walk *walk, void *context) {
  struct question *question = context;
  struct v8_heap *heap = begin_question(reader, walk);
  if (heap) question->count = environment_unsent_bytes(heap, question->address);
}

int64_t node_unsent_bytes(struct stack_walker *walker, uint64_t stream) {
  struct question question = {.address = stream, .count = UNMEASURED};
  stack_walker_visit(walker, &node_interpreter, answer_unsent, &question);
  return question.count;
}
