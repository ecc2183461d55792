// What the preload says while the script still runs: "started" with its pid, "listening" with its port, and
// "reading" once it waits for standard input.
#pragma once

#include <stdbool.h>

// False until the script has given that notice.
bool notice_read(const char *folder, const char *name, int *value);
