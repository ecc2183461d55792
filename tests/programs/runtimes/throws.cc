// Throws through each kind of libuv callback that the probe stands in front of.
#include <uv.h>

#include <cstdio>
#include <stdexcept>

static void run(uv_loop_t *loop) {
  try {
    uv_run(loop, UV_RUN_DEFAULT);
  } catch (const std::runtime_error &error) {
    std::puts(error.what());
  }
}

int main() {
  static uv_loop_t first, second;
  static uv_timer_t timer;
  static uv_work_t work;
  uv_loop_init(&first);
  uv_loop_init(&second);
  uv_timer_init(&first, &timer);
  uv_timer_start(&timer, [](uv_timer_t *) { throw std::runtime_error("from a timer"); }, 1, 0);
  run(&first);
  uv_queue_work(&second, &work, [](uv_work_t *) {}, [](uv_work_t *, int) { throw std::runtime_error("from work"); });
  run(&second);
}
