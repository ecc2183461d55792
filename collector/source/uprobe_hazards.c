#include "collector/source/uprobe_hazards.h"

#include <string.h>
#include <unistd.h>

#include "collector/proc/procfs.h"

// To copy an entry and to drop it again at the child's exec, as `make bench ONLY=attached:children-later`
// finds.
#define FORK_COST_A_PAGE_NS 70

enum { STAT_FIELDS_BEFORE_CHILDRENS_FAULTS = 9 };

bool status_shows_shadow_stack(const char *status) {
  const char *features = g_strrstr(status, "_Thread_features:");
  return features && g_strstr_len(features, (gssize)strcspn(features, "\n"), "shstk");
}

// The first byte may be another tracer's breakpoint, which the kernel shares between us.
static bool is_as_in_file(struct proc *proc, const struct site *site, uint64_t bias) {
  uint8_t bytes[sizeof site->bytes];
  return site->size < 2 || (proc_read(proc, site->address + bias, bytes, site->size) &&
                            memcmp(bytes + 1, site->bytes + 1, site->size - 1U) == 0);
}

const char *uprobes_hazard(const struct loaded_libuv *uv) {
  char status[8192];
  // From Linux 6.6 until 2026, a uprobe on a call left the shadow stack behind, which kills at the return.
  if (procfs_read(status, sizeof status, "%d/status", proc_pid(uv->proc)) <= 0 ||
      status_shows_shadow_stack(status))
    return "It has a shadow stack, which uprobes can upset, so it got none: a stall's phase comes from its "
           "stack, "
           "and work is seen only while the pool is jammed.";
  for (const struct site *site = uv->code->sites; site < uv->code->sites + uv->code->site_count; site++)
    if (!is_as_in_file(uv->proc, site, uv->bias))
      return "Another loopscope, or some other tool, has changed its libuv's code, so it got no uprobes: a "
             "stall's "
             "phase comes from its stack, and work is seen only while the pool is jammed.";
  return NULL;
}

double uprobes_fork_cost_ns(const struct loaded_libuv *uv) {
  const struct mapping *code = proc_mapping_at(uv->proc, uv->code->run_start + uv->bias);
  return code ? (double)(code->end - code->start) / getpagesize() * FORK_COST_A_PAGE_NS : 0;
}

// Only children that have been waited for have their page faults added to their parent's.
bool process_has_forked(pid_t pid) {
  char stat[1024];
  const char *field = procfs_read(stat, sizeof stat, "%d/stat", pid) > 0 ? strrchr(stat, ')') : NULL;
  for (int index = 0; field && index < STAT_FIELDS_BEFORE_CHILDRENS_FAULTS; index++)
    field = strchr(field + 1, ' ');
  g_autoptr(GArray) children = procfs_children(pid);
  return children->len || (field && g_ascii_strtoll(field, NULL, 10) > 0);
}
