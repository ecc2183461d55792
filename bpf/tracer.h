// Loads the eBPF programs, which are embedded in this binary, and reads their events. All that it puts in the
// kernel hangs on descriptors, so it goes when this process does, however that ends.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "bpf/maps.h"

struct tracer;

// Returns false to stop for now.
typedef bool tracer_consumer(void *context, struct kernel_sender sender, const struct event *event);

// Where this program's own code is, so that a uprobe can be timed in it: its file, and what to take from an
// address for the offset there.
struct tracer_self {
  int file;
  u64 base;
};

// Returns with the waits hooked. On failure NULL, and in *problem a static line that says what is missing.
// `exact` asks for hooks that see the end of a wait that began before them, whatever they cost.
struct tracer *tracer_open(struct tracer_self self, bool exact, tracer_consumer *consume, void *context,
                           const char **problem);
void tracer_close(struct tracer *tracer);

// These may take milliseconds, and may be called on any thread, one at a time.
bool tracer_hook_waits(struct tracer *tracer);
void tracer_unhook_waits(struct tracer *tracer);
// True if the hooks are on epoll's calls alone. They then miss the end of a wait that began before them.
bool tracer_hooks_only_waits(const struct tracer *tracer);
struct kernel_calls tracer_calls(const struct tracer *tracer);

// Its threads, and the processes that it forks from now on.
bool tracer_follow(struct tracer *tracer, pid_t pid);
void tracer_hint(struct tracer *tracer, pid_t tid, const struct kernel_hint *hint);
// Returns how many events were dropped. They all came after those that it has handed over.
u64 tracer_drain(struct tracer *tracer);
struct kernel_process tracer_counts(const struct tracer *tracer, pid_t pid);

struct uprobe_place {
  u64 file_offset;
  union kernel_cookie cookie;
};

struct uprobes;
// Both take milliseconds, and may be called on any thread. NULL with errno set if the kernel refuses.
struct uprobes *uprobes_attach(const struct tracer *tracer, pid_t pid, int file,
                               const struct uprobe_place *places, size_t count);
void uprobes_detach(struct uprobes *uprobes);

// What each of these takes from the thread that meets it, timed in this process.
struct tracer_costs {
  double call_ns;                  // a hooked system call
  double wait_ns;                  // more, if that is a traced wait
  double emulated_ns, stepped_ns;  // a uprobe; 0 if they are refused
};
struct tracer_costs tracer_costs(const struct tracer *tracer);
