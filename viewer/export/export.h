// A trace in the formats of other tools. The caller holds the trace, and checks the stream for errors.
#pragma once

#include <stdio.h>

#include "trace/reader.h"

struct export {
  struct trace *trace;
  struct range range;
  int64_t loop;  // the one to write, or 0 for all
  FILE *stream;
};

// Trace Event JSON, for ui.perfetto.dev and chrome://tracing.
void export_perfetto(const struct export *export);
// One line for each distinct stack, under its cause, with its microseconds of busy time. Where the range has
// no profile, with its count of the episodes' samples.
void export_folded(const struct export *export);
// The profile of one loop in time order, for Chrome's DevTools and VS Code.
void export_cpuprofile(const struct export *export);
// The profile, with each sample's process, loop, phase, cause and request as labels.
void export_pprof(const struct export *export);
