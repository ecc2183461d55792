// V8's objects, read while V8 runs and may be moving them. Nothing here trusts a pointer: an object is
// returned only with the type that its map, itself checked, gives it.
#pragma once

#include "collector/runtime/node/v8/layout.h"
#include "collector/stack/memory.h"

#define V8_NO_TYPE (-1)

struct v8_heap {
  struct memory *memory;
  const struct v8_layout *layout;
  uint64_t walk;  // counts them
  // What is remembered by address. These things never change and seldom move, so they are kept for one era.
  int64_t era_began_us;
  struct {
    uint64_t map;
    int32_t type;
  } known_maps[1021];
  struct v8_note {
    uint64_t key;
    int64_t value;
  } notes[1021];
  GHashTable *names, *shapes, *scopes;
};

// Starts a walk of a heap that was zeroed at first. An era lasts a second.
void v8_heap_begin(struct v8_heap *heap, struct memory *memory, const struct v8_layout *layout);
void v8_heap_clear(struct v8_heap *heap);

// What a reader has worked out about a pair of addresses or numbers, kept until the era ends or the room is
// needed. An address may be reused meanwhile, so a note must be one that does little harm when it is stale.
enum v8_topic {
  V8_NOTE_AWAIT,
  V8_NOTE_QUEUE,
  V8_NOTE_ARGUMENT,
  V8_NOTE_CONTEXT,
  V8_NOTE_ROUTE,
  V8_NOTE_QUERY
};
#define V8_NO_NOTE INT64_MIN
int64_t v8_recall(struct v8_heap *heap, enum v8_topic topic, uint64_t first, uint64_t second);
void v8_note(struct v8_heap *heap, enum v8_topic topic, uint64_t first, uint64_t second, int64_t value);

struct v8_object {
  uint64_t address;  // without the tag
  int32_t type;      // V8_NO_TYPE for a small integer or for garbage
};

#define V8_NOTHING ((struct v8_object){0, V8_NO_TYPE})

static inline bool v8_exists(struct v8_object object) {
  return object.type != V8_NO_TYPE;
}

static inline bool v8_is_small_integer(uint64_t word) {
  return (uint32_t)word == 0;
}

static inline int32_t v8_small_integer(uint64_t word) {
  return (int32_t)(word >> 32);
}

static inline bool v8_is_pointer(uint64_t word) {
  return (word & 7) == 1 && word >> ADDRESS_BITS == 0 && word >> 16 != 0;
}

// The type of the objects that have this map.
int32_t v8_map_type(struct v8_heap *heap, uint64_t map);
// What a strong or weak pointer refers to, at its new address if a collection has just moved it.
struct v8_object v8_object_at(struct v8_heap *heap, uint64_t pointer);
uint64_t v8_word(struct v8_heap *heap, struct v8_object object, int64_t offset);
struct v8_object v8_field(struct v8_heap *heap, struct v8_object object, int64_t offset);

// Of any fixed array, or byte array. The elements begin at V8_ARRAY_DATA.
enum { V8_ARRAY_DATA = 16 };
uint32_t v8_array_length(struct v8_heap *heap, struct v8_object array);
struct v8_object v8_array_element(struct v8_heap *heap, struct v8_object array, int32_t index);
bool v8_is_byte_array(struct v8_heap *heap, struct v8_object object);

bool v8_is_function(struct v8_heap *heap, struct v8_object object);
// False for anything but the value `true`.
bool v8_is_true(struct v8_heap *heap, struct v8_object object);
// False if the word is no number.
bool v8_number(struct v8_heap *heap, uint64_t word, double *number);

// 0 for what is not a string.
uint32_t v8_string_length(struct v8_heap *heap, struct v8_object string);
// Part of a string of any representation, as UTF-16.
bool v8_string_read(struct v8_heap *heap, struct v8_object string, uint32_t from, uint32_t count,
                    uint16_t *units);
// At most `limit` units from `from` on, as UTF-8 that the caller frees. NULL if that is empty or unreadable.
char *v8_string_text(struct v8_heap *heap, struct v8_object string, uint32_t from, uint32_t limit);
