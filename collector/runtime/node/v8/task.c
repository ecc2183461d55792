#include "collector/runtime/node/v8/task.h"

#include "collector/runtime/node/v8/promise.h"

// From the frame pointer. The first holds a JavaScript frame's context, and twice any other frame's type.
enum { SLOT_MARKER = -8, SLOT_FUNCTION = -16, SLOT_ARGUMENT_COUNT = -24, SLOT_RECEIVER = 16 };
// Where the builtin that runs a reaction keeps the promise which the handler's result goes to.
enum { SLOT_JOB_PROMISE = -16 };
// A context's map leads to the native context, whose slots are followed by the address of the queue of
// microtasks.
enum { MAP_NATIVE_CONTEXT = 32 };
// A job that makes one promise follow another has its context, the follower and the leader.
enum { JOB_FOLLOWER = 8, JOB_LEADER = 16 };
// Such jobs were queued just after the running one was, so they are near the front.
#define MAX_QUEUED_JOBS 16
#define MAX_SPILL_SLOTS 64
enum { ENTRY_FRAME = 1, MAX_ARGUMENT_COUNT = 65535 };

// 0 for a slot that the frame has not pushed yet.
static uint64_t slot(struct v8_heap *heap, const struct machine_frame *frame, int64_t offset) {
  uint64_t address = frame->fp + (uint64_t)offset, word;
  return frame->chained && address >= frame->sp && memory_stack_word(heap->memory, address, &word) ? word : 0;
}

static bool has_type(struct v8_heap *heap, const struct machine_frame *frame, int32_t type) {
  return slot(heap, frame, SLOT_MARKER) == (uint64_t)type * 2;
}

uint64_t v8_frame_function(struct v8_heap *heap, const struct machine_frame *frame) {
  uint64_t function = slot(heap, frame, SLOT_FUNCTION);
  return v8_is_pointer(slot(heap, frame, SLOT_MARKER)) && v8_is_pointer(function) ? function : 0;
}

struct v8_object v8_frame_closure(struct v8_heap *heap, const struct machine_frame *frame) {
  struct v8_object function = v8_object_at(heap, v8_frame_function(heap, frame));
  return v8_is_function(heap, function) ? function : V8_NOTHING;
}

// The builtin that runs the queue of microtasks is the only one that C++ enters with a stub's frame.
struct v8_task v8_task_of(struct v8_heap *heap, const struct machine_stack *machine) {
  struct v8_task task = {machine->count, V8_NOTHING, V8_NOTHING, 0};
  const struct machine_frame *frames = machine->frames;
  int32_t stub = heap->layout->stub_frame;
  size_t queue = 0;
  while (queue + 1 < machine->count &&
         !(has_type(heap, &frames[queue], stub) && has_type(heap, &frames[queue + 1], ENTRY_FRAME)))
    queue++;
  if (queue + 1 < machine->count) task.frame_count = queue;
  for (size_t i = task.frame_count; i-- > 0 && !task.context;)
    if (v8_frame_function(heap, &frames[i])) task.context = slot(heap, &frames[i], SLOT_MARKER);
  if (task.frame_count != queue || queue < 2 || !has_type(heap, &frames[queue - 1], stub)) return task;
  task.generator = v8_resumed_generator(heap, v8_frame_closure(heap, &frames[queue - 2]));
  task.promise =
      v8_exists(task.generator)
          ? v8_generator_promise(heap, task.generator)
          : v8_promise_of(heap, v8_object_at(heap, slot(heap, &frames[queue - 1], SLOT_JOB_PROMISE)));
  return task;
}

static uint64_t queue_of(struct v8_heap *heap, const struct v8_task *task) {
  uint64_t map = v8_word(heap, v8_object_at(heap, task->context), 0);
  int64_t queue = v8_recall(heap, V8_NOTE_QUEUE, map, 0);
  if (queue != V8_NO_NOTE) return (uint64_t)queue;
  struct v8_object native = v8_field(heap, v8_object_at(heap, map), MAP_NATIVE_CONTEXT);
  queue = (int64_t)v8_word(heap, native, V8_ARRAY_DATA + (int64_t)v8_array_length(heap, native) * 8);
  v8_note(heap, V8_NOTE_QUEUE, map, 0, queue);
  return (uint64_t)queue;
}

struct v8_object v8_task_awaited(struct v8_heap *heap, const struct v8_task *task, struct v8_object promise) {
  if (!v8_exists(promise) || v8_promise_is_awaited(heap, promise)) return promise;
  struct {
    uint64_t methods, size, capacity, start, ring;
  } queue;
  if (!v8_promise_is_pending(heap, promise) ||
      !memory_read(heap->memory, queue_of(heap, task), &queue, sizeof queue) || queue.size > queue.capacity)
    return V8_NOTHING;
  for (uint64_t i = 0; i < MIN(queue.size, MAX_QUEUED_JOBS); i++) {
    struct v8_object job =
        v8_object_at(heap, memory_word(heap->memory, queue.ring + (queue.start + i) % queue.capacity * 8));
    if (job.type != heap->layout->thenable_job_type ||
        v8_field(heap, job, heap->layout->job_fields + JOB_LEADER).address != promise.address)
      continue;
    promise = v8_field(heap, job, heap->layout->job_fields + JOB_FOLLOWER);
    if (v8_promise_is_awaited(heap, promise)) return promise;
  }
  return V8_NOTHING;
}

bool v8_frame_holds(struct v8_heap *heap, const struct machine_frame *frame, struct v8_object object) {
  for (int64_t i = 1; i <= MAX_SPILL_SLOTS && v8_exists(object); i++)
    if (slot(heap, frame, SLOT_ARGUMENT_COUNT - i * 8) == object.address + 1) return true;
  return false;
}

size_t v8_frame_arguments(struct v8_heap *heap, const struct machine_frame *frame, uint64_t *words,
                          size_t capacity) {
  uint64_t count = slot(heap, frame, SLOT_ARGUMENT_COUNT);
  if (count > MAX_ARGUMENT_COUNT || !v8_frame_function(heap, frame)) return 0;
  count = MIN(count, capacity);
  for (size_t i = 0; i < count; i++) words[i] = slot(heap, frame, SLOT_RECEIVER + (int64_t)i * 8);
  return count;
}

bool v8_frame_still_runs(struct v8_heap *heap, const struct machine_frame *frame) {
  for (int64_t offset = SLOT_FUNCTION; offset <= SLOT_RECEIVER + 8; offset += 8)
    if (offset != SLOT_MARKER &&
        slot(heap, frame, offset) != memory_word(heap->memory, frame->fp + (uint64_t)offset))
      return false;
  return true;
}
