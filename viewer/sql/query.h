// Runs a user's SQL over a trace and prints the rows as they come.
#pragma once

#include <stdio.h>

#include "trace/reader.h"

// `format` is "table", "csv" or "json". The caller checks the stream for errors.
bool sql_print(struct trace *trace, const char *sql, const char *format, FILE *stream, GError **error);
