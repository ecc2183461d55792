// Usage: scribbler SEED.  Runs a loop for a second, and all the while overwrites the ring that it shares.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <uv.h>

#include "probe/ring.h"

static struct ring *ring;

static void scribble(uv_timer_t *timer) {
  static int rounds;
  if (++rounds == 500) uv_timer_stop(timer);
  struct {
    void *start;
    size_t size;
  } parts[] = {{&ring->heartbeat, (char *)&ring->streams[8] - (char *)&ring->heartbeat},
               {ring->chunks, 512},
               {ring->chunks, 4 * sizeof *ring->chunks},
               {ring->mailboxes, 256}};
  for (int count = 0; count < 4; count++) {
    int part = rand() % 4;
    ((u32 *)parts[part].start)[rand() % (parts[part].size / 4)] = rand() % 2 ? rand() % 5 : rand();
  }
}

int main(int argc, char **argv) {
  static uv_timer_t timer;
  srand(atoi(argv[1]));
  uv_timer_init(uv_default_loop(), &timer);
  FILE *maps = fopen("/proc/self/maps", "r");
  for (char line[512]; fgets(line, sizeof line, maps);)
    if (strstr(line, "/memfd:" RING_NAME)) ring = (struct ring *)strtoul(line, NULL, 16);
  if (!ring) return 9;
  uv_timer_start(&timer, scribble, 2, 2);
  return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
