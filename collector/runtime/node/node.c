#include "collector/runtime/node/node.h"

#include "collector/runtime/node/holdings.h"
#include "collector/runtime/node/interpreter.h"
#include "collector/runtime/node/process_name.h"
#include "collector/runtime/node/rules.h"
#include "collector/runtime/node/work.h"

static bool identify(struct image *image, char version[RUNTIME_VERSION_SIZE]) {
  struct symbol symbol;
  if (!image_exported_symbol(image, "node_module_register", &symbol) ||
      !image_exported_symbol(image, "napi_get_node_version", &symbol))
    return false;
  size_t available = 0;
  uint32_t numbers[3];
  const uint8_t *bytes =
      image_bytes(image, code_first_constant(image, "napi_get_node_version", 4096), &available);
  version[0] = 0;
  if (!bytes || available < sizeof numbers) return true;
  memcpy(numbers, bytes, sizeof numbers);
  if (numbers[0] > 0 && numbers[0] < 1000)
    g_snprintf(version, RUNTIME_VERSION_SIZE, "%u.%u.%u", numbers[0], numbers[1], numbers[2]);
  return true;
}

// Node measures idle time in the loops that run JavaScript, and in none of its helpers.
static bool is_helper_loop(const struct loop_facts *loop) {
  return !loop->counts_idle;
}

static bool read_heap(struct stack_walker *walker, uint64_t loop, struct heap_use *heap) {
  struct v8_usage usage;
  if (!node_heap_usage(walker, loop, &usage)) return false;
  *heap = (struct heap_use){.used_bytes = usage.old_bytes, .limit_bytes = usage.old_limit_bytes};
  return true;
}

const struct runtime node_runtime = {
    .name = "node",
    .rulebook = &node_rulebook,
    .identify = identify,
    .interpreter = &node_interpreter,
    .helper_loops = 2,
    .is_helper_loop = is_helper_loop,
    .has_workers = true,
    .name_work = node_name_work,
    .name_process = node_process_name,
    .read_heap = read_heap,
    .list_timers = node_list_timers,
    .unsent_bytes = node_unsent_bytes,
};
