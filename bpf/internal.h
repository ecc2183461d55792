// What the parts of the loader share.
#pragma once

#include <bpf/libbpf.h>
#include <glib.h>

#include "bpf/tracer.h"

struct tracer {
  struct events_bpf *skeleton;
  struct ring_buffer *ring;
  struct bpf_program *site;
  bool links_many_uprobes, hooks_only_waits;
  GPtrArray *wait_links;
  struct tracer_self self;
  tracer_consumer *consume;
  void *context;
  struct tracer_costs costs;
  GThread *gauge_remover;
};

// uprobes.c: asks the kernel, before the programs are loaded, and prepares the uprobe's program to suit.
void uprobes_choose_link(struct tracer *tracer);

// gauge.c: times system calls before the waits are hooked, and then works out all the costs.
struct gauged_calls {
  double wait_ns, other_ns;
};
struct gauged_calls gauge_calls(void);
void gauge_costs(struct tracer *tracer, struct gauged_calls unhooked);

static inline void destroy_link(void *link) {
  bpf_link__destroy(link);
}
