// Reads the streams of a probe's ring. The program can write anything there at any time, so nothing is used
// before it has been copied out and checked.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "probe/ring.h"

// Where the reader has come to in one stream. Zero it to begin.
struct ring_cursor {
  u32 chunk;  // 1 + its index
  u32 word;
  bool broken;
};

enum ring_progress {
  RING_CAUGHT_UP,
  RING_BEHIND,  // there is more than `chunk_limit` chunks
  RING_CLOSED,  // its thread has ended and all has been read; the stream is free again
  RING_BROKEN,  // it holds what the probe never writes, and is read no further; said once
};

// Given each run of events, which are whole and as long as their kinds need.
typedef void ring_consumer(void *context, const u64 *words, size_t count);

enum ring_progress ring_read_stream(struct ring *ring, u32 index, struct ring_cursor *cursor,
                                    size_t chunk_limit, ring_consumer *consume, void *context);
// Frees every stream and chunk, before a session begins.
void ring_reset(struct ring *ring);

// Whether an event has a known kind, and a size that suits it and fits in `words`.
bool event_is_whole(const struct event *event, size_t words);
