// Names threadpool work as people know it: "fs.open", "dns.lookup", a C function.
#pragma once

#include "collector/proc/image.h"
#include "collector/proc/proc.h"
#include "trace/event.h"

#define WORK_UNNAMED "work"

struct work_name {
  const char *kind;   // lives as long as the names
  uint64_t callback;  // the program's own function that does the work, or 0
};

// The names found so far in one process.
struct work_names {
  struct proc *proc;
  GHashTable *kinds;
};

struct work_names work_names_new(struct proc *proc);
void work_names_clear(struct work_names *names);

// How a runtime names what is given to uv_queue_work. Without one, that is named by its function.
typedef struct work_name work_namer(struct work_names *names, const struct event_queued *event);
struct work_name work_name(struct work_names *names, const struct event_queued *event, work_namer *namer);
bool work_is_lookup(const struct event_queued *event);

// For namers. A key is an address in the process. Once the names are full, every new key is WORK_UNNAMED.
const char *work_names_find(const struct work_names *names, uint64_t key);
const char *work_names_add(struct work_names *names, uint64_t key, const char *kind);
// By the function's symbol, or else by its file.
struct work_name work_name_by_function(struct work_names *names, uint64_t address, bool by_symbol);
// Each is NULL if there is none. The file is one of code.
const char *work_symbol_at(const struct work_names *names, uint64_t address);
const char *work_file_at(const struct work_names *names, uint64_t address);
