// Writes the fixed trace that the screen tests look at: twelve seconds of a server and its 63 workers, with
// one of everything that the viewer can show. Usage: screen-trace FILE
#include <stdio.h>
#include <string.h>

#include "trace/writer.h"

#define MS NS_PER_MS
#define US NS_PER_US
#define DURATION_NS (12000 * MS)
enum { LOOPS = 64, SICK_LOOP = 41, WORKERS = 4, FLOOD = 20 };

#define OWN(function, file, line) \
  { FRAME_JS, true, function, file, line, 3 }
#define RUNTIME(function, file) \
  { FRAME_JS, false, function, file, 72, 1 }
#define NATIVE(function) \
  { FRAME_NATIVE, false, function, "/usr/bin/node", 0, 0 }
#define CALLERS                                                                                       \
  RUNTIME("emit", "node:events"), RUNTIME("parserOnIncoming", "node:_http_server"), NATIVE("uv_run"), \
      NATIVE("main")

static const struct frame hashing[] = {NATIVE("sha512_block"),
                                       NATIVE("PKCS5_PBKDF2_HMAC"),
                                       RUNTIME("pbkdf2Sync", "node:internal/crypto/pbkdf2"),
                                       OWN("hashPassword", "auth.js", 4),
                                       OWN("login", "routes.js", 17),
                                       CALLERS};
static const struct frame parsing[] = {NATIVE("JsonParser"), OWN("loadUser", "users.js", 9),
                                       OWN("login", "routes.js", 15), CALLERS};
static const struct frame querying[] = {
    {FRAME_JS, false, "parseRow", "/srv/node_modules/pg/lib/result.js", 60, 1, .package = "pg"},
    CALLERS,
    {FRAME_JS, true, "listOrders", "db.js", 5, 3, .awaiting = true}};
static const struct request login = {"POST", "/login"}, orders = {"GET", "/shops/:shop/orders"};
static const struct frame matching[] = {OWN("検証\033]0;owned\a\033[2J", "\xff\xe2\x80\xaesj.入力", 1),
                                        CALLERS};

static const struct stall {
  int64_t loop, start_ns, duration_ns;
  const char *cause, *detail, *advice;
  const struct frame *frames;
  size_t depth, culprit;
} stalls[] = {
    {1, 1500 * MS, 60 * MS, "json", "JSON.parse", "Parse less at a time.", parsing, G_N_ELEMENTS(parsing), 1},
    {SICK_LOOP, 2500 * MS, 700 * MS, "regex", "/(a+)+\033[31m/", "Rewrite the pattern.", matching,
     G_N_ELEMENTS(matching), 0},
    {1, 4000 * MS, 842 * MS, "crypto", "pbkdf2Sync", "Use crypto.pbkdf2, which runs in the threadpool.",
     hashing, G_N_ELEMENTS(hashing), 3},
    {1, 9000 * MS, 90 * MS, "json", "JSON.parse", "Parse less at a time.", parsing, G_N_ELEMENTS(parsing), 1},
};

static struct stretch sampled = {0, STRETCH_SAMPLED, 1, 9600 * MS, 10800 * MS, 0};
static struct stretch watched = {0, STRETCH_WATCHED, SICK_LOOP, 2000 * MS, 5000 * MS, 0};
static struct stretch lost = {0, STRETCH_LOST, 1, 11000 * MS, 11600 * MS, 300};

static void write_stall(struct trace_writer *writer, const struct stall *stall) {
  struct episode episode = {
      .kind = EPISODE_STALL,
      .process = stall->loop,
      .loop = stall->loop,
      .start_ns = stall->start_ns,
      .duration_ns = stall->duration_ns,
      .phase = PHASE_POLL,
      .cause = stall->cause,
      .detail = stall->detail,
      .advice = stall->advice,
      .running_ns = stall->duration_ns,
      .culprit = trace_write_frame(writer, &stall->frames[stall->culprit]),
      .stack = trace_write_stack(writer, stall->frames, stall->depth),
      .samples = 40,
      .request = stall->frames == matching ? 0 : trace_write_request(writer, &login),
      .trigger = stall->frames == matching ? "a timer" : NULL,
      .waiting = stall->frames == hashing ? 31 : 0,
  };
  struct sample_group groups[] = {
      {episode.stack, THREAD_RUNNING, 30},
      {trace_write_stack(writer, parsing, G_N_ELEMENTS(parsing)), THREAD_RUNNING, 10}};
  trace_write_episode(writer, &episode, groups, G_N_ELEMENTS(groups));
  struct part parts[] = {
      {stall->cause, stall->detail, NULL, episode.culprit, stall->duration_ns / 4 * 3},
      {"json", "JSON.parse", NULL, trace_write_frame(writer, &parsing[1]), stall->duration_ns / 4}};
  trace_write_parts(writer, episode.id, parts, stall->frames == hashing ? 2 : 1);
}

// One sample for each 10 ms of the first loop's stalls, and one for each 40 ms of the rest.
static void write_profile(struct trace_writer *writer) {
  for (int64_t time_ns = 0; time_ns < DURATION_NS; time_ns += 10 * MS) {
    const struct stall *stall = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(stalls); i++)
      if (stalls[i].loop == 1 && time_ns >= stalls[i].start_ns &&
          time_ns < stalls[i].start_ns + stalls[i].duration_ns)
        stall = &stalls[i];
    if (!stall && time_ns % (40 * MS)) continue;
    bool timer = !stall && time_ns % (200 * MS) == 0;
    struct profile_sample sample = {time_ns, 10 * MS, .phase = timer ? PHASE_TIMERS : PHASE_POLL};
    sample.stack = stall   ? trace_write_stack(writer, stall->frames, stall->depth)
                   : timer ? trace_write_stack(writer,
                                               (const struct frame[]){OWN("expireKeys", "cache.js", 12),
                                                                      NATIVE("uv_run"), NATIVE("main")},
                                               3)
                           : trace_write_stack(writer, querying, G_N_ELEMENTS(querying));
    if (!timer) sample.request = trace_write_request(writer, stall ? &login : &orders);
    trace_write_profile_sample(writer, 1, &sample);
  }
}

static void write_holdings(struct trace_writer *writer) {
  for (int64_t second = 0; second < 12; second++) {
    struct vitals vitals;
    memset(&vitals, UNMEASURED, sizeof vitals);
    vitals.time_ns = second * NS_PER_S;
    vitals.value[VITAL_RESIDENT_BYTES] = (80 + second * 12) * 1000000;
    vitals.value[VITAL_HEAP_BYTES] = (20 + second * 11) * 1000000;
    vitals.value[VITAL_HEAP_LIMIT_BYTES] = 150000000;
    vitals.value[VITAL_GC_NS] = second * second * 10 * MS;
    vitals.value[VITAL_MAJOR_FAULTS] = 0;
    trace_write_vitals(writer, 1, &vitals);
  }
  int64_t callback = trace_write_frame(writer, &(struct frame)OWN("expireKeys", "cache.js", 12));
  const struct handle handles[] = {
      {HANDLE_TIMER, NULL, callback, 1, UNMEASURED, UNMEASURED, UNMEASURED, 200 * MS, true},
      {HANDLE_LISTENER, ":8080", 0, 1, 12, UNMEASURED, UNMEASURED, UNMEASURED},
      {HANDLE_CONNECTION, "to 10.0.0.7:5432", 0, 4, UNMEASURED, 65536, 9 * NS_PER_S, UNMEASURED},
      {HANDLE_CHILD, "convert\033[2J", 0, 1, UNMEASURED, UNMEASURED, UNMEASURED, UNMEASURED}};
  trace_write_handles(writer, 1, 11 * NS_PER_S, handles, G_N_ELEMENTS(handles));
}

static struct tick tick_at(int64_t loop, int64_t start_ns, int64_t period_ns) {
  int32_t load = (int32_t)(1 + (start_ns / (200 * MS) * 7 + loop) % 5);
  struct tick tick = {
      .start_ns = start_ns, .iterations = 1, .depth = {load, 12, 1, 14, 0, 0, 0, 0, 0, 0, UNMEASURED}};
  tick.segment_ns[SEGMENT_PREPARE] = 2 * US;
  tick.segment_ns[SEGMENT_POLL] = load * period_ns / 12;
  tick.segment_ns[SEGMENT_CHECK] = 80 * US;
  tick.segment_ns[SEGMENT_TIMERS_LAST] = start_ns % (1000 * MS) == 0 ? 300 * US : 0;
  if (loop == 1 && start_ns >= sampled.start_ns && start_ns < sampled.end_ns) {
    memset(tick.segment_ns, 0, sizeof tick.segment_ns);
    tick.segment_ns[SEGMENT_UNPHASED] = load * period_ns / 12;
  }
  tick.segment_ns[SEGMENT_WAIT] = start_ns + period_ns - tick_end_ns(&tick);
  for (size_t i = 0; i < G_N_ELEMENTS(stalls); i++)
    if (stalls[i].loop == loop && stalls[i].start_ns == start_ns) {
      memset(tick.segment_ns, 0, sizeof tick.segment_ns);
      tick.segment_ns[SEGMENT_POLL] = stalls[i].duration_ns;
    }
  return tick;
}

static void write_loop(struct trace_writer *writer, int id) {
  struct process process = {.pid = 4120 + id,
                            .command = id == 1           ? "node server.js"
                                       : id == SICK_LOOP ? "node 作業.js"
                                                         : "node worker.js",
                            .runtime = "node 22.24.0",
                            .end_ns = UNMEASURED,
                            .exit_code = UNMEASURED,
                            .exit_signal = UNMEASURED,
                            .pool_threads = WORKERS,
                            .name = id == 1 ? "shop-api" : NULL};
  trace_write_process(writer, &process);
  struct loop loop = {.process = process.id, .tid = process.pid, .name = "main", .end_ns = UNMEASURED};
  trace_write_loop(writer, &loop);
  for (int64_t time_ns = 0, lag_ns = 0; time_ns < DURATION_NS;) {
    if (id == 1 && time_ns == lost.start_ns) time_ns = lost.end_ns;
    struct tick tick = tick_at(id, time_ns, id == 1 ? 2 * MS : 20 * MS);
    tick.lag_ns = lag_ns;
    trace_write_tick(writer, loop.id, &tick);
    lag_ns = tick_end_ns(&tick) - time_ns - tick.segment_ns[SEGMENT_WAIT];
    time_ns = tick_end_ns(&tick);
  }
  loop.end_ns = DURATION_NS;
  trace_write_loop(writer, &loop);
}

static void write_pool(struct trace_writer *writer) {
  const int64_t flood_ns = 6000 * MS, run_ns = 500 * MS;
  struct work read = {0,        1,        1,        "fs.read", "/srv/users.json", 1,
                      800 * MS, 800 * MS, 830 * MS, 831 * MS,  .closed = true};
  trace_write_pool_depth(writer, 1, &(struct pool_depth){0});
  trace_write_pool_depth(writer, 1, &(struct pool_depth){read.started_ns, 0, 1, 0});
  trace_write_pool_depth(writer, 1, &(struct pool_depth){read.finished_ns, 0, 0, 0});
  trace_write_work(writer, &read);
  for (int i = 0; i < FLOOD; i++) {
    int64_t start_ns = flood_ns + i / WORKERS * run_ns;
    struct work work = {0,
                        1,
                        1,
                        "crypto.pbkdf2",
                        NULL,
                        i % WORKERS + 1,
                        flood_ns,
                        start_ns,
                        start_ns + run_ns,
                        start_ns + run_ns + MS,
                        .closed = true};
    trace_write_work(writer, &work);
    if (i % WORKERS == 0)
      trace_write_pool_depth(writer, 1, &(struct pool_depth){start_ns, FLOOD - WORKERS - i, WORKERS, 0});
  }
  trace_write_pool_depth(writer, 1, &(struct pool_depth){flood_ns + FLOOD / WORKERS * run_ns, 0, 0, 0});
  struct episode fault = {.kind = EPISODE_FAULT,
                          .process = 1,
                          .start_ns = flood_ns,
                          .duration_ns = 800 * MS,
                          .phase = PHASE_UNKNOWN,
                          .cause = "pool-saturated",
                          .detail = "crypto.pbkdf2 waited",
                          .advice = "Raise UV_THREADPOOL_SIZE.",
                          .running_ns = UNMEASURED,
                          .asleep_ns = UNMEASURED,
                          .runnable_ns = UNMEASURED,
                          .waiting = UNMEASURED};
  trace_write_episode(writer, &fault, NULL, 0);
}

static void write_marks_and_output(struct trace_writer *writer) {
  for (int i = 0; i < 48; i++) {
    int64_t time_ns = i * 250 * MS;
    g_autofree char *line =
        g_strdup_printf("\033[32mGET\033[0m /%s/%d\t200\r", i == 16 ? "login" : "users", i);
    trace_write_output(writer, time_ns, line, strlen(line));
    trace_write_annotation(writer, &(struct annotation){1, 4121, "sessions", true, time_ns, i % 16});
    if (i % 12 == 2)
      trace_write_annotation(writer, &(struct annotation){1, 4121, "render", false, time_ns, 700 * MS});
  }
}

int main(int argc, char **argv) {
  if (argc != 2) return ERROR_USAGE;
  struct recording recording = {
      .started_realtime_ns = 1798902240 * NS_PER_S, .threshold_ns = 50 * MS, .target = "node server.js"};
  g_autoptr(GError) error = NULL;
  struct trace_writer *writer =
      trace_writer_open(&(struct trace_writer_options){.path = argv[1]}, &recording, &error);
  if (writer) {
    for (int id = 1; id <= LOOPS; id++) write_loop(writer, id);
    for (size_t i = 0; i < G_N_ELEMENTS(stalls); i++) write_stall(writer, &stalls[i]);
    write_profile(writer);
    write_holdings(writer);
    write_pool(writer);
    write_marks_and_output(writer);
    trace_write_stretch(writer, &sampled);
    trace_write_stretch(writer, &watched);
    trace_write_stretch(writer, &lost);
    recording.duration_ns = DURATION_NS;
    recording.lost_events = lost.count;
    recording.target_cost_ns = 48 * MS;
    recording.ending = "exited with status 0";
    recording.complete = true;
    if (trace_writer_close(writer, &recording, &error)) return 0;
  }
  fprintf(stderr, "%s\n", error->message);
  return ERROR_FAILED;
}
