// Tells the application's own code from the runtime's, its dependencies' and the system's.
#pragma once

#include <stdbool.h>

// A library of the system, or one such as libuv or OpenSSL wherever it is installed.
bool ownership_is_system_library(const char *path);
// A binary or source file that a package manager put there.
bool ownership_is_dependency(const char *path);
// A function of libuv or libc that is linked into the program.
bool ownership_is_runtime_function(const char *name);
bool ownership_is_application_script(const char *path);
