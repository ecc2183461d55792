// The classroom's scripts and sources, which are built into the program so that it needs no checkout.
#pragma once

#include "trace/error.h"

// By name, without its folder. The file must be one of those in files.c.
const char *learn_file(const char *name);
// Copies it into `folder` and returns its path there, which the caller frees.
char *learn_file_write(const char *name, const char *folder, GError **error);
