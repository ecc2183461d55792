// Usage: scenes SCENE [ARGUMENT]. Each begins once the file "go" exists, and writes what it measures of
// itself to facts.json.
#include <arpa/inet.h>
#include <loopscope.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <uv.h>

// So that it has the library only when that is preloaded.
#pragma weak loopscope_name_loop
#pragma weak loopscope_span_begin
#pragma weak loopscope_span_end
#pragma weak loopscope_counter

#define MS 1000000ull
#define NOINLINE __attribute__((noinline))

static uv_loop_t *loop;
static uv_timer_t timer;
static FILE *facts;
static char **arguments;

static NOINLINE unsigned long long burn(int ms) {
  uint64_t start = uv_hrtime();
  while (uv_hrtime() < start + ms * MS)
    for (volatile int step = 0; step < 5000; step++) continue;
  return uv_hrtime() - start;
}

static void after(int ms, uv_timer_cb callback) {
  uv_timer_start(&timer, callback, ms, 0);
}

// phases: 100 ms in each of the seven, with a pause between them.

static void next_phase(uv_timer_t *unused);

static void burn_in(const char *phase) {
  unsigned long long from = uv_hrtime(), ns = burn(100);
  fprintf(facts, "%s\"%s\": {\"from\": %llu, \"ns\": %llu, \"to\": %llu}", ftell(facts) ? ", " : "{", phase,
          from, ns, from + ns);
  uv_update_time(loop);
  after(30, next_phase);
}

#define ONCE_IN(kind)                            \
  static void in_##kind(uv_##kind##_t *handle) { \
    uv_##kind##_stop(handle);                    \
    burn_in(#kind);                              \
  }                                              \
  static void start_##kind(void) {               \
    static uv_##kind##_t handle;                 \
    uv_##kind##_init(loop, &handle);             \
    uv_##kind##_start(&handle, in_##kind);       \
  }
ONCE_IN(idle)
ONCE_IN(prepare)
ONCE_IN(check)

static void start_timers(void) {
  burn_in("timers");
}

static void in_pending(uv_write_t *write, int status) {
  burn_in("pending");
}

// A write that completes at once is called back in the pending phase.
static void start_pending(void) {
  static uv_pipe_t end;
  static uv_write_t write;
  uv_file ends[2];
  uv_pipe(ends, 0, 0);
  uv_pipe_init(loop, &end, 0);
  uv_pipe_open(&end, ends[1]);
  uv_write(&write, (uv_stream_t *)&end, &(uv_buf_t){"x", 1}, 1, in_pending);
}

static void in_poll(uv_fs_t *request) {
  burn_in("poll");
}

static void start_poll(void) {
  static uv_fs_t request;
  uv_fs_stat(loop, &request, ".", in_poll);
}

static void in_closing(uv_handle_t *handle) {
  burn_in("closing");
}

static void start_closing(void) {
  static uv_timer_t doomed;
  uv_timer_init(loop, &doomed);
  uv_close((uv_handle_t *)&doomed, in_closing);
}

static void wake(uv_timer_t *unused) {}

static void next_phase(uv_timer_t *unused) {
  static void (*const starts[])(void) = {start_timers, start_pending, start_idle,   start_prepare,
                                         start_poll,   start_check,   start_closing};
  static size_t next;
  if (next == sizeof starts / sizeof *starts) {
    fputs("}", facts);
    return;
  }
  after(5, wake);  // so that poll ends, and check comes
  starts[next++]();
}

static void phases(void) {
  after(30, next_phase);
}

// counts: ticks by a check handle, and utilization by libuv's idle time.

static void count_tick(uv_check_t *check) {
  static uint64_t ticks, first_ns, first_idle;
  if (!ticks++) first_ns = uv_hrtime(), first_idle = uv_metrics_idle_time(loop);
  if (ticks <= 150) return;
  uint64_t ns = uv_hrtime();
  fprintf(facts, "{\"from\": %lu, \"to\": %lu, \"ticks\": %lu, \"utilization\": %f}", first_ns, ns, ticks - 1,
          1 - (double)(uv_metrics_idle_time(loop) - first_idle) / (double)(ns - first_ns));
  uv_check_stop(check);
  after(20, wake);
}

static void work_a_little(uv_timer_t *unused) {
  burn(2);
}

static void counts(void) {
  static uv_check_t check;
  uv_loop_configure(loop, UV_METRICS_IDLE_TIME);
  uv_check_init(loop, &check);
  uv_check_start(&check, count_tick);
  uv_timer_start(&timer, work_a_little, 6, 6);
}

// pool: eight jobs, and a ninth that is cancelled.

static NOINLINE void hash_block(uv_work_t *work) {
  uv_sleep(100);
  __asm__("");
}

static void hashed(uv_work_t *work, int status) {
  fprintf(facts, "%d\n", status);
}

static void pool(void) {
  static uv_work_t jobs[9];
  for (int job = 0; job < 9; job++) uv_queue_work(loop, &jobs[job], hash_block, hashed);
  uv_cancel((uv_req_t *)&jobs[8]);
  after(50, wake);  // so that a tick sees all the workers running
}

// lookups: more of them than the half of the pool that they may use, with a resolver that is slow.

static void looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *result) {}

int getaddrinfo(const char *node, const char *service, const struct addrinfo *hints,
                struct addrinfo **result) {
  usleep(150000);
  return EAI_NONAME;
}

static void lookups(void) {
  static uv_getaddrinfo_t requests[6];
  for (int index = 0; index < 6; index++)
    uv_getaddrinfo(loop, &requests[index], looked_up, "db.invalid", NULL, NULL);
}

// Stalls of other kinds.

static NOINLINE void ask_database(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(server, (struct sockaddr *)&address, sizeof address) || listen(server, 1) ||
      getsockname(server, (struct sockaddr *)&address, &(socklen_t){sizeof address}) ||
      connect(client, (struct sockaddr *)&address, sizeof address))
    abort();
  setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 400000}, sizeof(struct timeval));
  // Anything but a timeout means that the call was cut short.
  if (recv(client, &(char){0}, 1, 0) != -1 || errno != EAGAIN) abort();
  fprintf(facts, "{\"port\": %d}", ntohs(address.sin_port));
}

static NOINLINE void run_backup(void) {
  if (system("sleep 0.4") != 0) abort();
}

static NOINLINE void compute(void) {
  burn(arguments[2] ? atoi(arguments[2]) : 400);
  __asm__("");
}

// Computing and sleeping by turns, for the sampler to interrupt if it is going to.
static void sleep_between_work(void) {
  static char random[1 << 22];
  for (int round = 0; round < 400; round++) {
    burn(1);
    if (nanosleep(&(struct timespec){0, 300000}, NULL) != 0) abort();
    if (round % 40 == 0 && getrandom(random, sizeof random, 0) != sizeof random) abort();
  }
}

// A second loop, run to its end inside a callback of the first.
static void nested(void) {
  uv_loop_t inner;
  uv_timer_t inner_timer;
  uv_loop_init(&inner);
  uv_timer_init(&inner, &inner_timer);
  uv_timer_start(&inner_timer, wake, 300, 0);
  uv_run(&inner, UV_RUN_DEFAULT);
}

static void annotated(void) {
  loopscope_name_loop("checkout");
  loopscope_span_begin("order");
  loopscope_span_begin("payment");
  burn(5);
  loopscope_span_end();
  loopscope_counter("basket", -3);
  loopscope_span_end();
}

// Ways out of uv_run, after which main sleeps.

static jmp_buf escape;
static enum { EXIT, SLEEP, SLEEP_AND_RETURN } afterwards;

static void leave(void) {
  afterwards = SLEEP;
}

static void leave_alive(void) {
  afterwards = SLEEP_AND_RETURN;
  after(20, wake);
  uv_stop(loop);
}

static void jump_out(void) {
  afterwards = SLEEP;
  longjmp(escape, 1);
}

static void become_another(void) {
  execvp(arguments[2], arguments + 2);
}

static pthread_barrier_t all_ran;

static void *run_thread(void *unused) {
  uv_loop_t own;
  uv_timer_t own_timer;
  if (uv_loop_init(&own) != 0) abort();
  uv_timer_init(&own, &own_timer);
  for (int tick = 0; tick < 20; tick++) {
    uv_timer_start(&own_timer, wake, 10, 0);
    uv_run(&own, UV_RUN_DEFAULT);
  }
  pthread_barrier_wait(&all_ran);
  return NULL;
}

static void threads(void) {
  pthread_barrier_init(&all_ran, NULL, atoi(arguments[2]) + 1);
  for (int count = atoi(arguments[2]); count--;)
    if (pthread_create(&(pthread_t){0}, NULL, run_thread, NULL) != 0) abort();
  pthread_barrier_wait(&all_ran);
}

static bool calm;

static void spin(uv_idle_t *idle) {
  for (uint64_t end = calm ? uv_hrtime() + 20000 : 0; calm && uv_hrtime() < end;) continue;
}

static void look_for_calm(uv_timer_t *unused) {
  calm = access("calm", F_OK) == 0;
}

static void stop(uv_timer_t *unused) {
  uv_stop(loop);
}

// Empty ticks, as fast as they come, unless the file "calm" exists.
static void flood(void) {
  static uv_idle_t idle;
  static uv_timer_t looking;
  uv_timer_init(loop, &looking);
  uv_timer_start(&looking, look_for_calm, 100, 100);
  uv_idle_init(loop, &idle);
  uv_idle_start(&idle, spin);
  after(atoi(arguments[2]), stop);
}

static void stall_at_signal(uv_signal_t *signal, int number) {
  uv_signal_stop(signal);
  burn(600);
}

// One long wait, which SIGUSR2 ends with a stall.
static void signalled(void) {
  static uv_signal_t signal;
  uv_signal_init(loop, &signal);
  uv_signal_start(&signal, stall_at_signal, SIGUSR2);
  fclose(fopen("waiting", "w"));
}

#define SCENE(name) \
  { #name, name }
static const struct {
  const char *name;
  void (*begin)(void);
} scenes[] = {SCENE(phases),       SCENE(counts),         SCENE(pool),    SCENE(lookups),
              SCENE(ask_database), SCENE(run_backup),     SCENE(compute), SCENE(sleep_between_work),
              SCENE(nested),       SCENE(annotated),      SCENE(leave),   SCENE(leave_alive),
              SCENE(jump_out),     SCENE(become_another), SCENE(threads), SCENE(flood),
              SCENE(signalled)};

static void begin_at_go(uv_timer_t *waiting) {
  if (access("go", F_OK) != 0) return;
  uv_timer_stop(waiting);
  for (size_t index = 0; index < sizeof scenes / sizeof *scenes; index++)
    if (strcmp(scenes[index].name, arguments[1]) == 0) scenes[index].begin();
}

int main(int argc, char **argv) {
  arguments = argv;
  facts = fopen("facts.json", "w");
  loop = uv_default_loop();
  uv_timer_init(loop, &timer);
  uv_timer_start(&timer, begin_at_go, 10, 10);
  fclose(fopen("ready", "w"));
  if (!setjmp(escape)) uv_run(loop, UV_RUN_DEFAULT);
  if (afterwards != EXIT) usleep(500000);
  if (afterwards == SLEEP_AND_RETURN) uv_run(loop, UV_RUN_DEFAULT);
  return 0;
}
