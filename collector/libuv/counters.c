#include "collector/libuv/counters.h"

#include <glib.h>

#include "collector/libuv/layout.h"

enum { WORD = sizeof(uint64_t), LONGEST_SEARCH = 16 << 20 };

bool counters_read_loop(struct proc *proc, uint64_t loop, struct loop_state *state) {
  uint64_t words[(UV_LOOP_TIME + EVENT_MUTEX_EXCESS) / WORD + 1];
  if (!proc_read(proc, loop, words, sizeof words)) return false;
  const uint64_t *shifted = words[UV_LOOP_SELF / WORD] == loop ? words : words + EVENT_MUTEX_EXCESS / WORD;
  if (shifted[UV_LOOP_SELF / WORD] != loop || (int)words[UV_LOOP_BACKEND_FD / WORD] < 0) return false;
  *state = (struct loop_state){.counters = words[UV_LOOP_INTERNAL / WORD],
                               .clock_ms = shifted[UV_LOOP_TIME / WORD],
                               .watched = (uint32_t)(words[UV_LOOP_WATCHED / WORD] >> 32),
                               .timers = (uint32_t)shifted[UV_LOOP_TIMERS / WORD],
                               .handles = (uint32_t)words[UV_LOOP_HANDLES / WORD],
                               .requests = (uint32_t)words[UV_LOOP_REQUESTS / WORD],
                               .next_timer = shifted[UV_LOOP_TIMER_HEAP / WORD]};
  return state->counters != 0;
}

bool counters_read(struct proc *proc, uint64_t address, bool counts_iterations, struct counters *counters) {
  uint64_t words[UV_INTERNAL_WAIT_START / WORD + 2];
  size_t wait = counts_iterations ? UV_INTERNAL_WAIT_START / WORD : UV_INTERNAL_WAIT_START_BEFORE_1_45 / WORD;
  if (!proc_read(proc, address, words, (wait + 2) * WORD)) return false;
  *counters = (struct counters){.iterations = counts_iterations ? words[UV_INTERNAL_ITERATIONS / WORD] : 0,
                                .events = counts_iterations ? words[UV_INTERNAL_EVENTS / WORD] : 0,
                                .wait_start_ns = words[wait],
                                .idle_ns = words[wait + 1]};
  return true;
}

int counters_timeout_ms(struct proc *proc, const struct loop_state *state) {
  if (!state->next_timer) return -1;
  uint64_t due_ms = PEEK_WORD(state->next_timer - UV_TIMER_HEAP_NODE + UV_TIMER_DUE);
  // A timer that is due already was read after the wait had ended.
  return due_ms > state->clock_ms && due_ms - state->clock_ms < INT32_MAX ? (int)(due_ms - state->clock_ms)
                                                                          : -1;
}

uint64_t counters_find_loop(struct proc *proc, uint64_t start, uint64_t end) {
  start &= -(uint64_t)WORD;
  size_t size = MIN(end - start, LONGEST_SEARCH);
  g_autofree uint64_t *words = g_malloc(size);
  size_t count = proc_read_some(proc, start, words, size) / WORD;
  for (size_t index = UV_LOOP_SELF / WORD; index < count; index++) {
    uint64_t loop = words[index], shift = start + index * WORD - UV_LOOP_SELF - loop;
    struct loop_state state;
    if (shift <= EVENT_MUTEX_EXCESS && counters_read_loop(proc, loop, &state) &&
        PEEK_WORD(state.counters) & 1)
      return loop;
  }
  return 0;
}
