// What a trace holds, as plain structures shared by its writer and its readers. Times are nanoseconds from
// the start of the recording. Strings are borrowed, untrusted, and NULL when unknown.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

// A figure that was not measured, or an end that has not come. Stored as NULL, shown as null or blank.
#define UNMEASURED (-1)

enum phase {
  PHASE_TIMERS,
  PHASE_PENDING,
  PHASE_IDLE,
  PHASE_PREPARE,
  PHASE_POLL,
  PHASE_CHECK,
  PHASE_CLOSING,
  PHASE_COUNT,
  // Not phases of libuv, but what a loop's thread may be doing instead.
  PHASE_UNKNOWN = PHASE_COUNT,  // busy, with no phase measured
  PHASE_WAIT,
  PHASE_STARTUP,
  PHASE_OUTSIDE,
  PHASE_STATES,
};

// The parts of a tick, in the order in which they happen. libuv runs timers first until 1.44, then last.
enum segment {
  SEGMENT_STARTUP,
  SEGMENT_OUTSIDE,
  SEGMENT_TIMERS_FIRST,
  SEGMENT_PENDING,
  SEGMENT_IDLE,
  SEGMENT_PREPARE,
  SEGMENT_POLL_SETUP,
  SEGMENT_WAIT,      // in an epoll wait that may block: the only idle time
  SEGMENT_UNPHASED,  // busy, while only the epoll calls were traced
  SEGMENT_POLL,
  SEGMENT_PENDING_AGAIN,
  SEGMENT_CHECK,
  SEGMENT_CLOSING,
  SEGMENT_TIMERS_LAST,
  SEGMENT_COUNT,
};

enum depth {
  DEPTH_READY,
  DEPTH_WATCHED,
  DEPTH_TIMERS,
  DEPTH_HANDLES,
  DEPTH_REQUESTS,
  DEPTH_PENDING,
  DEPTH_CLOSING,
  DEPTH_WORK_QUEUED,
  DEPTH_WORK_RUNNING,
  DEPTH_WORK_FINISHED,
  DEPTH_BACKLOG,  // connections waiting to be accepted
  DEPTH_COUNT,
};

// A loop's ticks follow one another without overlap. Time that no tick covers was not observed.
struct tick {
  int64_t start_ns;
  int64_t segment_ns[SEGMENT_COUNT];  // back to back from start_ns
  // The delay that ended where SEGMENT_POLL_SETUP ends: the busy span before this tick's wait, plus the time
  // by which the wait before it overran its timeout. An event that arrived during it waited for the rest.
  int64_t lag_ns;
  int32_t depth[DEPTH_COUNT];  // or UNMEASURED
  // Iterations of uv_run: 1, or 0 for a part that holds no new one (startup, the tail before an exit, a
  // further round of one poll phase).
  int32_t iterations;
};

enum source {
  SOURCE_PROBE,
  SOURCE_EBPF,
  SOURCE_PROC,   // one look, for a dump
  SOURCE_WATCH,  // libuv's counters, read from outside
};

// One program image: an exec ends it and begins another with the same pid.
struct process {
  int64_t id;
  int32_t pid;
  const char *command;  // with secrets masked
  const char *runtime;  // "node 22.24.0", "libuv 1.44.2", "epoll"
  const char *libuv;    // its version
  enum source source;
  const char *note;  // what could not be traced and why, for the reader
  int64_t start_ns, end_ns;
  int32_t exit_code, exit_signal;  // or UNMEASURED
  int32_t pool_threads;            // or UNMEASURED
  const char *name;                // as people know it: "shop-api", "server.js worker 2"
};

struct loop {
  int64_t id;
  int64_t process;
  int32_t tid;
  const char *name;      // "main", the thread's name, or the one that the program gave
  bool ticks_estimated;  // counted from epoll waits, in a libuv that keeps no count
  const char *handles;   // what keeps it alive, such as "2 tcp, 1 timer"
  int64_t start_ns, end_ns;
};

// One threadpool request. A step that has not happened, or was not seen, is UNMEASURED.
struct work {
  int64_t id;
  int64_t process;
  int64_t loop;        // 0 when unknown
  const char *kind;    // "fs.open", "dns.lookup", "crypto.pbkdf2"
  const char *detail;  // its path or host name
  int32_t worker;      // counted from 1; 0 until it starts
  int64_t queued_ns, started_ns, finished_ns, called_back_ns;
  bool cancelled;
  bool closed;  // nothing more will be learnt of it: called back, or lost from sight
};

// A pool's depths from time_ns until its next change.
struct pool_depth {
  int64_t time_ns;
  int32_t queued, running, finished;  // all UNMEASURED while the pool is not traced
};

enum frame_kind {
  FRAME_UNREADABLE,
  FRAME_NATIVE,
  FRAME_JS,
  FRAME_PYTHON,
};

enum { DEEPEST_STACK = 1024 };  // a trace drops the frames beyond

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order in which they are read and written
struct frame {
  enum frame_kind kind;
  bool application;  // the program's own code: not the runtime, a dependency or a system library
  const char *function;
  const char *file;      // the source file, or else the binary
  int32_t line, column;  // counted from 1; 0 when unknown
  // Where the function begins, which tells apart those with one name or none; 0 when unknown.
  int32_t function_line, function_column;
  // The dependency that it belongs to, such as "sequelize". A frame with none that is not the application's
  // is the runtime's or the system's.
  const char *package;
  bool awaiting;  // not on the stack, but waiting for its result; such frames follow all the others
  bool minified;  // its line says little without its column, and no source map was used
};

// The HTTP request that some code was serving. It holds no query, header or body.
struct request {
  const char *method;
  const char *route;  // the framework's pattern, or else the path with ":id" for what varies
};

enum thread_state { THREAD_RUNNING, THREAD_ASLEEP, THREAD_RUNNABLE, THREAD_STOPPED };

// The samples of an episode that had one stack and state.
struct sample_group {
  int64_t stack;
  enum thread_state state;
  int64_t count;
};

// docs/diagnosis.md says what each means. A trace stores their names.
enum cause {
  CAUSE_CPU,
  CAUSE_JSON,
  CAUSE_REGEX,
  CAUSE_CRYPTO,
  CAUSE_ZLIB,
  CAUSE_GC,
  CAUSE_MODULE_LOAD,
  CAUSE_MICROTASKS,
  CAUSE_MANY_CALLBACKS,
  CAUSE_SYNC_FS,
  CAUSE_SYNC_NET,
  CAUSE_CHILD_PROCESS,
  CAUSE_BLOCKED_WRITE,
  CAUSE_WAIT,
  CAUSE_CPU_STARVED,
  CAUSE_STOPPED,
  CAUSE_PAGING,
  CAUSE_HEAP_LIMIT,
  CAUSE_UNKNOWN,
  CAUSE_POOL_SATURATED,  // from here on, never that of a stall
  CAUSE_LOOP_SATURATED,
  CAUSE_LOOP_BUSY,
  CAUSE_SPINNING,
  CAUSE_DESCRIPTOR_LIMIT,
  CAUSE_ACCEPT_BACKLOG,
  CAUSE_WRITE_BACKLOG,
  CAUSE_COUNT,
};
const char *cause_name(enum cause cause);
bool cause_is(const char *name, enum cause cause);
bool cause_comes_from_outside(const char *name);  // it befalls whatever code happens to be running

enum episode_kind {
  EPISODE_STALL,
  EPISODE_FAULT,    // a finding with no stall, such as a saturated pool
  EPISODE_STARTUP,  // long and sampled, but no finding; so are the next two
  EPISODE_OUTSIDE,
  EPISODE_PARKED,   // a Worker that waits for its next job in Atomics.wait
  EPISODE_INSTANT,  // in a dump, what a loop that is in no stall is doing: only its phase and stack are set
};

// A share of an episode's time that has one cause, one culprit and one package at work.
struct part {
  const char *cause;    // as cause_name gives it
  const char *detail;   // the operation, such as "JSON.parse"
  const char *package;  // the dependency whose code ran; NULL for the application's or the runtime's
  int64_t culprit;      // a frame's id, or 0
  int64_t time_ns;      // estimated from samples
};

// A stretch of time that was diagnosed. Findings are the stalls and faults, grouped by cause and culprit.
struct episode {
  int64_t id;
  enum episode_kind kind;
  int64_t process;
  int64_t loop;  // 0 for a pool
  int64_t start_ns, duration_ns;
  bool ongoing;
  bool began_earlier;  // under way when we came, so the duration is a lower bound
  enum phase phase;
  bool phase_inferred;  // from its stack: its time is in SEGMENT_UNPHASED
  const char *cause;    // as cause_name gives it
  const char *detail;
  const char *advice;
  int64_t running_ns, asleep_ns, runnable_ns;  // estimated from samples, or UNMEASURED
  int64_t culprit;                             // a frame's id, or 0
  int64_t stack;                               // its most typical stack's id, or 0
  int64_t samples;
  int64_t request;      // the id of the one that it served for longest, or 0
  const char *package;  // the dependency that the culprit called or awaited for most of the time
  const char *trigger;  // with no request, what the callback was for: "a timer", "data from 10.0.0.7:5432"
  const char *task;     // the name of the task that ran, where the runtime has them
  int32_t waiting;      // connections that were ready or waiting to be accepted as it ended, or UNMEASURED
};

// One sample of a busy loop. A loop's samples, with their weights, are its profile.
struct profile_sample {
  int64_t time_ns;
  int64_t weight_ns;  // the busy time that it stands for
  int64_t stack;      // its id, or 0
  int64_t request;    // its id, or 0
  enum phase phase;
  enum cause cause;
};

// What a process holds. Those marked as totals count from when it was first seen, and only grow.
enum vital {
  VITAL_RESIDENT_BYTES,
  VITAL_MEMORY_LIMIT_BYTES,  // of its cgroup
  VITAL_HEAP_BYTES,          // the interpreter's heap, of its main loop
  VITAL_HEAP_LIMIT_BYTES,
  VITAL_GC_NS,         // a total, on its loops' threads; estimated from samples
  VITAL_MAJOR_FAULTS,  // a total
  VITAL_THROTTLED_NS,  // a total, for its cgroup
  VITAL_DESCRIPTORS,
  VITAL_DESCRIPTOR_LIMIT,
  VITAL_CONNECTIONS,
  VITAL_UNSENT_BYTES,  // that the program has queued for its connections
  VITAL_TIMERS,        // the interpreter's, not libuv's
  VITAL_COUNT,
};

struct vitals {
  int64_t time_ns;
  int64_t value[VITAL_COUNT];  // or UNMEASURED
};

enum handle_kind { HANDLE_LISTENER, HANDLE_CONNECTION, HANDLE_CHILD, HANDLE_TIMER };

// Like things that a loop holds: one listener, the connections with one peer, timers with one callback.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order in which they are read and written
struct handle {
  enum handle_kind kind;
  // A listener's address; "to 10.0.0.7:5432" or "from 10.0.0.9 at :8080"; a child's command; NULL for timers.
  const char *name;
  int64_t callback;  // a timer's, as a frame's id, or 0
  int32_t count;
  // Each of these is UNMEASURED where it does not apply.
  int32_t waiting;       // a listener's connections that are yet to be accepted
  int64_t unsent_bytes;  // of all the connections
  int64_t silent_ns;     // since any of the connections last received
  int64_t period_ns;     // a timer's delay
  bool repeats;
};

enum stretch_kind {
  STRETCH_LOST,     // `count` events were dropped
  STRETCH_SAMPLED,  // over budget: phases and work were probed only in windows
  STRETCH_WATCHED,  // no events: ticks, lag and stalls were estimated from libuv's counters, with no phases
};

struct stretch {
  int64_t id;
  enum stretch_kind kind;
  int64_t process;  // 0 for all
  int64_t start_ns, end_ns;
  int64_t count;
};

// A span or counter value that the program marked itself.
struct annotation {
  int64_t process;
  int32_t tid;
  const char *name;
  bool counter;
  int64_t time_ns;
  int64_t value;  // a span's duration, or the counter's value
};

// The recording as a whole.
struct recording {
  int64_t started_realtime_ns;   // since 1970
  int64_t started_monotonic_ns;  // CLOCK_MONOTONIC at time 0
  int64_t duration_ns;
  int64_t threshold_ns;
  int64_t lost_events;
  int64_t target_cost_ns;     // CPU time that tracing took from the targets, or UNMEASURED
  int64_t collector_cost_ns;  // the collector's own CPU time
  const char *target;         // what was asked for: a command, or "pid 4121"
  const char *ending;         // "exited with status 0", "killed by SIGKILL", "left running"
  bool complete;
};

// The names that the trace, the reports and the screens all use.
const char *phase_name(enum phase phase);
const char *depth_name(enum depth depth);
const char *vital_name(enum vital vital);
const char *handle_kind_name(enum handle_kind kind);
bool vital_is_total(enum vital vital);
enum phase segment_phase(enum segment segment);
int64_t tick_end_ns(const struct tick *tick);
