#include "collector/runtime/node/ownership.h"

static const char *const NOT_APPLICATION[] = {
    "node:*",    "\\[*]-wrapper",    "*/node_modules/*",    "node_modules/*",
    "*/.yarn/*", "*/include/node/*", "/usr/share/nodejs/*", NULL};

struct node_ownership {
  const struct interpreted_process *process;
};

struct node_ownership *node_ownership_new(const struct interpreted_process *process) {
  struct node_ownership *ownership = g_new0(struct node_ownership, 1);
  ownership->process = process;
  return ownership;
}

void node_ownership_free(struct node_ownership *ownership) {
  g_free(ownership);
}

struct owner node_ownership_of(struct node_ownership *ownership, const char *path) {
  return (struct owner){.application = path && (ownership_is_declared(ownership->process->ownership, path) ||
                                                !ownership_matches(NOT_APPLICATION, path))};
}
