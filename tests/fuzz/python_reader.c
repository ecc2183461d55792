// Whole walks of real, stopped Python processes, whose memory is misread. Each input is a list of changes to
// the words that a sound walk reads. PYTHON names the interpreter; run it from the project's root.
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/runtime/python/interpreter.h"
#include "collector/sample/observation.h"

enum { MAX_CHANGES = 64, EDIT_BYTES = 7 };

static struct subject {
  const char *shape;
  struct proc *proc;
  struct snapshot snapshot;
  GArray *addresses, *values;  // of the words that a sound walk reads
} subjects[] = {{"serving"}, {"regex"}, {"gil"}}, *learning;

static struct { uint64_t address, value; } changes[MAX_CHANGES];
static size_t change_count;

bool __real_memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size);
uint64_t __real_memory_word(struct memory *memory, uint64_t address);
bool __real_proc_read(struct proc *proc, uint64_t address, void *buffer, size_t size);
size_t __real_proc_read_each(struct proc *proc, const uint64_t *addresses, size_t count, void *buffer,
                             size_t size);

static void learn(struct memory *memory, uint64_t address, size_t size) {
  for (uint64_t at = address & ~UINT64_C(7); learning && at < address + size; at += 8) {
    uint64_t value = __real_memory_word(memory, at);
    g_array_append_val(learning->addresses, at);
    g_array_append_val(learning->values, value);
  }
}

bool __wrap_memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size) {
  learn(memory, address, size);
  return __real_memory_read(memory, address, buffer, size);
}

uint64_t __wrap_memory_word(struct memory *memory, uint64_t address) {
  learn(memory, address, 8);
  return __real_memory_word(memory, address);
}

static void misread(uint64_t address, uint8_t *buffer, size_t size) {
  for (size_t i = 0; i < change_count; i++)
    if (size >= 8 && changes[i].address - address <= size - 8)
      memcpy(buffer + (changes[i].address - address), &changes[i].value, 8);
}

bool __wrap_proc_read(struct proc *proc, uint64_t address, void *buffer, size_t size) {
  bool read = __real_proc_read(proc, address, buffer, size);
  misread(address, buffer, size);
  return read;
}

size_t __wrap_proc_read_each(struct proc *proc, const uint64_t *addresses, size_t count, void *buffer,
                             size_t size) {
  count = __real_proc_read_each(proc, addresses, count, buffer, size);
  for (size_t i = 0; i < count; i++) misread(addresses[i], (uint8_t *)buffer + i * size, size);
  return count;
}

static void add_change(const struct subject *subject, const uint8_t *edit) {
  size_t count = subject->addresses->len, index = (edit[0] | (size_t)edit[1] << 8) % count;
  const uint64_t *addresses = (const uint64_t *)subject->addresses->data,
                 *values = (const uint64_t *)subject->values->data;
  uint32_t number;
  memcpy(&number, edit + 3, sizeof number);
  const uint64_t choices[] = {values[number % count],
                              addresses[number % count],
                              number,
                              -(uint64_t)number,
                              values[index] + (uint64_t)(int8_t)number,
                              values[index] ^ UINT64_C(1) << number % 64};
  changes[change_count].address = addresses[index];
  changes[change_count++].value = choices[edit[2] % G_N_ELEMENTS(choices)];
}

static bool is_text(const char *text) {
  return !text || g_utf8_validate(text, -1, NULL);
}

// The second walk goes by what the first has remembered. Returns how many frames are the application's.
static size_t walk(const struct subject *subject) {
  static struct stack stack;
  struct stack_walker *walker = stack_walker_new(subject->proc, NULL);
  stack_walker_set_interpreter(walker, &python_interpreter);
  size_t own = 0;
  for (int turn = 0; turn < 2; turn++) {
    stack_walk(walker, &subject->snapshot, &stack);
    for (const struct frame *frame = stack.frames; frame < stack.frames + stack.count; frame++) {
      g_assert_true(is_text(frame->function) && is_text(frame->file) && is_text(frame->package) &&
                    frame->line >= 0);
      own += frame->application;
    }
    g_assert_true(is_text(stack.subject) && is_text(stack.task) && is_text(stack.request.route) &&
                  is_text(stack.request.method));
  }
  stack_walker_free(walker);
  return own;
}

static void end_with_parent(void *unused) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void keep_snapshot(void *data, const struct observation *observation) {
  struct subject *subject = data;
  subject->snapshot = observation->snapshot;
  subject->snapshot.stack = g_memdup2(observation->snapshot.stack, observation->snapshot.stack_size);
}

static void start(struct subject *subject) {
  const char *command[] = {getenv("PYTHON") ? getenv("PYTHON") : "/usr/bin/python3",
                           "tests/programs/python/shapes.py", subject->shape, NULL};
  GPid pid;
  int output;
  char first;
  g_assert_true(g_spawn_async_with_pipes(NULL, (char **)command, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                                         end_with_parent, NULL, &pid, NULL, &output, NULL, NULL));
  g_assert_true(read(output, &first, 1) == 1);
  g_usleep(G_USEC_PER_SEC / 4);
  kill(pid, SIGSTOP);
  waitpid(pid, NULL, WUNTRACED);
  struct clock clock;
  clock_start(&clock);
  subject->proc = proc_open(pid, NULL);
  g_assert_true(observe_asleep(subject->proc, pid, &clock, THREAD_STOPPED, keep_snapshot, subject));
  subject->addresses = g_array_new(false, false, sizeof(uint64_t));
  subject->values = g_array_new(false, false, sizeof(uint64_t));
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  for (learning = subjects; learning < subjects + G_N_ELEMENTS(subjects); learning++) {
    start(learning);
    // Were the sound process not read, no change to it would reach the readers.
    g_assert_cmpuint(walk(learning), >=, 4);
  }
  learning = NULL;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0) return 0;
  const struct subject *subject = &subjects[data[0] % G_N_ELEMENTS(subjects)];
  change_count = 0;
  for (size_t at = 1; at + EDIT_BYTES <= size && change_count < MAX_CHANGES; at += EDIT_BYTES)
    add_change(subject, data + at);
  walk(subject);
  return 0;
}
