// Attaching: finds the processes that were asked for and their descendants, and gives each the
// best source that it may have: its ring if it has the probe, or else eBPF, or else watching.
#pragma once

#include "collector/record/roster.h"

struct follow;

// Checks the pids and the pattern, and loads what they need, but writes nothing.
struct follow *follow_open(struct roster *roster, GError **error);
void follow_close(struct follow *follow);
// Takes up the processes that are there now, or have come since. It looks only a few times a second.
void follow_update(struct follow *follow, int64_t ns);
// A process that the kernel follows has begun to wait on a loop.
void follow_first_wait(struct follow *follow, pid_t pid);
// Whether any process that was asked for is still there, or may yet come.
bool follow_is_waiting(struct follow *follow);
