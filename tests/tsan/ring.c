// The probe's writers against the collector's reader, under ThreadSanitizer. Threads come and go, the reader
// now and then falls so far behind that the ring fills, and every event must arrive in order or be counted as
// dropped.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "collector/source/ring_reader.h"
#include "probe/probe.h"

enum { WAVES = 3, WRITERS = 6, EVENTS = 150000, FREE_CHUNK_WORDS = 1 };

static struct probe_process process = {.started = true};
struct probe_process *probe_process = &process;
static int writers_left = WAVES * WRITERS;

void probe_sampler_stop(void) {}

static void *write_events(void *unused) {
  for (u32 number = 1; number <= EVENTS; number++) probe_mark(probe_listening(), EVENT_WAKE, number);
  return NULL;
}

static void *start_writers(void *unused) {
  for (int wave = 0; wave < WAVES; wave++) {
    pthread_t writers[WRITERS];
    for (int index = 0; index < WRITERS; index++) pthread_create(&writers[index], NULL, write_events, NULL);
    for (int index = 0; index < WRITERS; index++) pthread_join(writers[index], NULL);
  }
  return NULL;
}

struct reader {
  struct ring_cursor cursor;
  u32 last, dropped;
};
static u64 arrived, gaps;

static void check_events(void *context, const u64 *words, size_t count) {
  struct reader *reader = context;
  for (const struct event *event = (const void *)words; (const u64 *)event < words + count; event++) {
    if (event->kind == EVENT_GAP) {
      reader->last += event->value - reader->dropped;
      reader->dropped = event->value;
      gaps++;
    } else if (event->kind == EVENT_WAKE) {
      if (event->value != ++reader->last) abort();
      arrived++;
    }
  }
}

int main(void) {
  static struct reader readers[RING_STREAMS];
  static struct ring ring;
  ring.session = ring.use_counter = 1;
  ring.second = (u64)1 << 58;
  process.ring = &ring;
  // A small pool, so that it fills.
  for (size_t word = FREE_CHUNK_WORDS; word < RING_CHUNKS / 64; word++) ring.chunks_taken[word] = ~(u64)0;
  pthread_t starter;
  pthread_create(&starter, NULL, start_writers, NULL);
  for (unsigned pass = 0; writers_left; pass++) {
    usleep(pass % 16 ? 100 : 30000);
    for (u32 index = 0; index < ring.stream_count; index++) {
      struct reader *reader = &readers[index];
      if (ring.streams[index].state != STREAM_LOOP) continue;
      enum ring_progress progress =
          ring_read_stream(&ring, index, &reader->cursor, RING_CHUNKS, check_events, reader);
      if (progress == RING_BROKEN) abort();
      if (progress == RING_CLOSED) *reader = (struct reader){0}, writers_left--;
    }
  }
  pthread_join(starter, NULL);
  printf("%lu events arrived in order, around %lu gaps\n", arrived, gaps);
  return !arrived || !gaps || ring.chunks_taken[0];
}
