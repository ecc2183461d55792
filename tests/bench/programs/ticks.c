// Usage: ticks empty|work COUNT.  Once the file "go" exists, prints the CPU nanoseconds that each takes: an
// empty tick with a callback in idle, prepare and check, or a threadpool request that does nothing.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

enum { BATCH = 5000 };

static long count, left;
static double start_ns;

static double cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void count_one(void) {
  if (--left) return;
  printf("%.1f\n", (cpu_ns() - start_ns) / (double)count);
  exit(0);
}

static void on_idle(uv_idle_t *idle) {}
static void on_prepare(uv_prepare_t *prepare) {}
static void on_check(uv_check_t *check) {
  count_one();
}

// The one worker is held until a batch is queued, so that waking it, which costs far more, is not what is
// timed.
static uv_sem_t queued;
static void hold(uv_work_t *work) {
  uv_sem_wait(&queued);
}
static void nothing(uv_work_t *work) {}
static void queue_batch(void);
static void worked(uv_work_t *work, int status) {
  count_one();
  if (left % BATCH == 0) queue_batch();
}

static void queue_batch(void) {
  static uv_work_t requests[BATCH];
  for (int index = 0; index < BATCH; index++)
    uv_queue_work(uv_default_loop(), &requests[index], index ? nothing : hold, worked);
  uv_sem_post(&queued);
  usleep(4000);
}

static void begin_at_go(uv_timer_t *timer) {
  static uv_idle_t idle;
  static uv_prepare_t prepare;
  static uv_check_t check;
  if (access("go", F_OK) != 0) return;
  uv_timer_stop(timer);
  start_ns = cpu_ns();
  if (strcmp(timer->data, "work") == 0) {
    queue_batch();
    return;
  }
  uv_idle_init(timer->loop, &idle);
  uv_idle_start(&idle, on_idle);
  uv_prepare_init(timer->loop, &prepare);
  uv_prepare_start(&prepare, on_prepare);
  uv_check_init(timer->loop, &check);
  uv_check_start(&check, on_check);
}

int main(int argc, char **argv) {
  uv_timer_t timer = {.data = argv[1]};
  left = count = atol(argv[2]);
  setenv("UV_THREADPOOL_SIZE", "1", 1);
  uv_sem_init(&queued, 0);
  uv_timer_init(uv_default_loop(), &timer);
  uv_timer_start(&timer, begin_at_go, 5, 5);
  fclose(fopen("ready", "w"));
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
