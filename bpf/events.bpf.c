// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Emits a process's events from the kernel: its epoll waits through fentry or tracepoints, its phases and
// work through uprobes. The tracepoints are BTF ones, which need no tracefs.
#include "bpf/kernel.h"
#include "bpf/maps.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline u64 peek_text(char *to, u64 address, u32 size) {
  long length = bpf_probe_read_user_str(to, size, (const void *)address);
  return length > 0 ? (u64)length : 0;
}

#define EVENT_PEEK(to, address, size) (bpf_probe_read_user(to, size, (const void *)(address)) == 0)
#define EVENT_PEEK_TEXT(to, address, size) peek_text(to, address, size)
#include "trace/event_libuv.h"

// Bounded by what the verifier will follow.
enum { LONGEST_COUNTED_LIST = 256 };

struct thread {
  struct kernel_sender sender;
  u64 loop;
  u64 wait_frame, run_frame;  // the stack pointers of its outermost wait and uv_run; 0 if unknown
  int epoll_fd;
  bool hinted, left, muted;
  bool unconfirmed;  // its loop is the loader's guess, which a later one replaces
};

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 8 << 20);
} events SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, u32);
  __type(value, struct kernel_process);
} processes SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 65536);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, u32);
  __type(value, struct kernel_hint);
} hints SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct thread);
} threads SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, u32);
  __type(value, struct kernel_calls);
} calls SEC(".maps");

// The loader's PID namespace.
u64 pid_namespace;
u32 pid_level;
u64 lost;

static __always_inline struct upid read_id(struct pid *pid, u32 level) {
  const struct upid *found = (const void *)pid + bpf_core_field_offset(struct pid, numbers) +
                             level * bpf_core_type_size(struct upid);
  return (struct upid){BPF_CORE_READ(found, nr), BPF_CORE_READ(found, ns)};
}

// 0 if the loader cannot see it.
static __always_inline u32 visible_id(struct task_struct *task) {
  // Every wait of every untraced thread on the machine comes here, and the usual case needs no helper.
  if (!pid_level) return (u32)task->pid;
  // Read as a number: older verifiers allow no arithmetic on a typed pointer.
  struct pid *pid = BPF_CORE_READ(task, thread_pid);
  if (BPF_CORE_READ(pid, level) < pid_level) return 0;
  struct upid id = read_id(pid, pid_level);
  return (u64)id.ns == pid_namespace ? (u32)id.nr : 0;
}

// Run once by the loader, as itself.
SEC("raw_tp")
int loopscope_locate(void *context) {
  struct pid *pid = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), thread_pid);
  pid_level = BPF_CORE_READ(pid, level);
  pid_namespace = (u64)read_id(pid, pid_level).ns;
  return 0;
}

// NULL unless its process is traced.
static __always_inline struct thread *current_thread(void) {
  struct task_struct *task = bpf_get_current_task_btf();
  struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
  if (thread) return thread->muted ? NULL : thread;
  u32 pid = visible_id(task->group_leader);
  if (!bpf_map_lookup_elem(&processes, &pid)) return NULL;
  thread = bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (thread) thread->sender = (struct kernel_sender){pid, visible_id(task)};
  return thread;
}

// Once one event is dropped all are, until the loader has read up to the gap and has said so.
static __always_inline void *reserve(struct kernel_sender sender, u64 size) {
  struct kernel_sender *record = lost ? NULL : bpf_ringbuf_reserve(&events, sizeof sender + size, 0);
  if (!record) {
    __sync_fetch_and_add(&lost, 1);
    return NULL;
  }
  *record = sender;
  return record + 1;
}

// The loader polls: a wake-up would cost more than the event.
static __always_inline void submit(void *event) {
  bpf_ringbuf_submit((struct kernel_sender *)event - 1, BPF_RB_NO_WAKEUP);
}

static __always_inline void mark(struct kernel_sender sender, enum event_kind kind, u32 value, u16 flags) {
  struct event *event = reserve(sender, sizeof *event);
  if (!event) return;
  *event = event_head(kind, bpf_ktime_get_ns(), sizeof *event, value);
  event->flags = flags;
  submit(event);
}

static __always_inline void adopt(struct thread *thread, u64 loop, int epoll_fd, u64 frame) {
  struct event_adopt *event = reserve(thread->sender, sizeof *event);
  if (!event) return;
  *event = (struct event_adopt){event_head(EVENT_ADOPT, bpf_ktime_get_ns(), sizeof *event, (u32)epoll_fd), 0,
                                frame};
  if (loop) event_fill_adopt(event, loop);
  thread->loop = loop;
  thread->epoll_fd = (int)event->head.value;
  thread->wait_frame = frame;
  thread->hinted = loop != 0;
  submit(event);
}

static __always_inline void take_hint(struct thread *thread) {
  struct kernel_hint *hint = bpf_map_lookup_elem(&hints, &thread->sender.tid);
  if (!hint) return;
  thread->muted = hint->mute != 0;
  if (!thread->wait_frame || thread->unconfirmed) {
    thread->unconfirmed = true;
    thread->epoll_fd = hint->epoll_fd;
    thread->wait_frame = hint->stack_pointer;
  }
  if (hint->epoll_fd == thread->epoll_fd) {
    thread->loop = hint->loop;
    thread->hinted = true;
  }
  bpf_map_delete_elem(&hints, &thread->sender.tid);
}

// The thread, if this is its own loop's wait: the outermost is the one that waits highest on the stack.
static __always_inline struct thread *follow_wait(const struct pt_regs *registers) {
  struct thread *thread = current_thread();
  if (!thread) return NULL;
  int epoll_fd = (int)FIRST_SYSCALL_ARGUMENT(registers);
  if (!thread->hinted || epoll_fd != thread->epoll_fd) take_hint(thread);
  u64 frame = STACK_POINTER(registers);
  if (!thread->wait_frame || epoll_fd != thread->epoll_fd) {
    if (frame < thread->wait_frame) return NULL;
    adopt(thread, 0, epoll_fd, frame);
  } else {
    thread->wait_frame = frame;
  }
  thread->unconfirmed = false;
  return thread;
}

static __always_inline bool is_wait(long number) {
#define OR_IS(call, its_number) || number == (its_number)
  return false EACH_WAIT_CALL(OR_IS);
}

static __always_inline int on_call(const struct pt_regs *registers, long number) {
  struct kernel_calls *count = bpf_map_lookup_elem(&calls, &(u32){0});
  if (!count) return 0;
  count->hooked++;
  struct thread *thread = is_wait(number) ? follow_wait(registers) : NULL;
  if (!thread) return 0;
  count->waits++;
  struct event_wait *wait = reserve(thread->sender, sizeof *wait);
  if (!wait) return 0;
  long timespec[2];
  u64 timeout = FOURTH_SYSCALL_ARGUMENT(registers);
  if (number == SYSCALL_EPOLL_PWAIT2)
    timeout =
        (u64)(EVENT_PEEK(timespec, timeout, sizeof timespec) ? event_timeout_ms(timespec[0], timespec[1])
                                                             : -1);
  wait->head = event_head(EVENT_WAIT, bpf_ktime_get_ns(), sizeof *wait, (u32)timeout);
  wait->frame = (u32)thread->wait_frame;
  if (thread->loop) event_fill_depths(wait, thread->loop);
  submit(wait);
  return 0;
}

static __always_inline int on_return(const struct pt_regs *registers, long number, long ready) {
  struct thread *thread = is_wait(number) ? follow_wait(registers) : NULL;
  if (thread) mark(thread->sender, EVENT_WAKE, ready > 0 ? (u32)ready : 0, 0);
  return 0;
}

// Hooks on epoll's own calls, which no other call pays for.
#define HOOK_CALL(call, number)                                               \
  SEC("fentry/" SYSCALL_FUNCTION(#call))                                      \
  int loopscope_in_##call(u64 *arguments) {                                   \
    return on_call((const void *)arguments[0], number);                       \
  }                                                                           \
  SEC("fexit/" SYSCALL_FUNCTION(#call))                                       \
  int loopscope_out_##call(u64 *arguments) {                                  \
    return on_return((const void *)arguments[0], number, (long)arguments[1]); \
  }
EACH_WAIT_CALL(HOOK_CALL)

// Hooks on every system call, for a kernel that allows no others.
SEC("tp_btf/sys_enter")
int loopscope_wait(u64 *arguments) {
  return on_call((const void *)arguments[0], (long)arguments[1]);
}

SEC("tp_btf/sys_exit")
int loopscope_wake(u64 *arguments) {
  const struct pt_regs *registers = (const void *)arguments[0];
  return on_return(registers, (long)SYSCALL_NUMBER(registers), (long)arguments[1]);
}

SEC("tp_btf/sched_process_fork")
int loopscope_fork(u64 *arguments) {
  struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
  if (parent->tgid == child->tgid) return 0;
  u32 parent_pid = visible_id(parent->group_leader), child_pid = visible_id(child);
  struct kernel_process *process = bpf_map_lookup_elem(&processes, &parent_pid);
  if (!process) return 0;
  // A child that shares its parent's memory, as posix_spawn's does, copies nothing.
  if (child->mm != parent->mm) __sync_fetch_and_add(&process->forks, 1);
  bpf_map_update_elem(&processes, &child_pid, &(struct kernel_process){0}, BPF_ANY);
  return 0;
}

SEC("tp_btf/sched_process_exec")
int loopscope_exec(u64 *arguments) {
  struct task_struct *task = bpf_get_current_task_btf();
  u32 pid = visible_id(task);
  if (!bpf_map_lookup_elem(&processes, &pid)) return 0;
  bpf_task_storage_delete(&threads, task);
  bpf_map_delete_elem(&hints, &pid);
  mark((struct kernel_sender){pid, pid}, EVENT_EXEC, 0, 0);
  return 0;
}

// Forgetting a process here is what keeps a reused pid from being traced.
SEC("tp_btf/sched_process_exit")
int loopscope_exit(u64 *arguments) {
  struct task_struct *task = bpf_get_current_task_btf();
  struct kernel_sender sender = {visible_id(task->group_leader), visible_id(task)};
  if (!bpf_map_lookup_elem(&processes, &sender.pid)) return 0;
  bool last = task->signal->live.counter == 0;
  mark(sender, EVENT_EXIT, (u32)task->signal->group_exit_code, last ? EVENT_LAST_THREAD : 0);
  bpf_map_delete_elem(&hints, &sender.tid);
  if (last) bpf_map_delete_elem(&processes, &sender.pid);
  return 0;
}

static __always_inline void on_phase(struct thread *thread, u8 kind, u64 loop, u64 frame) {
  if (loop != thread->loop) {
    // Another loop is nested if it runs below the known one. While no uv_run has been seen, only a wait can
    // tell.
    bool outermost = thread->run_frame ? frame >= thread->run_frame : thread->left || !thread->wait_frame;
    if (!outermost && (thread->loop || (int)PEEK_WORD(loop + UV_LOOP_BACKEND_FD) != thread->epoll_fd)) return;
    adopt(thread, loop, -1, frame);
  }
  thread->run_frame = frame;
  thread->left = false;
  u32 count = 0;
  if (kind == EVENT_PENDING)
    count = event_count_list(loop + UV_LOOP_PENDING, 0, loop + UV_LOOP_PENDING, LONGEST_COUNTED_LIST);
  if (kind == EVENT_CLOSING)
    count =
        event_count_list(SHIFTED(loop) + UV_LOOP_CLOSING, UV_HANDLE_NEXT_CLOSING, 0, LONGEST_COUNTED_LIST);
  mark(thread->sender, kind, count, 0);
}

static __always_inline void on_work(struct thread *thread, enum event_kind kind, u64 item, u32 value) {
  struct event_work *event = reserve(thread->sender, sizeof *event);
  if (!event) return;
  *event = (struct event_work){event_head(kind, bpf_ktime_get_ns(), sizeof *event, value), item};
  submit(event);
}

static __always_inline void on_submit(struct thread *thread, u64 item) {
  struct event_queued *event = reserve(thread->sender, sizeof *event);
  if (!event) return;
  event_fill_queued(event, bpf_ktime_get_ns(), item);
  submit(event);
}

SEC("uprobe")
int loopscope_site(struct pt_regs *registers) {
  union kernel_cookie cookie = {bpf_get_attach_cookie(registers)};
  struct thread *thread = current_thread();
  struct kernel_process *process = thread ? bpf_map_lookup_elem(&processes, &thread->sender.pid) : NULL;
  if (!process) return 0;
  __sync_fetch_and_add(cookie.stepped ? &process->stepped_hits : &process->emulated_hits, 1);
  if (!thread->hinted && !thread->wait_frame) take_hint(thread);
  u64 first = FIRST_ARGUMENT(registers), frame = STACK_POINTER(registers);
  bool outermost = thread->run_frame && frame >= thread->run_frame;
  switch (cookie.site) {
  case KERNEL_PENDING_CALLBACK:
  case KERNEL_CLOSING_CALLBACK:
    if (outermost || thread->left)
      mark(thread->sender, cookie.site == KERNEL_PENDING_CALLBACK ? EVENT_PENDING : EVENT_CLOSING, 1, 0);
    break;
  case KERNEL_RETURN:
    if (!outermost) break;
    thread->run_frame = 0;
    thread->left = true;
    mark(thread->sender, EVENT_LEAVE, (u32)RESULT(registers), 0);
    break;
  case KERNEL_SUBMIT:
    on_submit(thread, numbered_register(registers, cookie.item_register) + (u64)cookie.item_offset);
    break;
  case KERNEL_STARTED:
    on_work(thread, EVENT_STARTED, first, 0);
    break;
  case KERNEL_FINISHED:
    on_work(thread, EVENT_FINISHED, 0, 0);
    break;
  case KERNEL_CALLED_BACK:
    on_work(thread, EVENT_CALLED_BACK, first, (u32)SECOND_ARGUMENT(registers) != 0);
    break;
  case KERNEL_GAUGE:
    mark(thread->sender, EVENT_POLL, 0, 0);
    break;
  default:
    on_phase(thread, cookie.site, first, frame);
  }
  return 0;
}
