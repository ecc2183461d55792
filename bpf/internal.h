// What the parts of the loader share.
#pragma once

#include <glib.h>

#include "bpf/tracer.h"

struct tracer {
  struct events_bpf *skeleton;
  struct ring_buffer *ring;
  struct bpf_program *site;
  bool links_many_uprobes;
  struct tracer_self self;
  tracer_consumer *consume;
  void *context;
  struct tracer_costs costs;
  GThread *gauge_remover;
};

// uprobes.c: asks the kernel, before the programs are loaded, and prepares the uprobe's program to suit.
void uprobes_choose_link(struct tracer *tracer);

// gauge.c: times a wait as it is now, and then, once the tracepoints are on, all the costs.
double gauge_wait_ns(void);
void gauge_costs(struct tracer *tracer, double untraced_wait_ns);
