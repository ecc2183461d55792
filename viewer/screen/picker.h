// A full-screen list from which the user picks one row.
#pragma once

#include "trace/error.h"

struct picker_options {
  const char *title;          // "Choose a process to attach to"
  const char *const *header;  // ends with NULL
  const GPtrArray *rows;      // each a char **, with one untrusted string for each column
};

// Sets *choice to the index of a row, or to -1 if the user left without choosing.
bool picker_run(const struct picker_options *options, int *choice, GError **error);
