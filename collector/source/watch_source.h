// Feeds one process's loops from libuv's counters: always where there is no eBPF, and otherwise while the
// hooks on the waits are off. Each loop changes over at a look, so that no moment is told twice or not at
// all.
#pragma once

#include "collector/source/feed.h"

// Whether a process has counters to watch, and we may read them.
bool watch_source_suits(const struct loaded_libuv *uv);
// For a process that is only ever watched.
struct feed *watch_source_start(struct tracee *tracee, const struct tracee_setup *setup);

// For the eBPF source, which takes turns with this one.
struct watching;
struct watching *watching_new(struct tracee *tracee, const struct tracee_setup *setup, bool hooked);
void watching_free(struct watching *watching, int64_t ns);

// Whether the counters show all of its loops, and every stall in them.
bool watching_can_cover(const struct watching *watching);
// Takes the first looks, while the hooks are still on.
void watching_take_over(struct watching *watching);
// Once a pass: looks at the loops that are due, or with `hooked` hands them back. Returns when it next wants
// to.
int64_t watching_look(struct watching *watching, bool hooked, int64_t ns);
// Whether an event from the kernel is for the fold, and not one that watching tells or has told.
bool watching_lets_pass(struct watching *watching, pid_t tid, const struct event *event, int64_t ns);
// How many times its loops have turned while they were watched.
uint64_t watching_ticks(const struct watching *watching);
