#include "collector/source/ring_reader.h"

#define WORDS(size) (((size) + sizeof(u64) - 1) / sizeof(u64))
#define EXACTLY(type) \
  { WORDS(sizeof(type)), WORDS(sizeof(type)) }
#define WITH_TEXT(type) \
  { WORDS(offsetof(type, text)), WORDS(sizeof(type)) }

static const struct {
  u8 fewest, most;
} event_words[EVENT_KINDS] = {
    [EVENT_TIMERS... EVENT_CLOSING] = EXACTLY(struct event),
    [EVENT_WAIT] = EXACTLY(struct event_wait),
    [EVENT_WAKE] = EXACTLY(struct event),
    [EVENT_ADOPT] = EXACTLY(struct event_adopt),
    [EVENT_LEAVE... EVENT_EXIT] = EXACTLY(struct event),
    [EVENT_NAME... EVENT_COUNTER] = WITH_TEXT(struct event_label),
    [EVENT_SPAN_END... EVENT_EXEC] = EXACTLY(struct event),
    [EVENT_QUEUED] = WITH_TEXT(struct event_queued),
    [EVENT_STARTED... EVENT_CALLED_BACK] = EXACTLY(struct event_work),
};

bool event_is_whole(const struct event *event, size_t words) {
  return words >= WORDS(sizeof *event) && event->kind < EVENT_KINDS && event->words <= words &&
         event->words >= event_words[event->kind].fewest && event->words <= event_words[event->kind].most;
}

static bool consume_words(const u64 *shared, size_t count, ring_consumer *consume, void *context) {
  u64 words[RING_CHUNK_WORDS];
  memcpy(words, shared, count * sizeof(u64));
  size_t whole = 0;
  while (event_is_whole((const struct event *)(words + whole), count - whole))
    whole += ((const struct event *)(words + whole))->words;
  consume(context, words, whole);
  return whole == count;
}

static void free_chunk(struct ring *ring, u32 number) {
  atomic_fetch_and(&ring->chunks_taken[(number - 1) / 64], ~((u64)1 << (number - 1) % 64));
}

static void free_stream(struct ring_stream *stream) {
  stream->first = stream->closed = stream->sample_period_us = 0;
  stream->dropped = stream->hint_loop = stream->hint_adopted = 0;
  stream->state = STREAM_FREE;
}

enum ring_progress ring_read_stream(struct ring *ring, u32 index, struct ring_cursor *cursor,
                                    size_t chunk_limit, ring_consumer *consume, void *context) {
  struct ring_stream *stream = &ring->streams[index];
  if (cursor->broken) return RING_CAUGHT_UP;
  // Each of these is read before what it says is final.
  bool closed = atomic_load_explicit(&stream->closed, memory_order_acquire);
  if (!cursor->chunk) cursor->chunk = atomic_load_explicit(&stream->first, memory_order_acquire);
  while (cursor->chunk) {
    cursor->broken = cursor->chunk > RING_CHUNKS;
    if (cursor->broken) return RING_BROKEN;
    struct ring_chunk *chunk = &ring->chunks[cursor->chunk - 1];
    u32 next = atomic_load_explicit(&chunk->next, memory_order_acquire);
    u32 used = atomic_load_explicit(&chunk->used, memory_order_acquire);
    cursor->broken = used < cursor->word || used > RING_CHUNK_WORDS ||
                     (used > cursor->word &&
                      !consume_words(chunk->words + cursor->word, used - cursor->word, consume, context));
    if (cursor->broken) return RING_BROKEN;
    cursor->word = used;
    if (!next && !closed) return RING_CAUGHT_UP;
    free_chunk(ring, cursor->chunk);
    *cursor = (struct ring_cursor){.chunk = next};
    if (next && !--chunk_limit) return RING_BEHIND;
  }
  if (!closed) return RING_CAUGHT_UP;
  free_stream(stream);
  return RING_CLOSED;
}

void ring_reset(struct ring *ring) {
  u32 count = ring->stream_count;
  for (u32 index = 0; index < MIN(count, RING_STREAMS); index++) free_stream(&ring->streams[index]);
  for (size_t word = 0; word < G_N_ELEMENTS(ring->chunks_taken); word++) ring->chunks_taken[word] = 0;
  ring->stream_count = 0;
  ring->streamless = ring->exit_time = 0;
}
