#include "collector/sample/perf.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/proc/procfs.h"

enum { BUFFER_SIZE = 256 * 1024, STACK_COPY_SIZE = 32 * 1024 };

struct record {
  struct perf_event_header header;
  uint64_t time, cpu_ns, abi, registers[REGISTER_COUNT], size;
  uint8_t stack[STACK_COPY_SIZE];
  uint64_t stack_used;
};

struct perf_sampler {
  int fd;
  struct perf_event_mmap_page *page;
  pid_t tid;
  int64_t period_ns;
  uint64_t cpu_ns;  // at the last sample
  bool off;
};

static size_t page_size(void) {
  return (size_t)getpagesize();
}

static int open_event(pid_t tid, bool user_only, int64_t period_ns) {
  struct perf_event_attr attributes = {
      .type = PERF_TYPE_SOFTWARE,
      .size = sizeof attributes,
      .config = PERF_COUNT_SW_TASK_CLOCK,
      .sample_period = (uint64_t)period_ns,
      .disabled = !period_ns,
      .exclude_kernel = user_only,
      .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
      .sample_regs_user = PERF_REGISTER_MASK,
      .sample_stack_user = STACK_COPY_SIZE,
      .wakeup_events = 1,
      .use_clockid = 1,
      .clockid = CLOCK_MONOTONIC};
  return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

// An event of no thread on no CPU is invalid, but the kernel checks the permission first.
enum perf_access perf_access(void) {
  static int access = -1;
  for (int each = PERF_FULL; access < 0; each--)
    if (each == PERF_REFUSED || (open_event(-1, each == PERF_USER_ONLY, 0) < 0 && errno == EINVAL))
      access = each;
  return (enum perf_access)access;
}

void perf_warm_up(void) {
  static int fd = -1;
  if (fd < 0 && perf_access() != PERF_REFUSED) fd = open_event(0, true, 0);
}

struct perf_sampler *perf_sampler_open(pid_t tid, int64_t period_ns) {
  int fd = perf_access() == PERF_REFUSED ? -1 : open_event(tid, perf_access() == PERF_USER_ONLY, period_ns);
  if (fd < 0) return NULL;
  void *page = mmap(NULL, page_size() + BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (page == MAP_FAILED) {
    close(fd);
    return NULL;
  }
  return g_memdup2(&(struct perf_sampler){.fd = fd, page, tid, period_ns}, sizeof(struct perf_sampler));
}

void perf_sampler_close(struct perf_sampler *sampler) {
  if (!sampler) return;
  munmap(sampler->page, page_size() + BUFFER_SIZE);
  close(sampler->fd);
  g_free(sampler);
}

void perf_sampler_set_period(struct perf_sampler *sampler, int64_t period_ns) {
  if (period_ns != sampler->period_ns) ioctl(sampler->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
  sampler->period_ns = period_ns;
}

static void copy_out(const struct perf_sampler *sampler, uint64_t position, void *to, size_t size) {
  const uint8_t *buffer = (const uint8_t *)sampler->page + page_size();
  size_t offset = position % BUFFER_SIZE, first = MIN(size, BUFFER_SIZE - offset);
  memcpy(to, buffer + offset, first);
  memcpy((uint8_t *)to + first, buffer, size - first);
}

void perf_sampler_switch(struct perf_sampler *sampler, bool on) {
  if (on == sampler->off) ioctl(sampler->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  sampler->off = !on;
}

int perf_sampler_fd(const struct perf_sampler *sampler) {
  return sampler->fd;
}

void perf_sampler_drain(struct perf_sampler *sampler, const struct clock *clock, observer *observe,
                        void *context) {
  uint64_t head = __atomic_load_n(&sampler->page->data_head, __ATOMIC_ACQUIRE),
           tail = sampler->page->data_tail;
  for (struct record record; tail < head; tail += record.header.size) {
    copy_out(sampler, tail, &record.header, sizeof record.header);
    if (record.header.type != PERF_RECORD_SAMPLE || record.header.size != sizeof record) continue;
    copy_out(sampler, tail, &record, sizeof record);
    if (record.abi != PERF_SAMPLE_REGS_ABI_64) continue;
    uint64_t registers[REGISTER_COUNT];
    arch_registers_from_perf(record.registers, registers);
    struct observation observation =
        observation_of_running(sampler->tid, clock_from_host(clock, record.time), registers, record.stack,
                               MIN(record.stack_used, STACK_COPY_SIZE));
    // Time in the kernel that could not be sampled belongs to no sample.
    if (perf_access() == PERF_FULL) observation.weight_ns = (int64_t)(record.cpu_ns - sampler->cpu_ns);
    sampler->cpu_ns = record.cpu_ns;
    observe(context, &observation);
  }
  __atomic_store_n(&sampler->page->data_tail, tail, __ATOMIC_RELEASE);
}

// From level 3, which Debian and Ubuntu add, CAP_PERFMON is not enough.
const char *perf_remedy(void) {
  char level[16], status[4096];
  procfs_read(level, sizeof level, "sys/kernel/perf_event_paranoid");
  procfs_read(status, sizeof status, "self/status");
  uint64_t held = g_ascii_strtoull(procfs_field(status, "CapEff"), NULL, 16);
  return atoi(level) > 2 && !(held >> CAP_SYS_ADMIN & 1)
             ? "sysctl kernel.perf_event_paranoid=2 would allow it"
             : "a seccomp filter or a security module must allow perf_event_open";
}
