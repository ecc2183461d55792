// Names threadpool requests as people know them: "fs.open", "dns.lookup", "crypto.pbkdf2", a C function.
#pragma once

#include "collector/tracee/program.h"
#include "trace/event.h"

struct request_name {
  const char *kind;   // lives as long as the cache
  uint64_t callback;  // the program's own function that does the work, or 0
};

// A cache for one program.
GHashTable *request_names_new(void);
struct request_name request_name(GHashTable *cache, struct program *program,
                                 const struct event_queued *event);
