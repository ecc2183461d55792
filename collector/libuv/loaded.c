#include "collector/libuv/loaded.h"

struct loaded_libuv libuv_find_at(struct proc *proc, uint64_t address) {
  struct loaded_libuv uv = {.proc = proc};
  struct image *image = proc_image_at(proc, address, &uv.bias);
  uv.code = image ? libuv_of_image(image) : NULL;
  return uv;
}

struct loaded_libuv libuv_find(struct proc *proc) {
  struct loaded_libuv uv = {.proc = proc};
  size_t count;
  const struct mapping *mappings = proc_mappings(proc, &count);
  for (size_t index = 0; index < count && !uv.code; index++)
    if (mappings[index].executable && mappings[index].path[0] == '/')
      uv = libuv_find_at(proc, mappings[index].start);
  return uv;
}

size_t libuv_run_frame(const struct loaded_libuv *uv, const uint64_t *addresses, size_t count) {
  for (size_t index = count; uv->code && index--;) {
    uint64_t address = addresses[index] - uv->bias;
    if (address >= uv->code->run_start && address < uv->code->run_end) return index;
  }
  return count;
}

enum phase libuv_stack_phase(const struct loaded_libuv *uv, const uint64_t *addresses, size_t count,
                             bool complete) {
  if (!uv->code) return PHASE_UNKNOWN;
  size_t run = libuv_run_frame(uv, addresses, count);
  if (run == count) return complete ? PHASE_OUTSIDE : PHASE_UNKNOWN;
  return libuv_phase_at(uv->code, addresses[run] - uv->bias);
}
