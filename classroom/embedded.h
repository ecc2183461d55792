// The classroom's scripts and sources, which are built into the program so that it needs no checkout.
#pragma once

#include "trace/error.h"

// By name, without its folder. The file must be one of those in embedded.c.
const char *embedded_file(const char *name);
// Copies all that came from one folder of classroom/ into `folder`.
bool embedded_folder_write(const char *from, const char *folder, GError **error);
