#include "collector/runtime/runtime.h"

#include "collector/runtime/native/native.h"
#include "collector/runtime/node/node.h"
#include "collector/runtime/python/python.h"

// The first that a process holds is its runtime. A program with none of them is native.
static const struct runtime *const runtimes[] = {&node_runtime, &python_runtime};

const struct runtime *runtime_default(void) {
  return &native_runtime;
}

static bool holds(struct proc *proc, const struct runtime *runtime, char version[RUNTIME_VERSION_SIZE]) {
  size_t count;
  const struct mapping *mappings = proc_mappings(proc, &count);
  for (size_t index = 0; index < count; index++) {
    if (!mappings[index].executable || mappings[index].path[0] != '/') continue;
    struct image *image = proc_image_at(proc, mappings[index].start, &(uint64_t){0});
    if (image && runtime->identify(image, version)) return true;
  }
  return false;
}

struct identity runtime_identify(struct proc *proc) {
  struct identity identity = {.libuv = libuv_find(proc)};
  const struct libuv *libuv = identity.libuv.code;
  char version[RUNTIME_VERSION_SIZE] = "";
  for (size_t index = 0; index < G_N_ELEMENTS(runtimes) && !identity.runtime; index++)
    if (holds(proc, runtimes[index], version)) identity.runtime = runtimes[index];
  g_snprintf(identity.title, sizeof identity.title, "%s %s",
             identity.runtime ? identity.runtime->name
             : libuv          ? "libuv"
                              : "epoll",
             identity.runtime || !libuv ? version : libuv->version);
  g_strchomp(identity.title);
  if (!identity.runtime) identity.runtime = runtime_default();
  return identity;
}
