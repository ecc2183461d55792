// Fills a ring with the input, as a program that scribbles would, and has the collector read and fold it.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/source/ring_source.h"
#include "probe/ring.h"

enum { STREAMS = 4, HEADER = 8 };

static struct ledger ledger = {.recording.threshold_ns = 50 * NS_PER_MS};
static struct clock recording_clock;
static struct tracee_setup setup = {&ledger, &recording_clock, .threshold_ns = 50 * NS_PER_MS};
static struct ring *ring;
static int ring_fd;
static char *path;

static void clean_up(void) {
  trace_writer_discard(ledger.writer);
  g_free(path);
}

static void set_up(void) {
  ring_fd = memfd_create(RING_NAME, MFD_ALLOW_SEALING);
  if (ftruncate(ring_fd, sizeof *ring) || fcntl(ring_fd, F_ADD_SEALS, F_SEAL_SHRINK)) abort();
  ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, ring_fd, 0);
  ring->version = RING_VERSION;
  ledger.news = g_array_new(FALSE, FALSE, sizeof(struct episode_news));
  clock_start(&recording_clock);
  setup.sampling = sampling_new(&recording_clock);
  // So that small times in the input are times within the recording.
  recording_clock.has_counter = false;
  recording_clock.start_ns -= 10 * NS_PER_S;
  recording_clock.host_start_ns = 0;
  path = g_strdup_printf("%s/loopscope-fuzz-%d", g_get_tmp_dir(), getpid());
  ledger.writer = trace_writer_open(&(struct trace_writer_options){.path = path}, &ledger.recording, NULL);
  if (!ledger.writer) abort();
  atexit(clean_up);
}

// Each piece is a stream's kind, its first and next chunks, whether it is closed, its losses, and then its
// words.
static size_t fill_stream(size_t index, const uint8_t *data, size_t size) {
  size_t words = MIN(data[5], (size - HEADER) / sizeof(u64));
  ring->streams[index] = (struct ring_stream){.state = STREAM_LOOP + (data[0] & 1),
                                              .tid = 1 + (data[0] >> 6),
                                              .first = index + 1 + data[1] / 128 * data[1],
                                              .closed = data[3] & 1,
                                              .dropped = data[4] / 200};
  ring->chunks[index].next = data[2] / 128 * (data[2] % 8);
  ring->chunks[index].used = words + data[6] / 250 * 3000;
  memcpy(ring->chunks[index].words, data + HEADER, words * sizeof(u64));
  return HEADER + words * sizeof(u64);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static unsigned runs;
  if (!ring) set_up();
  ledger.loop_count = 0;
  struct tracee *tracee = tracee_open(&setup, getpid(), SOURCE_PROBE, clock_now(&recording_clock), NULL);
  struct feed *feed = ring_source_start(tracee, &recording_clock, dup(ring_fd), true);
  if (!feed) abort();
  ring->stream_count = STREAMS;
  for (size_t index = 0; index < STREAMS && size >= HEADER; index++) {
    size_t used = fill_stream(index, data, size);
    data += used;
    size -= used;
  }
  clock_update(&recording_clock);
  feed->methods->drain(feed, recording_clock.now_ns);
  tracee_publish(tracee);
  tracee_close(tracee, feed->methods->close(feed, recording_clock.now_ns, false), false);
  g_array_set_size(ledger.news, 0);
  if (++runs % 256) return 0;
  // A trace's limits would otherwise end the run.
  if (!trace_writer_commit(ledger.writer, &ledger.recording, NULL)) abort();
  trace_writer_discard(ledger.writer);
  ledger.writer = trace_writer_open(&(struct trace_writer_options){.path = path}, &ledger.recording, NULL);
  return 0;
}
