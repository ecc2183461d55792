// Opens files on a target's behalf, for target.c. `proc` is a descriptor for the target's folder in /proc.
// Each returns a descriptor for a regular file, or -1.
#pragma once

#include "collector/proc/target.h"

int target_files_open_mapped(int proc, const struct mapping *mapping);
int target_files_open_as_user(int proc, const char *path);
