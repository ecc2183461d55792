#include "collector/runtime/node/v8/heap.h"

#include <string.h>

enum { HEAP_TAG = 1, WEAK_BIT = 2, MAP_INSTANCE_TYPE = 12, ARRAY_LENGTH = 8 };

// The bits of a string's type.
enum { FIRST_NONSTRING_TYPE = 128, REPRESENTATION_MASK = 7, ONE_BYTE = 8, UNCACHED = 16 };
enum { SEQUENTIAL = 0, CONCATENATED = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };
// A string's fields. Each representation has its own use for the two after the length.
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24, RESOURCE_CACHED_DATA = 8 };
#define MAX_STRING_DEPTH 64
#define MAX_STRING_PIECES 100000

#define ERA_US G_USEC_PER_SEC
#define MAX_REMEMBERED 4096

enum { ODDBALL_TYPE = 131, ODDBALL_KIND = 40, KIND_TRUE = 1, NUMBER_VALUE = 8 };

void v8_heap_begin(struct v8_heap *heap, struct memory *memory, const struct v8_layout *layout) {
  int64_t now_us = g_get_monotonic_time();
  bool same_era =
      heap->names && heap->layout == layout && now_us - heap->era_began_us < ERA_US &&
      g_hash_table_size(heap->names) + g_hash_table_size(heap->shapes) + g_hash_table_size(heap->scopes) <
          MAX_REMEMBERED;
  heap->memory = memory;
  heap->layout = layout;
  heap->walk++;
  if (same_era) return;
  v8_heap_clear(heap);
  heap->era_began_us = now_us;
  heap->names = g_hash_table_new(NULL, NULL);
  heap->shapes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  heap->scopes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void v8_heap_clear(struct v8_heap *heap) {
  memset(heap->known_maps, 0, sizeof heap->known_maps);
  memset(heap->notes, 0, sizeof heap->notes);
  g_clear_pointer(&heap->names, g_hash_table_unref);
  g_clear_pointer(&heap->shapes, g_hash_table_unref);
  g_clear_pointer(&heap->scopes, g_hash_table_unref);
}

static uint64_t note_key(enum v8_topic topic, uint64_t first, uint64_t second) {
  const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
  return (((first * odd + second) * odd + topic) * odd) | 1;
}

int64_t v8_recall(struct v8_heap *heap, enum v8_topic topic, uint64_t first, uint64_t second) {
  uint64_t key = note_key(topic, first, second);
  const struct v8_note *note = &heap->notes[key % G_N_ELEMENTS(heap->notes)];
  return note->key == key ? note->value : V8_NO_NOTE;
}

void v8_note(struct v8_heap *heap, enum v8_topic topic, uint64_t first, uint64_t second, int64_t value) {
  uint64_t key = note_key(topic, first, second);
  heap->notes[key % G_N_ELEMENTS(heap->notes)] = (struct v8_note){key, value};
}

static int32_t instance_type(struct v8_heap *heap, uint64_t map) {
  uint16_t type;
  return v8_is_pointer(map) &&
                 memory_read(heap->memory, map - HEAP_TAG + MAP_INSTANCE_TYPE, &type, sizeof type)
             ? type
             : V8_NO_TYPE;
}

int32_t v8_map_type(struct v8_heap *heap, uint64_t map) {
  if (!v8_is_pointer(map)) return V8_NO_TYPE;
  size_t slot = map % G_N_ELEMENTS(heap->known_maps);
  if (heap->known_maps[slot].map == map) return heap->known_maps[slot].type;
  if (instance_type(heap, memory_word(heap->memory, map - HEAP_TAG)) != heap->layout->map_type)
    return V8_NO_TYPE;
  int32_t type = instance_type(heap, map);
  heap->known_maps[slot].map = map;
  heap->known_maps[slot].type = type;
  return type;
}

struct v8_object v8_object_at(struct v8_heap *heap, uint64_t pointer) {
  pointer &= ~(uint64_t)WEAK_BIT;
  if (!v8_is_pointer(pointer)) return V8_NOTHING;
  uint64_t address = pointer - HEAP_TAG, map = memory_word(heap->memory, address);
  // The collector leaves the new address, untagged, in place of the map.
  if (v8_is_pointer(map + HEAP_TAG)) {
    address = map;
    map = memory_word(heap->memory, address);
  }
  int32_t type = v8_map_type(heap, map);
  return type == V8_NO_TYPE ? V8_NOTHING : (struct v8_object){address, type};
}

uint64_t v8_word(struct v8_heap *heap, struct v8_object object, int64_t offset) {
  return object.type == V8_NO_TYPE ? 0 : memory_word(heap->memory, object.address + (uint64_t)offset);
}

struct v8_object v8_field(struct v8_heap *heap, struct v8_object object, int64_t offset) {
  return v8_object_at(heap, v8_word(heap, object, offset));
}

uint32_t v8_array_length(struct v8_heap *heap, struct v8_object array) {
  uint64_t length = v8_word(heap, array, ARRAY_LENGTH);
  return v8_is_small_integer(length) ? (uint32_t)MAX(v8_small_integer(length), 0) : 0;
}

struct v8_object v8_array_element(struct v8_heap *heap, struct v8_object array, int32_t index) {
  if (index < 0 || (uint32_t)index >= v8_array_length(heap, array)) return V8_NOTHING;
  return v8_field(heap, array, V8_ARRAY_DATA + (int64_t)index * 8);
}

bool v8_is_byte_array(struct v8_heap *heap, struct v8_object object) {
  return object.type == heap->layout->byte_array_type || object.type == heap->layout->trusted_byte_array_type;
}

bool v8_is_function(struct v8_heap *heap, struct v8_object object) {
  return object.type >= heap->layout->first_function_type && object.type <= heap->layout->last_function_type;
}

bool v8_is_true(struct v8_heap *heap, struct v8_object object) {
  return object.type == ODDBALL_TYPE && v8_small_integer(v8_word(heap, object, ODDBALL_KIND)) == KIND_TRUE;
}

bool v8_number(struct v8_heap *heap, uint64_t word, double *number) {
  *number = v8_small_integer(word);
  if (v8_is_small_integer(word)) return true;
  struct v8_object box = v8_object_at(heap, word);
  return box.type == heap->layout->number_type &&
         memory_read(heap->memory, box.address + NUMBER_VALUE, number, sizeof *number);
}

uint32_t v8_string_length(struct v8_heap *heap, struct v8_object string) {
  uint32_t length;
  bool is_string = string.type >= 0 && string.type < FIRST_NONSTRING_TYPE;
  return is_string && memory_read(heap->memory, string.address + STRING_LENGTH, &length, sizeof length) &&
                 length <= INT32_MAX
             ? length
             : 0;
}

static bool read_characters(struct v8_heap *heap, struct v8_object string, uint32_t from, uint32_t count,
                            uint16_t *units) {
  uint64_t data = string.address + STRING_FIRST;
  if ((string.type & REPRESENTATION_MASK) == EXTERNAL)
    data = string.type & UNCACHED
               ? memory_word(heap->memory, v8_word(heap, string, STRING_FIRST) + RESOURCE_CACHED_DATA)
               : v8_word(heap, string, STRING_SECOND);
  if (!data) return false;
  if (!(string.type & ONE_BYTE))
    return memory_read(heap->memory, data + (uint64_t)from * 2, units, (size_t)count * 2);
  // Widened in place, from the end.
  const uint8_t *bytes = (const uint8_t *)units;
  if (!memory_read(heap->memory, data + from, units, count)) return false;
  for (uint32_t i = count; i-- > 0;) units[i] = bytes[i];
  return true;
}

// Appending builds chains that lean left, so that side is a loop and only the right recurses.
static bool read_pieces(struct v8_heap *heap, struct v8_object string, uint32_t from, uint32_t count,
                        uint16_t *units, int depth) {
  for (int i = 0; i < MAX_STRING_PIECES && depth < MAX_STRING_DEPTH; i++) {
    if (count == 0) return true;
    if ((uint64_t)from + count > v8_string_length(heap, string)) return false;
    int representation = string.type & REPRESENTATION_MASK;
    if (representation == SEQUENTIAL || representation == EXTERNAL)
      return read_characters(heap, string, from, count, units);
    struct v8_object first = v8_field(heap, string, STRING_FIRST);
    if (representation == SLICED) {
      from += (uint32_t)v8_small_integer(v8_word(heap, string, STRING_SECOND));
    } else if (representation == CONCATENATED) {
      uint32_t split = v8_string_length(heap, first), left = from < split ? MIN(count, split - from) : 0;
      if (left < count && !read_pieces(heap, v8_field(heap, string, STRING_SECOND), from + left - split,
                                       count - left, units + left, depth + 1))
        return false;
      count = left;
    } else if (representation != THIN) {
      return false;
    }
    string = first;
  }
  return false;
}

bool v8_string_read(struct v8_heap *heap, struct v8_object string, uint32_t from, uint32_t count,
                    uint16_t *units) {
  return read_pieces(heap, string, from, count, units, 0);
}

static void append_units(GString *text, const uint16_t *units, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    gunichar character = units[i];
    if (character >> 10 == 0x36 && i + 1 < count && units[i + 1] >> 10 == 0x37)
      character = 0x10000 + ((character & 0x3ff) << 10 | (units[++i] & 0x3ff));
    if (character > 0 && character < 0x80)
      g_string_append_c(text, (char)character);
    else
      g_string_append_unichar(text, character && g_unichar_validate(character) ? character : 0xfffd);
  }
}

char *v8_string_text(struct v8_heap *heap, struct v8_object string, uint32_t from, uint32_t limit) {
  uint32_t length = v8_string_length(heap, string);
  if (from >= length) return NULL;
  uint32_t end = from + MIN(limit, length - from);
  GString *text = g_string_new(NULL);
  uint16_t units[4096];
  for (uint32_t count; from < end; from += count) {
    count = MIN(end - from, G_N_ELEMENTS(units));
    if (!v8_string_read(heap, string, from, count, units)) return g_string_free(text, true);
    append_units(text, units, count);
  }
  return g_string_free(text, false);
}
