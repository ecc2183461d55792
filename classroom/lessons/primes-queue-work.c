// A primes server in C. Its three clients are threads, each with a
// socket of its own to the loop.
#include <unistd.h>
#include <uv.h>

#include "lesson.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct job {
  uv_poll_t socket;
  uv_work_t work;
  int fd, limit, count;
};

// Runs on a thread of the pool.
static void count_primes(uv_work_t *work) {
  struct job *job = work->data;
  for (int n = 2; n < job->limit; n++) {
    int divisor = 2;
    while (divisor * divisor <= n && n % divisor) divisor++;
    job->count += divisor * divisor > n;
  }
}

// Runs on the loop again.
static void on_counted(uv_work_t *work, int error) {
  STEP();
  struct job *job = work->data;
  printf("%d primes\n", job->count);
  MUST(write(job->fd, &job->count, sizeof(int)));
}

static void on_request(uv_poll_t *socket, int error, int events) {
  STEP();
  struct job *job = socket->data;
  MUST(read(job->fd, &job->limit, sizeof(int)));
  printf("below %d?\n", job->limit);
  uv_poll_stop(socket);
  uv_queue_work(socket->loop, &job->work, count_primes,
                QUEUE(on_counted));
}

static void serve(struct job *job, int fd) {
  STEP();
  job->fd = fd;
  job->socket.data = job->work.data = job;
  uv_poll_init(uv_default_loop(), &job->socket, fd);
  uv_poll_start(&job->socket, UV_READABLE, QUEUE(on_request));
}

static struct client {
  const char *name;
  int limit;
  unsigned delay_ms;
  int ends[2];
  double took;
  uv_thread_t thread;
} clients[] = {{"greedy", 3000000, .delay_ms = 10},
               {"modest", 1000, .delay_ms = 90},
               {"modest", 2000, .delay_ms = 170}};

static void ask(void *argument) {
  struct client *client = argument;
  int count;
  uv_sleep(client->delay_ms);
  double start = seconds(CLOCK_MONOTONIC);
  MUST(write(client->ends[1], &client->limit, sizeof(int)));
  MUST(read(client->ends[1], &count, sizeof count));
  client->took = seconds(CLOCK_MONOTONIC) - start;
}

int main(void) {
  static struct job jobs[3];
  for (int i = 0; i < 3; i++) {
    MUST(uv_socketpair(SOCK_STREAM, 0, clients[i].ends, 0, 0));
    serve(&jobs[i], clients[i].ends[0]);
    MUST(uv_thread_create(&clients[i].thread, ask, &clients[i]));
  }
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  for (int i = 0; i < 3; i++) {
    uv_thread_join(&clients[i].thread);
    printf("%s: %.1f ms\n", clients[i].name, clients[i].took * 1e3);
  }
}
