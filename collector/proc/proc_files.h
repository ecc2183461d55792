// Opens files on a process's behalf, for proc.c. `folder` is a descriptor for the process's folder in
// /proc. Each returns a descriptor for a regular file, or -1.
#pragma once

#include "collector/proc/proc.h"

int proc_files_open_mapped(int folder, const struct mapping *mapping);
int proc_files_open_as_user(int folder, const char *path);
