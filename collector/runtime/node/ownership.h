// Whose a file of a Node program is: the application's, a package's or the runtime's.
#pragma once

#include "collector/runtime/node/source_map.h"
#include "collector/stack/interpreter.h"

struct node_ownership;

struct node_ownership *node_ownership_new(const struct interpreted_process *process);
void node_ownership_free(struct node_ownership *ownership);

// Of a script or an addon. The package's name lives as long as `ownership`.
struct owner node_ownership_of(struct node_ownership *ownership, const char *path);
// Of a source that the map of somebody's script names.
struct owner node_ownership_of_source(struct node_ownership *ownership, struct owner script,
                                      const struct original_position *original);
