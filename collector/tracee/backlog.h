// What a process's descriptors add to its events: the connections that wait at its listening sockets, and
// whether its file requests go through io_uring.
#pragma once

#include "collector/tracee/tracee.h"

struct backlog *backlog_new(void);
void backlog_free(struct backlog *backlog);
// Gives each loop its depth. It looks only as often as is cheap.
void backlog_update(struct backlog *backlog, struct tracee *tracee, int64_t ns);
// For a span of this age: now and then raises *waiting to the connections that are ready or yet to be
// accepted.
void backlog_count_waiting(struct thread *thread, int64_t age_ns, int32_t *waiting);
