// Under sudo, the user who ran it: the launched command and the trace are theirs.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Has this thread create and open files as that user, or as ourselves again. Without sudo it does nothing.
void invoker_own_files(bool as_invoker);
// Becomes that user for good. False with errno set if that failed. Safe between fork and exec once
// invoker_environment has been called.
bool invoker_become(void);
// Takes an environment, and returns it with that user's HOME, USER and LOGNAME.
char **invoker_environment(char **environment);
