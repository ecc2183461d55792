// Tells the application's own code from the system's. What is particular to a language is its interpreter's.
#pragma once

#include "collector/proc/proc.h"

// Code that is neither the application's nor a package's is the runtime's or the system's.
struct owner {
  bool application;
  const char *package;
};

struct ownership;

// `application` lists the files and folders that the user says are the application's, as they were typed. It
// ends in NULL or is NULL.
struct ownership *ownership_new(struct proc *proc, const char *const *application);
void ownership_free(struct ownership *ownership);

// If the user has declared the file or a folder above it, the rest of its path; otherwise NULL. Only that
// rest can make it a dependency's.
const char *ownership_below_declared(const struct ownership *ownership, const char *path);
// The package with this name, which lives as long as `ownership`.
struct owner ownership_package(struct ownership *ownership, const char *name, size_t length);

// The file that the process was started from.
bool ownership_is_program(const struct ownership *ownership, const char *path);
// A library that was preloaded, one of the system, or one such as libuv or OpenSSL wherever it is installed.
bool ownership_is_system_library(struct ownership *ownership, const char *path);
// Whose a native binary or source file is, in any language.
struct owner ownership_of_native(struct ownership *ownership, const char *path);
// A function of libuv or libc that is linked into the program.
bool ownership_is_runtime_function(const char *name);

// Whether the text, which may be NULL, matches one of a list of shell patterns that ends in NULL.
bool ownership_matches(const char *const *patterns, const char *text);
// The rest of a path that is `folder` or lies in it, from the slash on; otherwise NULL.
const char *path_below(const char *folder, const char *path);
