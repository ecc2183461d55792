#include "collector/source/marking.h"

// Readers take an open stretch to last only as far as it has been written.
#define SOONEST_REWRITE_NS (50 * NS_PER_MS)
#define LATEST_REWRITE_NS NS_PER_S

void marking_update(struct tracee *tracee, struct stretch *stretch, bool under_way, int64_t ns) {
  int64_t rewrite_ns = CLAMP((ns - stretch->start_ns) / 8, SOONEST_REWRITE_NS, LATEST_REWRITE_NS);
  if (under_way ? stretch->id && ns - stretch->end_ns < rewrite_ns : !stretch->id) return;
  if (!stretch->id) stretch->start_ns = ns;
  stretch->end_ns = MAX(ns, stretch->start_ns);
  tracee_write_stretch(tracee, stretch);
  if (!under_way) stretch->id = 0;
}
