// Finds a script's source map: inline, where the script says, beside it, or in the user's folders.
#pragma once

#include "collector/proc/proc.h"
#include "collector/runtime/node/source_map.h"

// A script as it runs, which its file may no longer be.
struct running_script {
  const char *path;
  char *map_url;  // its sourceMappingURL or NULL; an inline map is decoded where it lies
  uint64_t fingerprint;
};

// Adds a script's next character to its fingerprint. Only ASCII counts, so UTF-8 and UTF-16 give the same.
static inline uint64_t script_fingerprint_add(uint64_t fingerprint, uint16_t unit) {
  return unit < 0x80 ? fingerprint * 31 + unit : fingerprint;
}

// `folders` ends in NULL or is NULL; they are opened with our own rights, and all else with the process's.
// NULL if there is no map to use, and then *note says why if one was found. The caller frees both.
struct source_map *source_map_search(struct proc *proc, const struct running_script *script,
                                     const char *const *folders, char **note);
