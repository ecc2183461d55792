// Takes the launched command's output into a trace, line by line. The command writes to a terminal, as it
// would have. A relay process holds the other end, so that the command never waits for us, and outlives us
// unharmed.
#pragma once

#include "trace/writer.h"

struct output;

struct output *output_open(GError **error);
void output_close(struct output *output);
// The command's end, which the caller takes over.
int output_take_terminal(struct output *output);
// Writes the lines that have come. With `last`, an unfinished one too.
void output_read(struct output *output, struct trace_writer *writer, int64_t ns, bool last);
