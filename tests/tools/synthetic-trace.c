// Writes a made-up but lifelike trace through the real writer. The same options give the same trace.
//
// Loop 1 is a busy server with half of the ticks and most stalls, and its pool is flooded at 60% of the way.
// Loop 2 is its Worker. Later loops are processes of their own: loop 3 is attached, is sampled from 30% to
// 45%, loses events from 70% to 72%, and has wide and hostile names.
//
// With --everything there are also names, requests, parts, awaiting frames, a profile, vitals and handles,
// and loop 3 is only watched from 80% to 90%.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trace/writer.h"
#include "viewer/metrics/server.h"
#include "viewer/text.h"

#define COMMIT_EVERY_NS (100 * NS_PER_MS)
#define JS(own, function, file, line) \
  { FRAME_JS, own, function, file, line, 10 }
#define NATIVE(function) \
  { FRAME_NATIVE, false, function, "/usr/bin/node", 0, 0 }
enum { WORKERS = 4 };

static const struct incident {
  const char *cause, *detail, *advice;
  enum segment segment;
  int64_t ns;
  struct frame inner, culprit, caller;
  struct request request;
} incidents[] = {
    {"crypto",
     "pbkdf2Sync",
     "Use crypto.pbkdf2, which runs in the threadpool.",
     SEGMENT_POLL,
     420 * NS_PER_MS,
     JS(false, "pbkdf2Sync", "node:internal/crypto/pbkdf2", 72),
     JS(true, "hashPassword", "/srv/auth.js", 42),
     JS(true, "login", "/srv/routes.js", 17),
     {"POST", "/login"}},
    {"json",
     "JSON.parse",
     "Parse smaller documents, or move the parsing to a Worker.",
     SEGMENT_POLL,
     90 * NS_PER_MS,
     NATIVE("v8::internal::JsonParser<unsigned char>::ParseJsonValue"),
     JS(true, "readCart", "/srv/cart.js", 8),
     JS(true, "checkout", "/srv/routes.js", 55),
     {"POST", "/carts/:id"}},
    {"sync-fs", "read /var/lib/app/prices.csv", "Use fs.promises.readFile.", SEGMENT_TIMERS_LAST,
     130 * NS_PER_MS, JS(false, "readFileSync", "node:fs", 448),
     JS(true, "reloadPrices", "/srv/prices.js", 23), JS(true, NULL, "/srv/prices.js", 40)},
    {"cpu",
     "\x1b[2J\x1b]0;owned\a \"quoted\", <script>alert(1)</script>\xff",
     "Split it up, or move it to a Worker.",
     SEGMENT_CHECK,
     70 * NS_PER_MS,
     NATIVE("Builtins_ArrayTimSort"),
     JS(true, "計算する🔥<img src=x onerror='alert(1)'>\n=1+1;\\", "/srv/données/\u202eみせ\u202c.js", 3),
     JS(true, "größe", "/srv/données/main.js", 12),
     {"GET", "/<b>\x1b[31mみせ"}},
};

static int64_t ticks = 100000, stalls = 12, work_count = 3000, loop_count = 3;
static gboolean live, force, unfinished, everything;
static struct recording recording = {
    .started_realtime_ns = 1798859045678000000, .threshold_ns = 50 * NS_PER_MS, .target = "node server.js"};
static int64_t length_ns = 60 * NS_PER_S;
static struct trace_writer *writer;

static uint64_t next_random(void) {
  static uint64_t state = 88172645463325252;
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return state;
}

// Mostly near `ns`, and now and then several times that.
static int64_t about(int64_t ns) {
  uint64_t bits = next_random();
  int64_t spread = (int64_t)(192 + (bits & 63) + (bits >> 6 & 63));
  return ns * (bits >> 12 & 63 ? spread : spread * 4) >> 8;
}

static bool between(int64_t ns, int from_percent, int to_percent) {
  return ns >= length_ns / 100 * from_percent && ns < length_ns / 100 * to_percent;
}

struct actor {
  struct process process;
  struct loop loop;
  int64_t ticks_left, stalls_left, next_stall_ns, stall_every_ns, busy_ns;
  struct tick tick;  // the one under way
  struct episode stall;
  struct sample_group groups[2];
  struct part parts[2];
  int64_t unsampled_ns;
};

#define AT(function, file, line, function_line) FRAME_JS, true, function, file, line, 10, function_line, 1
#define IN(package, function, line) \
  FRAME_JS, false, function, "/srv/node_modules/" package "/index.js", line, 5, line, 1, package
#define RUNTIME                                                                                  \
  JS(false, "emit", "node:events", 524), NATIVE("node::InternalMakeCallback"), NATIVE("uv_run"), \
      NATIVE("main")

// What the loop does outside its stalls, each as often as it is listed.
static const struct activity {
  struct request request;
  enum cause cause;
  struct frame frames[10];
} formatting = {{"GET", "/prices"},
                CAUSE_CPU,
                {NATIVE("icu::NumberFormat::makeInstance"),
                 NATIVE("Builtins_NumberFormatConstructor"),
                 {AT("formatPrices", "/srv/prices.js", 9, 7)},
                 {AT("listPrices", "/srv/routes.js", 31, 29)},
                 {IN("express", "handle", 95)},
                 RUNTIME}},
  querying = {{"GET", "/shops/:shop/count"},
              CAUSE_CPU,
              {{IN("pg", "parseDate", 12)},
               {IN("pg", "parseRow", 60)},
               RUNTIME,
               {IN("sequelize", "findAll", 1140), true},
               {AT("listOrders", "/srv/db.js", 5, 4), NULL, true}}},
  collecting = {{0}, CAUSE_GC, {NATIVE("v8::internal::Heap::Scavenge"), RUNTIME}},
  *const activities[] = {&formatting, &querying, &formatting, &querying, &formatting, &collecting};

static void write_sample(struct actor *actor, int64_t time_ns, enum phase phase) {
  static size_t count;
  const struct activity *activity = activities[count++ % G_N_ELEMENTS(activities)];
  struct profile_sample sample = {time_ns, 10 * NS_PER_MS, .phase = phase, .cause = activity->cause};
  if (actor->stall.cause) {
    sample.stack = actor->stall.stack, sample.request = actor->stall.request, sample.cause = CAUSE_CPU;
  } else {
    size_t depth = 0;
    while (depth < G_N_ELEMENTS(activity->frames) && activity->frames[depth].file) depth++;
    sample.stack = trace_write_stack(writer, activity->frames, depth);
    if (activity->request.route) sample.request = trace_write_request(writer, &activity->request);
  }
  trace_write_profile_sample(writer, actor->loop.id, &sample);
}

static void sample_tick(struct actor *actor) {
  int64_t time_ns = actor->tick.start_ns;
  for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
    time_ns += actor->tick.segment_ns[segment];
    if (segment_phase(segment) > PHASE_UNKNOWN) continue;
    for (actor->unsampled_ns += actor->tick.segment_ns[segment]; actor->unsampled_ns >= 10 * NS_PER_MS;)
      write_sample(actor, time_ns - (actor->unsampled_ns -= 10 * NS_PER_MS), segment_phase(segment));
  }
}

static void explain_stall(struct actor *actor, const struct incident *incident) {
  struct episode *stall = &actor->stall;
  if (incident->request.route) stall->request = trace_write_request(writer, &incident->request);
  stall->trigger = incident->request.route ? NULL : "a timer";
  stall->waiting = incident->request.route ? 31 : 0;
  actor->parts[0] = (struct part){incident->cause, incident->detail, NULL, stall->culprit};
  actor->parts[1] = (struct part){"gc", NULL, NULL, stall->culprit};
}

static void begin_stall(struct actor *actor) {
  static int64_t count;
  const struct incident *incident = &incidents[actor->loop.id == 3 ? 3 : count++ % 3];
  struct tick *tick = &actor->tick;
  int64_t ns = MAX(MIN(about(incident->ns), actor->stall_every_ns / 2), recording.threshold_ns),
          start_ns = tick->start_ns;
  for (int segment = 0; segment <= SEGMENT_WAIT; segment++) start_ns += tick->segment_ns[segment];
  tick->segment_ns[incident->segment] += ns;
  struct frame frames[] = {incident->inner,
                           incident->culprit,
                           incident->caller,
                           JS(false, "handle", "/srv/node_modules/express/lib/router/layer.js", 95),
                           JS(false, "emit", "node:events", 524),
                           NATIVE("node::InternalMakeCallback"),
                           NATIVE("uv_run"),
                           NATIVE("main")};
  actor->groups[0] =
      (struct sample_group){trace_write_stack(writer, frames, 8), THREAD_RUNNING, ns / (10 * NS_PER_MS)};
  actor->groups[1] = (struct sample_group){trace_write_stack(writer, frames + 1, 7), THREAD_RUNNING, 1};
  actor->stall = (struct episode){.kind = EPISODE_STALL,
                                  .process = actor->loop.process,
                                  .loop = actor->loop.id,
                                  .start_ns = start_ns,
                                  .phase = segment_phase(incident->segment),
                                  .cause = incident->cause,
                                  .detail = incident->detail,
                                  .advice = incident->advice,
                                  .culprit = trace_write_frame(writer, &incident->culprit),
                                  .stack = actor->groups[0].stack,
                                  .samples = actor->groups[0].count + 1,
                                  .waiting = UNMEASURED};
  if (everything) explain_stall(actor, incident);
  actor->stalls_left--;
  actor->next_stall_ns += actor->stall_every_ns;
}

static void write_stall(struct actor *actor, int64_t until_ns, bool ongoing) {
  struct episode *stall = &actor->stall;
  stall->running_ns = stall->duration_ns = until_ns - stall->start_ns;
  stall->ongoing = ongoing;
  if (stall->duration_ns >= recording.threshold_ns) trace_write_episode(writer, stall, actor->groups, 2);
  actor->parts[1].time_ns = stall->duration_ns / 8;
  actor->parts[0].time_ns = stall->duration_ns - actor->parts[1].time_ns;
  if (everything && stall->id) trace_write_parts(writer, stall->id, actor->parts, 2);
  if (!ongoing) *stall = (struct episode){0};
}

static void blur_phases(struct tick *tick) {
  for (int segment = SEGMENT_TIMERS_FIRST; segment < SEGMENT_COUNT; segment++) {
    if (segment == SEGMENT_WAIT || segment == SEGMENT_UNPHASED) continue;
    tick->segment_ns[SEGMENT_UNPHASED] += tick->segment_ns[segment];
    tick->segment_ns[segment] = 0;
  }
  for (int depth = DEPTH_READY + 1; depth < DEPTH_COUNT; depth++) tick->depth[depth] = UNMEASURED;
}

// The pace is set afresh each time, so that the ticks that are left fill the time that is left.
static void begin_tick(struct actor *actor, int64_t start_ns) {
  bool attached = actor->loop.id == 3;
  if (attached && between(start_ns, 70, 72)) start_ns = length_ns / 100 * 72, actor->busy_ns = 0;
  int64_t pace_ns = MAX(length_ns - start_ns, 0) / MAX(actor->ticks_left, 1);
  int64_t wave = start_ns / (length_ns / 200 + 1) % 50,
          poll_ns = MIN(pace_ns, 4 * NS_PER_MS) * (4 + labs(wave - 25)) / 64;
  uint64_t bits = next_random();
  int32_t ready = 1 + !(bits & 3) + (bits >> 2 & 63 ? 0 : 9), handles = 12 + (int32_t)wave;
  struct tick *tick = &actor->tick;
  *tick =
      (struct tick){.start_ns = start_ns,
                    .iterations = 1,
                    .segment_ns = {[SEGMENT_PENDING] = about(30),
                                   [SEGMENT_IDLE] = about(30),
                                   [SEGMENT_PREPARE] = about(90),
                                   [SEGMENT_POLL_SETUP] = about(120),
                                   [SEGMENT_WAIT] = about(MAX(pace_ns - poll_ns - 800, 0) * 9 / 10),
                                   [SEGMENT_POLL] = about(poll_ns),
                                   [SEGMENT_CHECK] = about(bits >> 8 & 7 ? 250 : poll_ns),
                                   [SEGMENT_CLOSING] = about(25),
                                   [SEGMENT_TIMERS_LAST] = about(bits >> 12 & 31 ? 60 : poll_ns * 2)},
                    .depth = {ready, handles + 2, 1, handles, !(bits >> 20 & 15), 0, 0, 0, 0, 0, UNMEASURED}};
  if (start_ns == 0) tick->segment_ns[SEGMENT_STARTUP] = MIN(35 * NS_PER_MS, length_ns / 100);
  if (actor->stalls_left > 0 && start_ns >= actor->next_stall_ns)
    begin_stall(actor);
  else if (attached && between(start_ns, 30, 45) && start_ns / (10 * NS_PER_MS) % 10)
    blur_phases(tick);
  if (everything && attached && between(start_ns, 80, 90)) blur_phases(tick);
  tick->lag_ns = actor->busy_ns;
  actor->busy_ns = 0;
  for (int segment = SEGMENT_TIMERS_FIRST; segment < SEGMENT_COUNT; segment++)
    if (segment != SEGMENT_WAIT)
      *(segment < SEGMENT_WAIT ? &tick->lag_ns : &actor->busy_ns) += tick->segment_ns[segment];
}

static void write_open_tick(struct actor *actor, int64_t now_ns) {
  struct tick part = actor->tick;
  int64_t left_ns = MAX(now_ns - part.start_ns, 0), lag_ns = 0;
  for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
    left_ns -= part.segment_ns[segment] = MIN(part.segment_ns[segment], left_ns);
    if (segment > SEGMENT_WAIT) lag_ns += part.segment_ns[segment];
  }
  trace_write_open_tick(writer, actor->loop.id,
                        actor->ticks_left > 0 && now_ns > part.start_ns ? &part : NULL, lag_ns);
  if (actor->stall.cause) write_stall(actor, now_ns, true);
}

static void run_loop(struct actor *actor, int64_t now_ns) {
  for (int64_t end_ns; actor->ticks_left > 0 && (end_ns = tick_end_ns(&actor->tick)) <= now_ns;) {
    trace_write_tick(writer, actor->loop.id, &actor->tick);
    if (everything) sample_tick(actor);
    if (actor->stall.cause) write_stall(actor, end_ns, false);
    if (--actor->ticks_left > 0) begin_tick(actor, end_ns);
  }
  write_open_tick(actor, now_ns);
}

static struct {
  int64_t process, made, free_ns[WORKERS];
  GQueue waiting;
  struct work running[WORKERS];
  int32_t busy;
} pool;

static void note_depth(int64_t time_ns) {
  trace_write_pool_depth(writer, pool.process,
                         &(struct pool_depth){time_ns, (int32_t)pool.waiting.length, pool.busy, 0});
}

static void start_work(int64_t time_ns) {
  for (int i = 0; i < WORKERS && pool.waiting.length > 0; i++) {
    if (pool.running[i].kind) continue;
    g_autofree struct work *work = g_queue_pop_head(&pool.waiting);
    int64_t usual_ns = MIN(length_ns / work_count, 3 * NS_PER_MS);
    work->worker = i + 1, work->started_ns = time_ns;
    pool.free_ns[i] = time_ns + about(work->kind[0] == 'c' ? MIN(length_ns / 100, usual_ns * 60) : usual_ns);
    pool.running[i] = *work;
    pool.busy++;
  }
  note_depth(time_ns);
}

static void queue_work(int64_t time_ns, const char *kind, const char *detail) {
  struct work work = {0, pool.process, 1, kind, detail, 0, time_ns, UNMEASURED, UNMEASURED, UNMEASURED};
  g_queue_push_tail(&pool.waiting, g_memdup2(&work, sizeof work));
}

static void flood_pool(int64_t time_ns) {
  for (int i = 0; i < 20; i++) queue_work(time_ns, "crypto.pbkdf2", NULL);
  trace_write_episode(writer,
                      &(struct episode){.kind = EPISODE_FAULT,
                                        .process = pool.process,
                                        .start_ns = time_ns,
                                        .duration_ns = MIN(length_ns / 20, 900 * NS_PER_MS),
                                        .phase = PHASE_UNKNOWN,
                                        .cause = "pool-saturated",
                                        .detail = "fs.open waited while crypto.pbkdf2 held all 4 workers",
                                        .advice = "Raise UV_THREADPOOL_SIZE.",
                                        .running_ns = UNMEASURED,
                                        .asleep_ns = UNMEASURED,
                                        .runnable_ns = UNMEASURED,
                                        .waiting = UNMEASURED},
                      NULL, 0);
}

static void run_pool(int64_t now_ns) {
  static const char *const kinds[][2] = {{"fs.open", "/srv/static/index.html"},
                                         {"fs.read"},
                                         {"fs.close"},
                                         {"dns.lookup", "db.example"},
                                         {"zlib"}};
  for (;;) {
    int64_t time_ns = pool.made < work_count ? length_ns / 10 * 9 / work_count * (pool.made + 1) : INT64_MAX;
    struct work *done = NULL;
    for (int i = 0; i < WORKERS; i++)
      if (pool.running[i].kind && pool.free_ns[i] < time_ns)
        time_ns = pool.free_ns[i], done = &pool.running[i];
    if (time_ns > now_ns) break;
    if (done) {
      done->finished_ns = time_ns, done->called_back_ns = time_ns + about(20 * NS_PER_US),
      done->closed = true;
      trace_write_work(writer, done);
      done->kind = NULL;
      pool.busy--;
    } else if (pool.made++ == work_count * 2 / 3) {
      flood_pool(time_ns);
    } else {
      queue_work(time_ns, kinds[pool.made % 5][0], kinds[pool.made % 5][1]);
    }
    start_work(time_ns);
  }
  for (int i = 0; i < WORKERS; i++)
    if (pool.running[i].kind) trace_write_work(writer, &pool.running[i]);
}

static void begin_actor(struct actor *actors, int index) {
  struct actor *actor = &actors[index];
  bool worker = index == 1, hostile = index == 2;
  actor->process = (struct process){0,
                                    4121 + index * 10,
                                    hostile ? "node données/\x1b[31mé.js --token=***" : "node server.js",
                                    "node 22.24.0",
                                    "1.51.0",
                                    hostile ? SOURCE_EBPF : SOURCE_PROBE,
                                    NULL,
                                    0,
                                    UNMEASURED,
                                    UNMEASURED,
                                    UNMEASURED,
                                    WORKERS};
  if (everything) actor->process.name = hostile ? "みせ\x1b[31m worker 2" : "shop-api";
  if (!worker) trace_write_process(writer, &actor->process);
  actor->loop = (struct loop){0,
                              actors[worker ? 0 : index].process.id,
                              actor->process.pid,
                              worker    ? "WorkerThread"
                              : hostile ? "主要\t\"loop\""
                                        : "main",
                              false,
                              "2 tcp, 1 timer",
                              0,
                              UNMEASURED};
  trace_write_loop(writer, &actor->loop);
  int64_t each = loop_count > 1 ? ticks / 2 / (loop_count - 1) : 0,
          hostile_stalls = loop_count > 2 ? stalls / 6 : 0;
  actor->ticks_left = index ? each : ticks - each * (loop_count - 1);
  actor->stalls_left = hostile ? hostile_stalls : index ? 0 : stalls - hostile_stalls;
  actor->next_stall_ns = actor->stall_every_ns = length_ns / 10 * 8 / (actor->stalls_left + 1);
  begin_tick(actor, 0);
}

static void write_holdings(const struct actor *actor, int64_t now_ns) {
  int64_t second = now_ns / NS_PER_S, heap_bytes = 30000000 + second % 3600 * 1000000 + second % 7 * 4000000;
  trace_write_vitals(writer, actor->process.id,
                     &(struct vitals){now_ns,
                                      {[VITAL_RESIDENT_BYTES] = heap_bytes + 52000000,
                                       [VITAL_MEMORY_LIMIT_BYTES] = UNMEASURED,
                                       [VITAL_HEAP_BYTES] = heap_bytes,
                                       [VITAL_HEAP_LIMIT_BYTES] = 4345000000,
                                       [VITAL_GC_NS] = (second * 12 + second % 7) * NS_PER_MS,
                                       [VITAL_THROTTLED_NS] = UNMEASURED,
                                       [VITAL_DESCRIPTORS] = 40 + second % 25,
                                       [VITAL_DESCRIPTOR_LIMIT] = 1024,
                                       [VITAL_CONNECTIONS] = 21 + second % 25,
                                       [VITAL_UNSENT_BYTES] = 65536,
                                       [VITAL_TIMERS] = 1}});
  int64_t callback = trace_write_frame(writer, &(struct frame){AT("expireKeys", "/srv/cache.js", 12, 12)});
  const struct handle handles[] = {
      {HANDLE_LISTENER, ":8080", 0, 1, 0, UNMEASURED, UNMEASURED, UNMEASURED},
      {HANDLE_CONNECTION, "to 10.0.0.7:5432", 0, 4, UNMEASURED, 0, 12 * NS_PER_S, UNMEASURED},
      {HANDLE_CONNECTION, "from 10.0.0.9 at :8080", 0, 17, UNMEASURED, 65536, 3 * NS_PER_MS, UNMEASURED},
      {HANDLE_TIMER, NULL, callback, 1, UNMEASURED, UNMEASURED, UNMEASURED, NS_PER_S, true}};
  trace_write_handles(writer, actor->loop.id, now_ns, handles, G_N_ELEMENTS(handles));
}

static void write_extras(const struct actor *actors, int64_t step) {
  int64_t now_ns = recording.duration_ns;
  if (step % MAX(length_ns / COMMIT_EVERY_NS / 120, 1) == 0 && work_count > 0) {
    g_autofree char *line = g_strdup_printf(step % 35 ? "GET /cart/%" G_GINT64_FORMAT " 200"
                                                      : "\x1b[31m警告\x1b[0m slow request %" G_GINT64_FORMAT,
                                            step);
    trace_write_output(writer, now_ns, line, strlen(line));
    trace_write_annotation(writer, &(struct annotation){1, 4121, "connections", true, now_ns, step % 50});
    trace_write_annotation(writer,
                           &(struct annotation){1, 4121, "render", false, now_ns - NS_PER_MS, about(50000)});
  }
  for (int i = 0; everything && step % 10 == 1 && i < loop_count; i++)
    if (actors[i].process.id) write_holdings(&actors[i], now_ns);
  if (everything && loop_count > 2 && step == length_ns / 10 * 9 / COMMIT_EVERY_NS)
    trace_write_stretch(
        writer, &(struct stretch){0, STRETCH_WATCHED, actors[2].process.id, length_ns / 10 * 8, now_ns});
  if (loop_count < 3 || recording.lost_events || now_ns < length_ns / 100 * 72) return;
  int64_t process = actors[2].process.id, percent_ns = length_ns / 100;
  recording.lost_events = 1234;
  trace_write_stretch(writer,
                      &(struct stretch){0, STRETCH_SAMPLED, process, 30 * percent_ns, 45 * percent_ns, 0});
  trace_write_stretch(writer,
                      &(struct stretch){0, STRETCH_LOST, process, 70 * percent_ns, 72 * percent_ns, 1234});
}

static bool run(struct actor *actors, GError **error) {
  int64_t began_us = g_get_monotonic_time();
  bool ticking = true;
  for (int64_t step = 1; ticking || recording.duration_ns < length_ns; step++) {
    int64_t now_ns = recording.duration_ns = step * COMMIT_EVERY_NS;
    if (live) g_usleep(MAX(began_us + now_ns / NS_PER_US - g_get_monotonic_time(), 0));
    ticking = false;
    for (int i = 0; i < loop_count; i++) run_loop(&actors[i], now_ns), ticking |= actors[i].ticks_left > 0;
    run_pool(now_ns);
    write_extras(actors, step);
    recording.target_cost_ns = now_ns / 250, recording.collector_cost_ns = now_ns / 100;
    if (!trace_writer_commit(writer, &recording, error)) return false;
    if (unfinished && now_ns >= length_ns / 2 && (actors->stall.id || !actors->stalls_left)) _exit(0);
  }
  for (int i = 0; i < loop_count; i++) {
    actors[i].loop.end_ns = actors[i].process.end_ns = recording.duration_ns, actors[i].process.exit_code = 0;
    trace_write_loop(writer, &actors[i].loop);
    if (actors[i].process.id) trace_write_process(writer, &actors[i].process);
  }
  return true;
}

static bool generate(int argc, char **argv, GError **error) {
  static char *duration, *keep, *max_size, *listen;
  const GOptionEntry entries[] = {
      {"ticks", 0, 0, G_OPTION_ARG_INT64, &ticks, "In all (100000)"},
      {"stalls", 0, 0, G_OPTION_ARG_INT64, &stalls, "In all (12)"},
      {"work", 0, 0, G_OPTION_ARG_INT64, &work_count, "Threadpool requests, roughly (3000)"},
      {"loops", 0, 0, G_OPTION_ARG_INT64, &loop_count, "(3)"},
      {"duration", 0, 0, G_OPTION_ARG_STRING, &duration, "(60s)"},
      {"keep", 0, 0, G_OPTION_ARG_STRING, &keep},
      {"max-size", 0, 0, G_OPTION_ARG_STRING, &max_size},
      {"listen", 0, 0, G_OPTION_ARG_STRING, &listen, "Serve metrics, and print their address"},
      {"live", 0, 0, G_OPTION_ARG_NONE, &live, "Write it in real time"},
      {"unfinished", 0, 0, G_OPTION_ARG_NONE, &unfinished, "Die during a stall, about halfway"},
      {"everything", 0, 0, G_OPTION_ARG_NONE, &everything, "Add requests, a profile, vitals and handles"},
      {"force", 0, 0, G_OPTION_ARG_NONE, &force},
      {0}};
  g_autoptr(GOptionContext) context = g_option_context_new("FILE");
  g_option_context_add_main_entries(context, entries, NULL);
  if (!g_option_context_parse(context, &argc, &argv, error)) return false;
  if (argc != 2 || loop_count < 1) return fail_usage(error, "give one file, and at least one loop");
  struct metrics_server *server = listen ? metrics_server_start(argv[1], listen, error) : NULL;
  if (listen && !server) return false;
  if (server) fprintf(stderr, "%s\n", metrics_server_url(server));
  struct trace_writer_options options = {.path = argv[1], .force = force};
  if ((duration && !parse_duration(duration, &length_ns, error)) ||
      (keep && !parse_duration(keep, &options.keep_ns, error)) ||
      (max_size && !parse_size(max_size, &options.max_bytes, error)) ||
      !(writer = trace_writer_open(&options, &recording, error)))
    return false;
  g_autofree struct actor *actors = g_new0(struct actor, loop_count);
  for (int i = 0; i < loop_count; i++) begin_actor(actors, i);
  pool.process = actors->process.id;
  bool ran = run(actors, error);
  metrics_server_stop(server);
  recording.complete = true;
  recording.ending = ran ? "exited with status 0" : "left running";
  return trace_writer_close(writer, &recording, ran ? error : NULL) && ran;
}

int main(int argc, char **argv) {
  g_autoptr(GError) error = NULL;
  if (generate(argc, argv, &error)) return 0;
  fprintf(stderr, "synthetic-trace: %s\n", error->message);
  return 1;
}
