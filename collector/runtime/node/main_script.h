// Which script a Node process was started to run.
#pragma once

#include "collector/stack/interpreter.h"

// Its path within the process's root, with links followed, or NULL. The caller frees it.
char *node_main_script(const struct interpreted_process *process);
