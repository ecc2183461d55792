// Names a process as people know it, such as "uvicorn shop.main:app worker on web-7d9f". A name holds no
// argument but the script, module or app. A title is set, and workers are started, some time after a process
// begins, so a name is worth asking for again.
#pragma once

#include "collector/proc/proc.h"

// By its program or title, or by the script or module that Python runs. The caller frees it.
char *name_of_process(struct proc *proc);

// For a runtime that knows better what its processes are called:

// The first word of its title, or its program's file name. The caller frees it.
char *name_of_program(char *const *words);
// Its environment as it started, for g_environ_getenv. The caller frees it with g_strfreev.
char **name_environment(pid_t pid);
// "primary" if `is_worker` holds for one of its first children, and otherwise NULL.
const char *name_primary(pid_t pid, bool (*is_worker)(pid_t child));
// Joins a name and a role, which may be NULL, and the host if that is not ours, as in a container. The caller
// frees it.
char *name_finish(struct proc *proc, const char *name, const char *role);
