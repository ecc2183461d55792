#include "trace/model.h"

#include <string.h>

const char *phase_name(enum phase phase) {
  static const char *const names[PHASE_STATES] = {"timers",  "pending", "idle", "prepare", "poll",   "check",
                                                  "closing", "unknown", "wait", "startup", "outside"};
  return names[(unsigned)phase < PHASE_STATES ? phase : PHASE_UNKNOWN];
}

const char *depth_name(enum depth depth) {
  static const char *const names[DEPTH_COUNT] = {"ready",        "watched",       "timers",  "handles",
                                                 "requests",     "pending",       "closing", "work_queued",
                                                 "work_running", "work_finished", "backlog"};
  return names[depth];
}

const char *vital_name(enum vital vital) {
  static const char *const names[VITAL_COUNT] = {"resident_bytes",
                                                 "memory_limit_bytes",
                                                 "heap_bytes",
                                                 "heap_limit_bytes",
                                                 "gc_ns",
                                                 "major_faults",
                                                 "throttled_ns",
                                                 "descriptors",
                                                 "descriptor_limit",
                                                 "connections",
                                                 "unsent_bytes",
                                                 "timers"};
  return names[vital];
}

bool vital_is_total(enum vital vital) {
  return vital == VITAL_GC_NS || vital == VITAL_MAJOR_FAULTS || vital == VITAL_THROTTLED_NS;
}

const char *cause_name(enum cause cause) {
  static const char *const names[CAUSE_COUNT] = {
      [CAUSE_CPU] = "cpu",
      [CAUSE_JSON] = "json",
      [CAUSE_REGEX] = "regex",
      [CAUSE_CRYPTO] = "crypto",
      [CAUSE_ZLIB] = "zlib",
      [CAUSE_GC] = "gc",
      [CAUSE_MODULE_LOAD] = "module-load",
      [CAUSE_MICROTASKS] = "microtasks",
      [CAUSE_MANY_CALLBACKS] = "many-callbacks",
      [CAUSE_SYNC_FS] = "sync-fs",
      [CAUSE_SYNC_NET] = "sync-net",
      [CAUSE_CHILD_PROCESS] = "child-process",
      [CAUSE_BLOCKED_WRITE] = "blocked-write",
      [CAUSE_WAIT] = "wait",
      [CAUSE_CPU_STARVED] = "cpu-starved",
      [CAUSE_STOPPED] = "stopped",
      [CAUSE_PAGING] = "paging",
      [CAUSE_HEAP_LIMIT] = "heap-limit",
      [CAUSE_UNKNOWN] = "unknown",
      [CAUSE_POOL_SATURATED] = "pool-saturated",
      [CAUSE_LOOP_SATURATED] = "loop-saturated",
      [CAUSE_LOOP_BUSY] = "loop-busy",
      [CAUSE_SPINNING] = "spinning",
      [CAUSE_DESCRIPTOR_LIMIT] = "descriptor-limit",
      [CAUSE_ACCEPT_BACKLOG] = "accept-backlog",
      [CAUSE_WRITE_BACKLOG] = "write-backlog",
  };
  return names[cause];
}

bool cause_is(const char *name, enum cause cause) {
  return name && strcmp(name, cause_name(cause)) == 0;
}

bool cause_comes_from_outside(const char *name) {
  return cause_is(name, CAUSE_CPU_STARVED) || cause_is(name, CAUSE_STOPPED) || cause_is(name, CAUSE_PAGING) ||
         cause_is(name, CAUSE_HEAP_LIMIT);
}

enum phase segment_phase(enum segment segment) {
  static const enum phase phases[SEGMENT_COUNT] = {
      [SEGMENT_STARTUP] = PHASE_STARTUP,
      [SEGMENT_OUTSIDE] = PHASE_OUTSIDE,
      [SEGMENT_TIMERS_FIRST] = PHASE_TIMERS,
      [SEGMENT_PENDING] = PHASE_PENDING,
      [SEGMENT_IDLE] = PHASE_IDLE,
      [SEGMENT_PREPARE] = PHASE_PREPARE,
      [SEGMENT_POLL_SETUP] = PHASE_POLL,
      [SEGMENT_WAIT] = PHASE_WAIT,
      [SEGMENT_UNPHASED] = PHASE_UNKNOWN,
      [SEGMENT_POLL] = PHASE_POLL,
      [SEGMENT_PENDING_AGAIN] = PHASE_PENDING,
      [SEGMENT_CHECK] = PHASE_CHECK,
      [SEGMENT_CLOSING] = PHASE_CLOSING,
      [SEGMENT_TIMERS_LAST] = PHASE_TIMERS,
  };
  return phases[segment];
}

int64_t tick_end_ns(const struct tick *tick) {
  int64_t end_ns = tick->start_ns;
  for (int segment = 0; segment < SEGMENT_COUNT; segment++) end_ns += tick->segment_ns[segment];
  return end_ns;
}
