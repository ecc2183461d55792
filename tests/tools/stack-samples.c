// Usage: stack-samples [--count N] [--late MS] [--every MS] [--tid TID] [--maps FOLDER] [--application PATH]
// [--cost] PID Samples one thread as the collector does, by perf while it runs and through /proc while it
// sleeps, and prints each stack as a line of JSON. --late waits between taking a snapshot and walking it.
// --every samples as the profile does: only while the thread runs, and that many milliseconds of its time
// apart.
#include <jansson.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/runtime/node/interpreter.h"
#include "collector/runtime/python/interpreter.h"

enum { STACK_BYTES = 32768, RING_BYTES = 65536 };
#define PAGE getpagesize()

static int count = 20, late_ms, every_ms, tid, perf;
static gboolean cost;
static char **folders, **application;
static struct perf_event_mmap_page *ring;
static uint8_t copy[RING_BYTES];

static void open_perf(void) {
  struct perf_event_attr attributes = {
      .size = sizeof attributes,
      .type = PERF_TYPE_SOFTWARE,
      .config = PERF_COUNT_SW_CPU_CLOCK,
      .sample_period = every_ms ? every_ms * 1000000ul : 300000,
      .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
      .sample_regs_user = PERF_REGISTER_MASK,
      .sample_stack_user = STACK_BYTES,
      .disabled = !every_ms,
      .exclude_kernel = 1,
      .wakeup_events = 1,
  };
  perf = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, 0);
  ring = mmap(NULL, PAGE + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, perf, 0);
  if (ring == MAP_FAILED) ring = NULL;
}

static bool sample_running(struct snapshot *snapshot) {
  if (!ring) return false;
  if (!every_ms) ioctl(perf, PERF_EVENT_IOC_ENABLE, 0);
  poll(&(struct pollfd){.fd = perf, .events = POLLIN}, 1, every_ms ? 1000 : 3);
  if (!every_ms) ioctl(perf, PERF_EVENT_IOC_DISABLE, 0);
  uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), size = head - ring->data_tail;
  uint64_t tail = ring->data_tail % RING_BYTES, before_end = MIN(size, RING_BYTES - tail);
  memcpy(copy, (uint8_t *)ring + PAGE + tail, before_end);
  memcpy(copy + before_end, (uint8_t *)ring + PAGE, size - before_end);
  __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
  for (uint64_t at = 0; at < size; at += ((struct perf_event_header *)(copy + at))->size) {
    const uint64_t *words = (const uint64_t *)(copy + at);
    if (((const struct perf_event_header *)words)->type != PERF_RECORD_SAMPLE || !words[1]) continue;
    arch_registers_from_perf(&words[2], snapshot->registers);
    snapshot->known = ALL_REGISTERS;
    snapshot->stack = (const uint8_t *)&words[3 + REGISTER_COUNT];
    snapshot->stack_size = words[3 + REGISTER_COUNT + words[2 + REGISTER_COUNT] / 8];
    return true;
  }
  return false;
}

static char *task_file(const char *name) {
  g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, name);
  char *text = NULL;
  return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static bool sample_sleeping(struct proc *proc, struct snapshot *snapshot) {
  g_autofree char *before = task_file("schedstat");
  g_autofree char *call = task_file("syscall");
  g_auto(GStrv) words = g_strsplit(call, " ", 0);
  guint length = g_strv_length(words);
  if (length < 3) return false;
  snapshot->registers[REGISTER_SP] = strtoull(words[length - 2], NULL, 16);
  snapshot->registers[REGISTER_PC] = strtoull(words[length - 1], NULL, 16);
  snapshot->known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
  snapshot->stack = copy;
  snapshot->stack_size = proc_read_some(proc, snapshot->registers[REGISTER_SP], copy, STACK_BYTES);
  g_autofree char *call_after = task_file("syscall");
  g_autofree char *after = task_file("schedstat");
  return g_str_equal(before, after) && g_str_equal(call, call_after);
}

static json_t *frame_json(const struct frame *frame) {
  static const char *const kinds[] = {[FRAME_UNREADABLE] = "unreadable",
                                      [FRAME_NATIVE] = "native",
                                      [FRAME_JS] = "js",
                                      [FRAME_PYTHON] = "python"};
  return json_pack("{ss ss? ss? si si si si sb ss? sb sb}", "kind", kinds[frame->kind], "function",
                   frame->function, "file", frame->file, "line", frame->line, "column", frame->column,
                   "function_line", frame->function_line, "function_column", frame->function_column,
                   "application", frame->application, "package", frame->package, "awaiting", frame->awaiting,
                   "minified", frame->minified);
}

static void print_stack(const struct stack *stack, bool asleep) {
  json_t *frames = json_array();
  for (size_t i = 0; i < stack->count; i++) json_array_append_new(frames, frame_json(&stack->frames[i]));
  json_t *line =
      json_pack("{sb sb ss? ss? ss? ss? ss? so}", "asleep", asleep, "complete", stack->complete, "subject",
                stack->subject, "method", stack->request.method, "route", stack->request.route, "trigger",
                stack->trigger, "task", stack->task, "frames", frames);
  json_dumpf(line, stdout, JSON_COMPACT);
  putchar('\n');
  json_decref(line);
}

static double cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static const struct interpreter *interpreter_of(struct proc *proc) {
  size_t count;
  const struct mapping *mappings = proc_mappings(proc, &count);
  for (size_t i = 0; i < count; i++) {
    uint64_t bias;
    struct image *image = mappings[i].executable ? proc_image_at(proc, mappings[i].start, &bias) : NULL;
    if (image && python_interpreter.lives_in(image)) return &python_interpreter;
    if (image && node_interpreter.lives_in(image)) return &node_interpreter;
  }
  return NULL;
}

static int sample(struct proc *proc) {
  static struct stack stack;
  struct stack_walker *walker =
      stack_walker_new(proc, &(struct stack_options){.source_map_folders = (const char *const *)folders,
                                                     .application = (const char *const *)application});
  stack_walker_set_interpreter(walker, interpreter_of(proc));
  double began = cpu_ms(), first = 0, warm = 0;
  stack_walker_prepare(walker);
  double prepared = cpu_ms() - began;
  int taken = 0;
  for (gint64 deadline = g_get_monotonic_time() + 120 * G_USEC_PER_SEC;
       taken < count && g_get_monotonic_time() < deadline;) {
    struct snapshot snapshot = {.tid = tid};
    bool asleep = !every_ms && sample_sleeping(proc, &snapshot);
    if (!asleep && !sample_running(&snapshot)) {
      if (!proc_refresh(proc)) break;
      continue;
    }
    if (late_ms) g_usleep(late_ms * 1000ul);
    began = cpu_ms();
    stack_walk(walker, &snapshot, &stack);
    *(taken++ ? &warm : &first) += cpu_ms() - began;
    if (!cost) print_stack(&stack, asleep);
    for (char *note; (note = stack_walker_take_note(walker)); g_free(note)) fprintf(stderr, "%s\n", note);
    if (asleep) g_usleep(500);
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  if (cost) printf("%.1f %.2f %.3f %ld\n", prepared, first, warm / MAX(taken - 1, 1), usage.ru_maxrss / 1024);
  stack_walker_free(walker);
  return taken == count ? 0 : 1;
}

int main(int argc, char **argv) {
  const GOptionEntry entries[] = {
      {"count", 0, 0, G_OPTION_ARG_INT, &count},
      {"late", 0, 0, G_OPTION_ARG_INT, &late_ms},
      {"tid", 0, 0, G_OPTION_ARG_INT, &tid},
      {"maps", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &folders},
      {"application", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &application},
      {"every", 0, 0, G_OPTION_ARG_INT, &every_ms},
      {"cost", 0, 0, G_OPTION_ARG_NONE, &cost},
      {NULL},
  };
  g_autoptr(GOptionContext) options = g_option_context_new("PID");
  g_option_context_add_main_entries(options, entries, NULL);
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse(options, &argc, &argv, &error) || argc != 2) return 2;
  g_autoptr(proc_t) proc = proc_open(atoi(argv[1]), &error);
  if (!proc) {
    fprintf(stderr, "%s\n", error->message);
    return 1;
  }
  if (!tid) tid = proc_pid(proc);
  open_perf();
  return sample(proc);
}
