// A trace's present state in Prometheus's text format.
#pragma once

#include "trace/reader.h"

// Remembers each counter from one scrape to the next, so that none ever falls.
struct exposition;

struct exposition *exposition_new(void);
void exposition_free(struct exposition *exposition);
char *exposition_render(struct exposition *exposition, struct trace *trace);  // NULL if the trace is damaged
