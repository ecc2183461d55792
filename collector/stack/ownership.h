// Tells the application's own code from the system's. What is particular to a language is its interpreter's.
#pragma once

#include "collector/proc/proc.h"

// Code that is neither the application's nor a package's is the runtime's or the system's.
struct owner {
  bool application;
  const char *package;
};

struct ownership;

// Borrows `application`: files and folders that the user says are the application's. It ends in NULL or is
// NULL.
struct ownership *ownership_new(const char *const *application);
void ownership_free(struct ownership *ownership);

// Whether the user has said that the file is the application's, which settles it.
bool ownership_is_declared(const struct ownership *ownership, const char *path);
// A library of the system, or one such as libuv or OpenSSL wherever it is installed.
bool ownership_is_system_library(const char *path);
// A header or source file of the system or of a compiler's library.
bool ownership_is_system_source(const char *path);
// A function of libuv or libc that is linked into the program.
bool ownership_is_runtime_function(const char *name);

// Whether the text, which may be NULL, matches one of a list of shell patterns that ends in NULL.
bool ownership_matches(const char *const *patterns, const char *text);
