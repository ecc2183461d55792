// The slow paths of writing: a thread's first event, a full chunk, its end, and a collector that has gone.
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/probe.h"

__thread struct probe_thread probe_self;

enum { PATIENCE_SECONDS = 30, CALLS_A_CHECK = 256 };

static pthread_key_t exit_key;
static bool has_exit_key;

static void close_stream(struct probe_stream *stream) {
  if (stream->shared) atomic_store(&stream->shared->closed, 1);
  *stream = (struct probe_stream){0};
}

static void on_thread_exit(void *unused) {
  (void)unused;
  probe_sampler_stop();
  struct ring *ring = probe_listening();
  if (!ring) return;
  if (probe_self.loop_events.shared) probe_mark(ring, EVENT_EXIT, 0);
  close_stream(&probe_self.loop_events);
  close_stream(&probe_self.work_events);
  // Should a later destructor run a loop, the thread joins again, and this is called again.
  probe_self.session = 0;
}

static void make_exit_key(void) {
  has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

__attribute__((destructor)) static void on_process_exit(void) {
  struct ring *ring = probe_process->ring;
  if (ring && atomic_load(&ring->session)) atomic_store(&ring->exit_time, probe_now(ring));
}

void probe_join_session(struct ring *ring, u32 session) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int saved_errno = errno;
  probe_sampler_stop();
  probe_self.loop_events = probe_self.work_events = (struct probe_stream){0};
  probe_self.session = session;
  probe_self.adopted_time = probe_self.unchanged_time = 0;
  pthread_once(&once, make_exit_key);
  if (has_exit_key) pthread_setspecific(exit_key, &probe_self);
  // Yama lets only ancestors read a process's stacks, unless the process names its reader.
  if (ring->came_later && ring->collector_pid) prctl(PR_SET_PTRACER, (unsigned long)ring->collector_pid);
  errno = saved_errno;
}

static struct ring_stream *claim_stream(struct ring *ring, enum stream_state state) {
  for (u32 index = 0; index < RING_STREAMS; index++) {
    struct ring_stream *stream = &ring->streams[index];
    u32 expected = STREAM_FREE;
    if (atomic_load(&stream->state) != STREAM_FREE ||
        !atomic_compare_exchange_strong(&stream->state, &expected, STREAM_CLAIMED))
      continue;
    stream->tid = (u32)syscall(SYS_gettid);
    u32 count = atomic_load(&ring->stream_count);
    while (count <= index && !atomic_compare_exchange_weak(&ring->stream_count, &count, index + 1)) continue;
    atomic_store(&stream->state, state);
    return stream;
  }
  return NULL;
}

// 1 + a chunk, or 0.
static u32 claim_chunk(struct ring *ring) {
  for (u32 word = 0; word < RING_CHUNKS / 64; word++) {
    u64 taken = atomic_load(&ring->chunks_taken[word]);
    while (~taken) {
      u32 bit = (u32)__builtin_ctzll(~taken);
      if (atomic_compare_exchange_weak(&ring->chunks_taken[word], &taken, taken | (u64)1 << bit))
        return word * 64 + bit + 1;
    }
  }
  return 0;
}

// A collector that is silent may only be stopped, or short of CPU.
static bool collector_is_gone(const struct ring *ring, u64 silence) {
  static _Atomic unsigned calls;
  if (silence > PATIENCE_SECONDS * ring->second) return true;
  // With the ring full, this is asked at every event.
  if (silence < ring->second || !ring->collector_pid || calls++ % CALLS_A_CHECK) return false;
  int saved_errno = errno;
  bool gone = kill((pid_t)ring->collector_pid, 0) != 0 && errno == ESRCH;
  errno = saved_errno;
  return gone;
}

// A collector that was killed cannot end its session, so the program does, and gives the memory back.
static bool end_abandoned_session(struct ring *ring) {
  u64 heartbeat = atomic_load(&ring->heartbeat), now = probe_now(ring);
  if (now < heartbeat || !collector_is_gone(ring, now - heartbeat)) return false;
  u32 session = probe_self.session;
  if (atomic_compare_exchange_strong(&ring->session, &session, 0)) {
    int saved_errno = errno;
    madvise(ring->chunks, sizeof *ring - offsetof(struct ring, chunks), MADV_REMOVE);
    errno = saved_errno;
  }
  return true;
}

bool probe_stream_extend(struct ring *ring, struct probe_stream *stream) {
  // An event that is dropped cannot take this, and a later one must not.
  probe_self.unchanged_time = 0;
  if (end_abandoned_session(ring)) return false;
  if (!stream->shared)
    stream->shared = claim_stream(ring, stream == &probe_self.loop_events ? STREAM_LOOP : STREAM_WORK);
  if (!stream->shared) {
    atomic_fetch_add(&ring->streamless, 1);
    return false;
  }
  u32 number = claim_chunk(ring);
  if (!number) {
    // Not even a smaller event may follow in this chunk: the gap must come first.
    stream->end = stream->cursor;
    stream->dropping = true;
    atomic_fetch_add(&stream->shared->dropped, 1);
    return false;
  }
  struct ring_chunk *chunk = &ring->chunks[number - 1];
  atomic_store_explicit(&chunk->used, 0, memory_order_relaxed);
  atomic_store_explicit(&chunk->next, 0, memory_order_relaxed);
  atomic_store_explicit(stream->chunk ? &stream->chunk->next : &stream->shared->first, number,
                        memory_order_release);
  stream->chunk = chunk;
  stream->cursor = chunk->words;
  stream->end = chunk->words + RING_CHUNK_WORDS;
  if (stream->dropping) {
    stream->dropping = false;
    *(struct event *)stream->cursor =
        event_head(EVENT_GAP, probe_now(ring), sizeof(struct event), (u32)stream->shared->dropped);
    probe_commit(stream, sizeof(struct event));
    // What was dropped may have said which loop is the thread's.
    if (stream == &probe_self.loop_events) probe_self.adopted_time = 0;
  }
  return true;
}
