// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the eBPF programs and their loader share.
#pragma once

#include "trace/event.h"

// Comes before each event in the ring buffer. The ids are those of the loader's PID namespace.
struct kernel_sender {
  u32 pid, tid;
};

// The value for each process that is traced; its children get one as they are forked.
struct kernel_process {
  u64 emulated_hits, stepped_hits;  // of uprobes
  u64 forks;
};

// Counted on each processor while the waits are hooked.
struct kernel_calls {
  u64 hooked;  // system calls that met a hook, in any process on the machine
  u64 waits;   // those of them that were a traced loop's wait
};

// From the loader to a thread, taken at its next wait.
struct kernel_hint {
  u64 loop;           // its uv_loop_t, or 0
  u64 stack_pointer;  // a wait below this, on another descriptor, is nested
  int epoll_fd;
  u32 mute;  // the thread is read some other way
};

enum kernel_site {
  // Calls of the phases' functions come first, numbered as their events.
  KERNEL_PENDING_CALLBACK = EVENT_CLOSING + 1,
  KERNEL_CLOSING_CALLBACK,
  KERNEL_RETURN,
  KERNEL_SUBMIT,
  KERNEL_STARTED,
  KERNEL_FINISHED,
  KERNEL_CALLED_BACK,
  KERNEL_GAUGE,  // in the loader itself, to time a uprobe
};

// A uprobe's cookie.
union kernel_cookie {
  u64 word;
  struct {
    u8 site;
    u8 stepped;
    u8 item_register;  // by its number in an instruction
    short item_offset;
  };
};
