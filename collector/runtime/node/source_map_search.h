// Finds a script's source map: inline, where the script says, beside it, or in the user's folders.
#pragma once

#include "collector/proc/proc.h"
#include "collector/runtime/node/source_map.h"

// `url` is the script's sourceMappingURL or NULL; an inline map is decoded where it lies. `folders` ends in
// NULL or is NULL; they are opened with our own rights, and all else with the process's. The caller frees the
// map. NULL if there is none.
struct source_map *source_map_search(struct proc *proc, const char *script, char *url,
                                     const char *const *folders);
