// Names a Node process as people know it: by PM2's name for it, or its package and script, and its place in a
// cluster. See collector/proc/name.h.
#pragma once

#include "collector/proc/proc.h"

// Such as "shop-api worker 2". The caller frees it.
char *node_process_name(struct proc *proc);
