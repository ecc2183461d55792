// Its lines are short, to fit beside the output.
// clang-format off
#include <uv.h>

#include "lesson.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static uv_timer_t timer;
static uv_idle_t idle;
static uv_prepare_t prepare;
static uv_poll_t reader;
static uv_pipe_t writer;
static uv_write_t request;
static uv_check_t check;

static void on_timer(uv_timer_t *handle) {
  STEP();
  puts("timer");
}

static void on_written(uv_write_t *w, int error) {
  STEP();
  puts("written");
}

static void on_idle(uv_idle_t *handle) {
  STEP();
  puts("idle");
  uv_idle_stop(handle);
}

static void on_prepare(uv_prepare_t *handle) {
  STEP();
  puts("prepare");
  uv_prepare_stop(handle);
}

static void on_readable(uv_poll_t *handle,
                        int error, int events) {
  STEP();
  puts("readable");
  uv_poll_stop(handle);
}

static void on_closed(uv_handle_t *handle) {
  STEP();
  puts("closed");
}

static void on_check(uv_check_t *handle) {
  STEP();
  puts("check");
  uv_close((uv_handle_t *)handle,
           QUEUE(on_closed));
}

// In the reverse of the order that they run.
static void start_watchers(void) {
  STEP();
  uv_check_start(&check, QUEUE(on_check));
  uv_poll_start(&reader, UV_READABLE,
                QUEUE(on_readable));
  uv_prepare_start(&prepare, QUEUE(on_prepare));
  uv_idle_start(&idle, QUEUE(on_idle));
  uv_buf_t byte = uv_buf_init("x", 1);
  uv_write(&request, (uv_stream_t *)&writer,
           &byte, 1, QUEUE(on_written));
  uv_timer_start(&timer, QUEUE(on_timer), 0, 0);
  printf("active before: %u\n",
         timer.loop->active_handles);
}

int main(void) {
  uv_loop_t *loop = uv_default_loop();
  int ends[2];
  MUST(uv_pipe(ends, 0, 0));
  uv_timer_init(loop, &timer);
  uv_idle_init(loop, &idle);
  uv_prepare_init(loop, &prepare);
  uv_poll_init(loop, &reader, ends[0]);
  uv_pipe_init(loop, &writer, 0);
  uv_pipe_open(&writer, ends[1]);
  uv_check_init(loop, &check);
  start_watchers();
  uv_run(loop, UV_RUN_DEFAULT);
  printf("active after: %u\n",
         loop->active_handles);
}
