// The half of the sampler that uses perf, which copies a running thread's registers and stack in an
// interrupt.
#include <asm/perf_regs.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/sample/sampler.h"

enum { PAGE = 4096, BUFFER_SIZE = 128 * PAGE, STACK_COPY_SIZE = 32 * 1024 };

// perf lists the general registers in its own order, leaving out these.
#define REGISTER_MASK \
  (((1ULL << PERF_REG_X86_64_MAX) - 1) & ~((1ULL << PERF_REG_X86_R8) - (1ULL << PERF_REG_X86_FLAGS)))
static const uint8_t dwarf_numbers[REGISTER_COUNT] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                      8, 9, 10, 11, 12, 13, 14, 15};

struct record {
  struct perf_event_header header;
  uint64_t time, abi, registers[REGISTER_COUNT], size;
  uint8_t stack[STACK_COPY_SIZE];
  uint64_t stack_used;
};

struct perf_sampler {
  int fd;
  struct perf_event_mmap_page *page;
  int64_t period_ns;
};

static int open_event(pid_t tid, bool user_only, int64_t period_ns) {
  struct perf_event_attr attributes = {
      .type = PERF_TYPE_SOFTWARE,
      .size = sizeof attributes,
      .config = PERF_COUNT_SW_TASK_CLOCK,
      .sample_period = (uint64_t)period_ns,
      .disabled = !period_ns,
      .exclude_kernel = user_only,
      .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
      .sample_regs_user = REGISTER_MASK,
      .sample_stack_user = STACK_COPY_SIZE,
      .use_clockid = 1,
      .clockid = CLOCK_MONOTONIC};
  return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

// An event of no thread on no CPU is invalid, but the kernel checks the permission first.
enum perf_access sampler_perf_access(void) {
  static int access = -1;
  for (int each = PERF_FULL; access < 0; each--)
    if (each == PERF_REFUSED || (open_event(-1, each == PERF_USER_ONLY, 0) < 0 && errno == EINVAL))
      access = each;
  return (enum perf_access)access;
}

void sampler_warm_up(void) {
  static int fd = -1;
  if (fd < 0 && sampler_perf_access() != PERF_REFUSED) fd = open_event(0, true, 0);
}

struct perf_sampler *perf_sampler_open(pid_t tid, int64_t period_ns) {
  int fd = sampler_perf_access() == PERF_REFUSED
               ? -1
               : open_event(tid, sampler_perf_access() == PERF_USER_ONLY, period_ns);
  if (fd < 0) return NULL;
  void *page = mmap(NULL, PAGE + BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (page == MAP_FAILED) {
    close(fd);
    return NULL;
  }
  return g_memdup2(&(struct perf_sampler){fd, page, period_ns}, sizeof(struct perf_sampler));
}

void perf_sampler_close(struct perf_sampler *sampler) {
  if (!sampler) return;
  munmap(sampler->page, PAGE + BUFFER_SIZE);
  close(sampler->fd);
  g_free(sampler);
}

void perf_sampler_set_period(struct perf_sampler *sampler, int64_t period_ns) {
  if (period_ns != sampler->period_ns) ioctl(sampler->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
  sampler->period_ns = period_ns;
}

static void copy_out(const struct perf_sampler *sampler, uint64_t position, void *to, size_t size) {
  const uint8_t *buffer = (const uint8_t *)sampler->page + PAGE;
  size_t offset = position % BUFFER_SIZE, first = MIN(size, BUFFER_SIZE - offset);
  memcpy(to, buffer + offset, first);
  memcpy((uint8_t *)to + first, buffer, size - first);
}

void observation_take_arguments(struct observation *observation) {
  static const uint8_t argument_registers[SYSCALL_ARGUMENTS] = {5, 4, 1, 10, 8, 9};
  for (size_t index = 0; index < SYSCALL_ARGUMENTS; index++)
    observation->arguments[index] = observation->snapshot.registers[argument_registers[index]];
}

size_t perf_sampler_drain(struct perf_sampler *sampler, const struct clock *clock, observer *observe,
                          void *context) {
  uint64_t head = __atomic_load_n(&sampler->page->data_head, __ATOMIC_ACQUIRE),
           tail = sampler->page->data_tail;
  size_t count = 0;
  for (struct record record; tail < head; tail += record.header.size) {
    copy_out(sampler, tail, &record.header, sizeof record.header);
    if (record.header.type != PERF_RECORD_SAMPLE || record.header.size != sizeof record) continue;
    copy_out(sampler, tail, &record, sizeof record);
    if (record.abi != PERF_SAMPLE_REGS_ABI_64) continue;
    struct observation observation = {.time_ns = clock_from_host(clock, record.time),
                                      .state = THREAD_RUNNING,
                                      .syscall = SYSCALL_NONE,
                                      .snapshot = {.known = (1 << REGISTER_COUNT) - 1,
                                                   .stack = record.stack,
                                                   .stack_size = MIN(record.stack_used, STACK_COPY_SIZE)}};
    for (size_t index = 0; index < REGISTER_COUNT; index++)
      observation.snapshot.registers[dwarf_numbers[index]] = record.registers[index];
    observation_take_arguments(&observation);
    observe(context, &observation);
    count++;
  }
  __atomic_store_n(&sampler->page->data_tail, tail, __ATOMIC_RELEASE);
  return count;
}
