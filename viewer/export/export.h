// A trace in the formats of other tools, written as it is read. The caller checks the stream for errors.
#pragma once

#include <stdio.h>

#include "trace/reader.h"

// Trace Event JSON, for ui.perfetto.dev and chrome://tracing.
void export_perfetto(struct trace *trace, struct range range, FILE *stream);
// One line for each distinct stack, under its episode's cause, with its count of samples.
void export_folded(struct trace *trace, struct range range, FILE *stream);
