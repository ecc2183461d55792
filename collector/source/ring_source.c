#include "collector/source/ring_source.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/proc/procfs.h"
#include "collector/sample/perf.h"
#include "collector/source/ring_file.h"
#include "collector/source/ring_reader.h"
#include "trace/each.h"

// As `make bench` finds it.
#define EVENT_COST_IN_CLOCK_READS 1.3

// A pass is kept short, so that samples are taken and greetings answered in time even while we catch up.
enum { CHUNKS_A_PASS = 128, FEWEST_CHUNKS = 2, MAX_LOSS = 1 << 30 };

// Of all rings, which share the chunks of a pass.
static size_t open_streams;

struct stream {
  struct ring_cursor cursor;
  pid_t tid;  // ours; 0 until it is first read
  uint32_t their_tid;
  bool of_loop;
  uint64_t dropped;      // that have been counted
  uint32_t gap_dropped;  // as the last EVENT_GAP had it
};

// A work event, copied into `work_words`, and waiting to be put in order.
struct work_entry {
  int64_t ns;
  pid_t tid;
  guint word;
};

struct ring_source {
  struct feed feed;
  struct tracee *tracee;
  struct clock *clock;
  int fd;
  struct ring *ring;
  uint32_t session, sample_count;
  bool launched, samples_itself, exited, same_pids, use_counter, told_of_refusal, work_lost;
  int64_t time_offset_ns;
  uint64_t streamless;
  double event_cost_ns;
  GArray *streams, *work_entries, *work_words;
  // For the stream that is being read.
  struct stream *stream;
  int64_t latest_ns, stream_reached_ns, events;
};

static uint64_t their_now(const struct ring_source *source) {
  const struct clock *clock = source->clock;
  return source->use_counter ? clock->count
                             : (uint64_t)(clock->now_ns + clock->host_start_ns + source->time_offset_ns);
}

// A time that the program made up stays within the recording.
static inline int64_t our_time(struct ring_source *source, uint64_t time) {
  int64_t ns = source->use_counter ? clock_from_counter(source->clock, time)
                                   : clock_from_host(source->clock, time - (uint64_t)source->time_offset_ns);
  if (G_LIKELY(ns <= source->latest_ns)) return MAX(ns, 0);
  source->latest_ns = clock_now(source->clock);
  return MIN(ns, source->latest_ns);
}

// A thread that has ended keeps the number that it knew itself by.
static pid_t our_tid(const struct ring_source *source, uint32_t theirs) {
  pid_t pid = tracee_pid(source->tracee);
  g_autoptr(GArray) tids = source->same_pids ? NULL : procfs_list(TRACEE_MAX_THREADS, "%d/task", pid);
  for (guint index = tids ? tids->len : 0; index--;) {
    char status[4096];
    procfs_read(status, sizeof status, "%d/task/%d/status", pid, g_array_index(tids, int, index));
    if (procfs_last_number(status, "NSpid") == theirs) return g_array_index(tids, int, index);
  }
  return (pid_t)CLAMP(theirs, 1, INT32_MAX);
}

static void take_loop_events(void *context, const u64 *words, size_t count) {
  struct ring_source *source = context;
  struct thread *thread = tracee_thread(source->tracee, source->stream->tid);
  int64_t ns = 0;
  for (const u64 *at = words; thread && at < words + count; at += ((const struct event *)at)->words) {
    const struct event *event = (const struct event *)at;
    ns = our_time(source, event->time);
    source->events++;
    if (G_UNLIKELY(event->kind == EVENT_GAP)) source->stream->gap_dropped = event->value;
    if (G_UNLIKELY(event->kind == EVENT_EXIT)) {
      tracee_end_thread(source->tracee, source->stream->tid, ns);
      break;
    }
    thread_event(thread, event, ns);
  }
  source->stream_reached_ns = ns;
}

static void take_work_events(void *context, const u64 *words, size_t count) {
  struct ring_source *source = context;
  guint first = source->work_words->len;
  g_array_append_vals(source->work_words, words, (guint)count);
  for (guint word = 0; word < count; word += ((const struct event *)(words + word))->words) {
    const struct event *event = (const struct event *)(words + word);
    struct work_entry entry = {our_time(source, event->time), source->stream->tid, first + word};
    if (event->kind >= EVENT_QUEUED) g_array_append_val(source->work_entries, entry);
    source->events++;
  }
}

static int by_time(const void *left, const void *right) {
  const struct work_entry *first = left, *second = right;
  return (first->ns > second->ns) - (first->ns < second->ns);
}

// Whatever led to an event from before `ns` was in the ring before this pass began. Later ones wait for the
// next.
static void fold_work(struct ring_source *source, int64_t ns) {
  if (!source->work_entries->len) return;
  g_array_sort(source->work_entries, by_time);
  g_autoptr(GArray) words = g_steal_pointer(&source->work_words);
  source->work_words = g_array_new(FALSE, FALSE, sizeof(u64));
  guint kept = 0;
  for (guint index = 0; index < source->work_entries->len; index++) {
    struct work_entry entry = g_array_index(source->work_entries, struct work_entry, index);
    const struct event *event = (const struct event *)&g_array_index(words, u64, entry.word);
    if (entry.ns <= ns) {
      tracee_work_event(source->tracee, entry.tid, event, entry.ns);
      continue;
    }
    entry.word = source->work_words->len;
    g_array_append_vals(source->work_words, event, event->words);
    g_array_index(source->work_entries, struct work_entry, kept++) = entry;
  }
  g_array_set_size(source->work_entries, kept);
}

static void restart_pool(struct ring_source *source, int64_t ns) {
  const struct libuv *libuv = tracee_libuv(source->tracee)->code;
  tracee_trace_work(source->tracee, false, ns);
  tracee_trace_work(source->tracee, source->ring->redirected && libuv && libuv->has_pool, ns);
}

static void gap_in_thread(const struct ring_source *source, pid_t tid) {
  struct thread *thread = tracee_find_thread(source->tracee, tid);
  if (thread) thread_gap(thread);
}

static void forget_stream(void *data) {
  struct stream *stream = data;
  open_streams -= stream->of_loop;
  *stream = (struct stream){0};
}

// Returns the moment up to which the stream has been read.
static int64_t read_stream(struct ring_source *source, u32 index, enum stream_state kind, int64_t ns) {
  struct ring_stream *shared = &source->ring->streams[index];
  struct stream *stream = source->stream = &g_array_index(source->streams, struct stream, index);
  if (!stream->tid) {
    stream->tid = our_tid(source, stream->their_tid = shared->tid);
    open_streams += stream->of_loop = kind == STREAM_LOOP;
  }
  size_t share = CHUNKS_A_PASS / MAX(open_streams, 1);
  size_t limit = kind == STREAM_LOOP && !source->exited ? MAX(share, FEWEST_CHUNKS) : RING_CHUNKS;
  // Read first: a stream that closes forgets it.
  uint64_t dropped = shared->dropped;
  enum ring_progress progress =
      ring_read_stream(source->ring, index, &stream->cursor, limit,
                       kind == STREAM_LOOP ? take_loop_events : take_work_events, source);
  bool lost = dropped > stream->dropped || progress == RING_BROKEN;
  if (lost)
    tracee_lose(source->tracee,
                progress == RING_BROKEN ? 1 : (int64_t)MIN(dropped - stream->dropped, MAX_LOSS), ns);
  stream->dropped = MAX(dropped, stream->dropped);
  if (progress == RING_BROKEN)
    tracee_note(source->tracee, "It overwrote its ring, so some of its threads are no longer shown.");
  // Where events are still being dropped, no EVENT_GAP has said so yet.
  if (kind == STREAM_LOOP && progress != RING_BEHIND &&
      ((int32_t)((uint32_t)dropped - stream->gap_dropped) > 0 || progress == RING_BROKEN)) {
    gap_in_thread(source, stream->tid);
    stream->gap_dropped = (uint32_t)dropped;
  }
  if (progress == RING_CLOSED) forget_stream(stream);
  source->work_lost |= lost && kind == STREAM_WORK;
  return progress == RING_BEHIND ? MIN(source->stream_reached_ns, ns) : ns;
}

static void begin_session(struct ring_source *source) {
  struct ring *ring = source->ring;
  ring->session = 0;
  ring_reset(ring);
  g_array_set_size(source->streams, 0);
  source->streamless = 0;
  source->sample_count = ring->sample_count - 1;
  clock_update(source->clock);
  ring->use_counter = source->use_counter;
  ring->self_sampling = source->samples_itself;
  ring->collector_pid = source->same_pids ? (u32)getpid() : 0;
  ring->came_later = !source->launched;
  ring->second = (u64)((double)NS_PER_S / (source->use_counter ? source->clock->ns_per_count : 1));
  ring->heartbeat = their_now(source);
  ring->session = source->session = g_random_int() | 1;
}

// The program gave up on us, as when we were stopped. How much it would have written is not known.
static void resume_session(struct ring_source *source, int64_t ns) {
  EACH_VALUE(struct thread, thread, tracee_threads(source->tracee)) thread_gap(thread);
  tracee_lose(source->tracee, 1, ns);
  restart_pool(source, ns);
  begin_session(source);
}

static int64_t drain(struct feed *feed, int64_t ns) {
  struct ring_source *source = (struct ring_source *)feed;
  struct ring *ring = source->ring;
  struct tracee *tracee = source->tracee;
  ring->heartbeat = their_now(source);
  if (ring->session != source->session) resume_session(source, ns);
  if (ring->redirected && !tracee_traces_work(tracee)) restart_pool(source, tracee_seen_ns(tracee));
  u32 count = ring->stream_count;
  count = MIN(count, RING_STREAMS);
  if (count > source->streams->len) g_array_set_size(source->streams, count);
  int64_t reached = ns;
  // All the work there is, so that it is in causal order; but a chain that the program made circular must
  // end.
  for (u32 index = 0; index < count && source->work_words->len < (guint)RING_CHUNKS * RING_CHUNK_WORDS;
       index++)
    if (ring->streams[index].state == STREAM_WORK) read_stream(source, index, STREAM_WORK, ns);
  fold_work(source, source->exited ? INT64_MAX : ns);
  if (source->work_lost) restart_pool(source, ns);
  source->work_lost = false;
  for (u32 index = 0; index < count; index++) {
    int64_t stream_reached =
        ring->streams[index].state == STREAM_LOOP ? read_stream(source, index, STREAM_LOOP, ns) : ns;
    reached = MIN(reached, stream_reached);
  }
  uint64_t streamless = ring->streamless;
  if (streamless > source->streamless)
    tracee_lose(tracee, (int64_t)MIN(streamless - source->streamless, MAX_LOSS), ns);
  source->streamless = MAX(streamless, source->streamless);
  tracee_count_cost(tracee, (int64_t)((double)source->events * source->event_cost_ns));
  if (source->events || source->work_entries->len || reached < ns) tracee_stir(tracee);
  source->events = 0;
  return reached;
}

static void take_sample(struct ring_source *source, const struct ring_mailbox *mailbox) {
  struct thread *thread = NULL;
  for (guint index = 0; !thread && index < source->streams->len; index++) {
    const struct stream *stream = &g_array_index(source->streams, struct stream, index);
    if (stream->tid && stream->their_tid == mailbox->tid)
      thread = tracee_find_thread(source->tracee, stream->tid);
  }
  size_t size = *(volatile const u64 *)&mailbox->stack_size;
  if (!thread || size > RING_STACK_SIZE) return;
  g_autofree uint8_t *stack = g_memdup2(mailbox->stack, size);
  uint64_t registers[REGISTER_COUNT];
  memcpy(registers, mailbox->registers, sizeof registers);
  struct observation observation =
      observation_of_running(thread_tid(thread), our_time(source, mailbox->time), registers, stack, size);
  sampler_observe(thread_sampler(thread), &observation);
}

static void collect(struct feed *feed) {
  struct ring_source *source = (struct ring_source *)feed;
  struct ring *ring = source->ring;
  if (!source->samples_itself || ring->sample_count == source->sample_count) return;
  source->sample_count = ring->sample_count;
  for (struct ring_mailbox *mailbox = ring->mailboxes; mailbox < ring->mailboxes + RING_MAILBOXES;
       mailbox++) {
    if (mailbox->state != MAILBOX_FULL) continue;
    take_sample(source, mailbox);
    mailbox->state = MAILBOX_FREE;
  }
}

static void pass_hint(struct ring_source *source, const struct loop_hint *hint) {
  for (guint index = 0; hint->adopted && index < source->streams->len; index++) {
    struct ring_stream *stream = &source->ring->streams[index];
    if (g_array_index(source->streams, struct stream, index).tid != hint->tid || stream->state != STREAM_LOOP)
      continue;
    stream->hint_loop = hint->loop.address;
    stream->hint_adopted = hint->adopted;
  }
}

static int64_t settle(struct feed *feed, int64_t ns) {
  struct ring_source *source = (struct ring_source *)feed;
  (void)ns;
  for (struct loop_hint hint; tracee_take_hint(source->tracee, &hint);) pass_hint(source, &hint);
  int refusal = (int)source->ring->redirect_errno;
  if (refusal && !source->told_of_refusal) {
    g_autofree char *note = g_strdup_printf(
        "Its code could not be changed (%s), so ticks and stalls come from its epoll calls, with no phases "
        "or work.",
        g_strerror(refusal));
    tracee_note(source->tracee, note);
    source->told_of_refusal = true;
  }
  for (guint index = 0; source->samples_itself && index < source->streams->len; index++) {
    const struct thread *thread =
        tracee_find_thread(source->tracee, g_array_index(source->streams, struct stream, index).tid);
    u32 wanted = thread ? (u32)(sampler_period_ns(thread_sampler(thread)) / NS_PER_US) : 0;
    if (source->ring->streams[index].sample_period_us != wanted)
      source->ring->streams[index].sample_period_us = wanted;
  }
  return INT64_MAX;
}

static int64_t close_source(struct feed *feed, int64_t ns, bool exited) {
  struct ring_source *source = (struct ring_source *)feed;
  struct ring *ring = source->ring;
  if (exited) {
    source->exited = true;
    drain(feed, ns);
    if (ring->exit_time) ns = our_time(source, ring->exit_time);
  }
  ring->session = 0;
  madvise(ring->chunks, sizeof *ring - offsetof(struct ring, chunks), MADV_REMOVE);
  ring_file_unmap(ring, source->fd);
  g_array_unref(source->streams);
  g_array_unref(source->work_entries);
  g_array_unref(source->work_words);
  g_free(source);
  return ns;
}

static const struct feed_methods methods = {collect, drain, settle, close_source};

struct feed *ring_source_start(struct tracee *tracee, struct clock *clock, int handle, bool launched) {
  int fd;
  struct ring *ring = ring_file_map(handle, &fd);
  if (!ring) return NULL;
  struct ring_source *source = g_new(struct ring_source, 1);
  *source = (struct ring_source){.feed = {&methods},
                                 .tracee = tracee,
                                 .samples_itself = perf_access() != PERF_FULL,
                                 .clock = clock,
                                 .fd = fd,
                                 .ring = ring,
                                 .launched = launched,
                                 .use_counter = clock->has_counter,
                                 .same_pids = procfs_shares_namespace(tracee_pid(tracee), "pid"),
                                 .time_offset_ns = procfs_monotonic_offset(tracee_pid(tracee)),
                                 .event_cost_ns = EVENT_COST_IN_CLOCK_READS * clock_read_cost_ns(clock),
                                 .streams = g_array_new(FALSE, TRUE, sizeof(struct stream)),
                                 .work_entries = g_array_new(FALSE, FALSE, sizeof(struct work_entry)),
                                 .work_words = g_array_new(FALSE, FALSE, sizeof(u64))};
  g_array_set_clear_func(source->streams, forget_stream);
  if (source->samples_itself) tracee_samples_itself(tracee);
  begin_session(source);
  restart_pool(source, 0);
  if (!launched && !ring->redirected && tracee_libuv(tracee)->code)
    tracee_note(tracee,
                "It was started without loopscope, so its library reports epoll calls only: a stall's phase "
                "comes from its stack, and work is seen only while the pool is jammed. With sudo, --ebpf "
                "shows both.");
  return &source->feed;
}

bool ring_source_is(const struct feed *feed, int fd) {
  struct stat ours, theirs;
  return feed->methods == &methods && fstat(((const struct ring_source *)feed)->fd, &ours) == 0 &&
         fstat(fd, &theirs) == 0 && ours.st_ino == theirs.st_ino;
}
