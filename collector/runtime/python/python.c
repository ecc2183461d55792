#include "collector/runtime/python/python.h"

#include "collector/proc/name.h"
#include "collector/runtime/python/interpreter.h"
#include "collector/runtime/python/layout.h"
#include "collector/runtime/python/rules.h"

static bool identify(struct image *image, char version[RUNTIME_VERSION_SIZE]) {
  if (!python_lives_in(image)) return false;
  g_autofree char *number = python_version(image);
  g_strlcpy(version, number ? number : "", RUNTIME_VERSION_SIZE);
  return true;
}

const struct runtime python_runtime = {
    .name = "python",
    .rulebook = &python_rulebook,
    .identify = identify,
    .interpreter = &python_interpreter,
    .name_process = name_of_process,
};
