#include "collector/tracee/program.h"

#include "collector/proc/procfs.h"

bool program_open(struct program *program, struct context *context, pid_t pid, enum source source,
                  GError **error) {
  struct proc *proc = proc_open(pid, error);
  if (!proc) return false;
  *program = (struct program){.context = context,
                              .proc = proc,
                              .walker = stack_walker_new(proc, context->source_map_folders),
                              .command = procfs_command(pid),
                              .notes = g_string_new(NULL),
                              .row = {.pid = pid,
                                      .source = source,
                                      .start_ns = clock_now(&context->clock),
                                      .end_ns = UNMEASURED,
                                      .exit_code = UNMEASURED,
                                      .exit_signal = UNMEASURED,
                                      .pool_threads = UNMEASURED}};
  return true;
}

static void write_row(struct program *program) {
  struct process *row = &program->row;
  row->command = program->command;
  row->runtime = program->runtime;
  row->libuv = program->libuv && program->libuv->version[0] ? program->libuv->version : NULL;
  row->note = program->notes->len ? program->notes->str : NULL;
  trace_write_process(program->context->writer, row);
}

void program_close(struct program *program) {
  if (program->row.id) write_row(program);
  stack_walker_free(program->walker);
  proc_close(program->proc);
  g_free(program->command);
  g_string_free(program->notes, TRUE);
}

const struct libuv *program_identify(struct proc *proc, uint64_t *bias, bool *is_node,
                                     char runtime[RUNTIME_SIZE]) {
  const struct libuv *libuv = NULL;
  char version[32] = "";
  size_t count;
  const struct mapping *mappings = proc_mappings(proc, &count);
  *is_node = false;
  for (size_t index = 0; index < count && !(libuv && *is_node); index++) {
    uint64_t image_bias;
    if (!mappings[index].executable || mappings[index].path[0] != '/') continue;
    struct image *image = proc_image_at(proc, mappings[index].start, &image_bias);
    if (!image) continue;
    if (!*is_node) *is_node = node_version_of_image(image, version, sizeof version);
    if (!libuv && (libuv = libuv_of_image(image))) *bias = image_bias;
  }
  g_snprintf(runtime, RUNTIME_SIZE, "%s %s",
             *is_node ? "node"
             : libuv  ? "libuv"
                      : "epoll",
             *is_node || !libuv ? version : libuv->version);
  g_strchomp(runtime);
  return libuv;
}

bool program_examine(struct program *program, uint64_t address) {
  if (program->runtime[0]) proc_refresh(program->proc);
  uint64_t bias = 0;
  const struct libuv *libuv = program_identify(program->proc, &bias, &program->is_node, program->runtime);
  if (!program->libuv) {
    program->libuv = libuv;
    program->libuv_bias = bias;
  }
  struct image *image = address ? proc_image_at(program->proc, address, &bias) : NULL;
  bool at_address = image && libuv_of_image(image);
  if (at_address) {
    program->libuv = libuv_of_image(image);
    program->libuv_bias = bias;
  }
  if (program->libuv && !program->libuv->has_phases)
    program_note(program,
                 "This libuv's code was not recognised, so ticks and stalls come from its epoll calls, with "
                 "no phases.");
  if (program->libuv && !program->libuv->has_pool)
    program_note(program, "This libuv's threadpool was not recognised, so its work is not shown.");
  if (program->row.id) write_row(program);
  return at_address;
}

int64_t program_id(struct program *program) {
  if (!program->row.id) write_row(program);
  return program->row.id;
}

void program_set_pool_size(struct program *program, int32_t threads) {
  program->row.pool_threads = threads;
  write_row(program);
}

void program_note(struct program *program, const char *note) {
  if (strstr(program->notes->str, note)) return;
  g_string_append_printf(program->notes, "%s%s", program->notes->len ? " " : "", note);
  if (program->row.id) write_row(program);
}

bool program_memory_is_open(struct program *program) {
  size_t count;
  const struct mapping *mapping = proc_mappings(program->proc, &count), *end = mapping + count;
  while (mapping < end && !(mapping->executable && mapping->path[0] == '/')) mapping++;
  return mapping < end && proc_read(program->proc, mapping->start, &(char){0}, 1);
}

bool program_is_running(struct program *program) {
  return program_memory_is_open(program) || proc_refresh(program->proc);
}

size_t program_run_frame(const struct program *program, const struct stack *stack) {
  for (size_t index = stack->count; program->libuv && index--;) {
    uint64_t address = stack->addresses[index] - program->libuv_bias;
    if (address >= program->libuv->run_start && address < program->libuv->run_end) return index;
  }
  return stack->count;
}

enum phase program_phase(const struct program *program, const struct stack *stack) {
  if (!program->libuv) return PHASE_UNKNOWN;
  size_t run = program_run_frame(program, stack);
  if (run == stack->count) return stack->complete ? PHASE_OUTSIDE : PHASE_UNKNOWN;
  return libuv_phase_at(program->libuv, stack->addresses[run] - program->libuv_bias);
}
