// Whose a file of a Node program is: the application's, a package's or the runtime's.
#pragma once

#include "collector/stack/interpreter.h"

struct node_ownership;

struct node_ownership *node_ownership_new(const struct interpreted_process *process);
void node_ownership_free(struct node_ownership *ownership);

// Of a script, a source that a map names, or an addon. The package's name lives as long as `ownership`.
struct owner node_ownership_of(struct node_ownership *ownership, const char *path);
