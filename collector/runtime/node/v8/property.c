#include "collector/runtime/node/v8/property.h"

#define MAX_NAME_UNITS 48
// An object with more is a table of data, and none that we look for.
#define MAX_PROPERTIES 256

enum { SYMBOL_TYPE = 128, SYMBOL_DESCRIPTION = 16 };
enum { OBJECT_PROPERTIES = 8, OBJECT_ELEMENTS = 16, LIST_LENGTH = 24 };
// A map's sizes are a byte each: the object's words, then the word at which its own properties begin.
enum { MAP_SIZES = 8, MAP_BITS = 16, MAP_PROTOTYPE = 24, MAP_DESCRIPTORS = 40 };
enum { DESCRIPTOR_COUNT_SHIFT = 10, DICTIONARY_BIT = 1 << 21, TEN_BITS = 1023 };
// A descriptor is a name, details and a value. A dictionary's entry is a name, a value and details.
enum { ENTRY_BYTES = 24, DESCRIPTOR_DETAILS = 8, ENTRY_VALUE = 8, DICTIONARY_COUNTERS = 3 };
enum { NOT_A_FIELD = 32, FIELD_INDEX_SHIFT = 19 };
enum { UNCLASSIFIED = -1 };

struct field {
  uint64_t key, name;
  int32_t offset;
  bool outside;  // in the object's separate store of properties
};

// Where the objects of one map keep their properties, or else where one dictionary does.
struct shape {
  uint64_t descriptors;
  uint32_t bits;
  uint64_t checked_walk;
  int kind;
  uint32_t count;
  struct field fields[];
};

static uint64_t add_unit(uint64_t key, uint16_t unit) {
  return (key ^ unit) * UINT64_C(0x100000001b3);
}

uint64_t v8_name_key(const char *name) {
  uint64_t key = 1;
  for (; *name; name++) key = add_unit(key, (uint8_t)*name);
  return key;
}

static uint64_t read_key(struct v8_heap *heap, struct v8_object name) {
  uint64_t key = v8_name_key(name.type == SYMBOL_TYPE ? "@" : "");
  if (name.type == SYMBOL_TYPE) name = v8_field(heap, name, SYMBOL_DESCRIPTION);
  uint16_t units[MAX_NAME_UNITS];
  uint32_t length = v8_string_length(heap, name);
  if (length == 0 || length > MAX_NAME_UNITS || !v8_string_read(heap, name, 0, length, units)) return 0;
  for (uint32_t i = 0; i < length; i++) key = add_unit(key, units[i]);
  return key;
}

uint64_t v8_name_key_at(struct v8_heap *heap, uint64_t pointer) {
  void *key;
  if (!g_hash_table_lookup_extended(heap->names, GSIZE_TO_POINTER(pointer), NULL, &key)) {
    key = GSIZE_TO_POINTER(read_key(heap, v8_object_at(heap, pointer)));
    g_hash_table_insert(heap->names, GSIZE_TO_POINTER(pointer), key);
  }
  return GPOINTER_TO_SIZE(key);
}

static struct shape *shape_new(struct v8_heap *heap, uint64_t address, uint32_t capacity) {
  struct shape *shape = g_malloc(sizeof *shape + capacity * sizeof *shape->fields);
  *shape = (struct shape){.checked_walk = heap->walk, .kind = UNCLASSIFIED};
  g_hash_table_insert(heap->shapes, GSIZE_TO_POINTER(address), shape);
  return shape;
}

static void add_field(struct v8_heap *heap, struct shape *shape, uint64_t name, int32_t offset,
                      bool outside) {
  uint64_t key = v8_name_key_at(heap, name);
  if (key) shape->fields[shape->count++] = (struct field){key, name, offset, outside};
}

static struct v8_object map_of(struct v8_heap *heap, struct v8_object object) {
  uint64_t map = v8_word(heap, object, 0);
  return v8_is_pointer(map) ? (struct v8_object){map - 1, heap->layout->map_type} : V8_NOTHING;
}

// Whether its prototype is Object's, or it has none.
static bool is_plain(struct v8_heap *heap, struct v8_object map) {
  struct v8_object prototype = v8_field(heap, map, MAP_PROTOTYPE);
  return v8_field(heap, map_of(heap, prototype), MAP_PROTOTYPE).type < heap->layout->object_type;
}

static struct shape *read_map(struct v8_heap *heap, struct v8_object map) {
  uint32_t bits = (uint32_t)v8_word(heap, map, MAP_BITS), count = bits >> DESCRIPTOR_COUNT_SHIFT & TEN_BITS;
  if (count > MAX_PROPERTIES || bits & DICTIONARY_BIT) count = 0;
  struct shape *shape = shape_new(heap, map.address, count);
  shape->bits = bits;
  shape->descriptors = v8_word(heap, map, MAP_DESCRIPTORS);
  if (bits & DICTIONARY_BIT && is_plain(heap, map)) shape->kind = 0;
  uint64_t sizes = v8_word(heap, map, MAP_SIZES);
  int32_t first = (uint8_t)(sizes >> 8), inside = (uint8_t)sizes - first;
  struct v8_object descriptors = count ? v8_object_at(heap, shape->descriptors) : V8_NOTHING;
  for (int64_t i = 0; i < count && v8_exists(descriptors); i++) {
    int64_t entry = heap->layout->descriptors_data + i * ENTRY_BYTES;
    uint64_t details = v8_word(heap, descriptors, entry + DESCRIPTOR_DETAILS);
    if (!v8_is_small_integer(details) || v8_small_integer(details) & NOT_A_FIELD) continue;
    int32_t index = v8_small_integer(details) >> FIELD_INDEX_SHIFT & TEN_BITS;
    add_field(heap, shape, v8_word(heap, descriptors, entry),
              index < inside ? (first + index) * 8 : V8_ARRAY_DATA + (index - inside) * 8, index >= inside);
  }
  return shape;
}

// A dictionary changes in place, so it is read again in each walk.
static struct shape *dictionary_shape(struct v8_heap *heap, struct v8_object dictionary) {
  struct shape *shape = g_hash_table_lookup(heap->shapes, GSIZE_TO_POINTER(dictionary.address + 1));
  if (shape && shape->checked_walk == heap->walk) return shape;
  int32_t header = DICTIONARY_COUNTERS + heap->layout->dictionary_prefix;
  int32_t capacity = ((int32_t)v8_array_length(heap, dictionary) - header) * 8 / ENTRY_BYTES;
  if (capacity < 0 || capacity > 2 * MAX_PROPERTIES) capacity = 0;
  shape = shape_new(heap, dictionary.address + 1, (uint32_t)capacity);
  for (int32_t i = 0, entry = V8_ARRAY_DATA + header * 8; i < capacity; i++, entry += ENTRY_BYTES)
    add_field(heap, shape, v8_word(heap, dictionary, entry), entry + ENTRY_VALUE, true);
  return shape;
}

// Another map may have taken the place of one that is remembered, which costs a read to rule out.
static struct shape *map_shape(struct v8_heap *heap, struct v8_object object, bool certain) {
  if (!heap->layout->knows_objects || object.type < heap->layout->object_type || !v8_exists(object))
    return NULL;
  struct v8_object map = map_of(heap, object);
  struct shape *shape = g_hash_table_lookup(heap->shapes, GSIZE_TO_POINTER(map.address));
  if (shape && (!certain || shape->checked_walk == heap->walk)) return shape;
  if (!shape || shape->descriptors != v8_word(heap, map, MAP_DESCRIPTORS) ||
      shape->bits != (uint32_t)v8_word(heap, map, MAP_BITS))
    return read_map(heap, map);
  shape->checked_walk = heap->walk;
  return shape;
}

static struct shape *shape_of(struct v8_heap *heap, struct v8_object object) {
  struct shape *shape = map_shape(heap, object, true);
  return shape && shape->bits & DICTIONARY_BIT
             ? dictionary_shape(heap, v8_field(heap, object, OBJECT_PROPERTIES))
             : shape;
}

static const struct field *find_field(struct v8_heap *heap, struct v8_object object, const char *name) {
  const struct shape *shape = shape_of(heap, object);
  uint64_t key = v8_name_key(name);
  for (uint32_t i = 0; shape && i < shape->count; i++)
    if (shape->fields[i].key == key) return &shape->fields[i];
  return NULL;
}

static uint64_t value_of(struct v8_heap *heap, struct v8_object object, const struct field *field) {
  if (field && field->outside) object = v8_field(heap, object, OBJECT_PROPERTIES);
  return field && v8_exists(object) ? v8_word(heap, object, field->offset) : V8_NO_WORD;
}

uint64_t v8_property_word(struct v8_heap *heap, struct v8_object object, const char *name) {
  return value_of(heap, object, find_field(heap, object, name));
}

struct v8_object v8_property(struct v8_heap *heap, struct v8_object object, const char *name) {
  return v8_object_at(heap, v8_property_word(heap, object, name));
}

bool v8_has_property(struct v8_heap *heap, struct v8_object object, const char *name) {
  return find_field(heap, object, name) != NULL;
}

void v8_each_property(struct v8_heap *heap, struct v8_object object, v8_property_visitor *visit,
                      void *context) {
  const struct shape *shape = shape_of(heap, object);
  for (uint32_t i = 0; shape && i < shape->count; i++) {
    struct v8_object name = v8_object_at(heap, shape->fields[i].name);
    if (v8_string_length(heap, name))
      visit(name, v8_object_at(heap, value_of(heap, object, &shape->fields[i])), context);
  }
}

int v8_classify(struct v8_heap *heap, struct v8_object object,
                int (*classify)(struct v8_heap *heap, struct v8_object object)) {
  struct shape *shape = map_shape(heap, object, false);
  if (!shape || shape->kind == 0) return 0;
  shape = shape_of(heap, object);
  if (shape->kind == UNCLASSIFIED) shape->kind = classify(heap, object);
  return shape->kind;
}

uint32_t v8_list_length(struct v8_heap *heap, struct v8_object list) {
  uint64_t length = list.type == heap->layout->array_type ? v8_word(heap, list, LIST_LENGTH) : 0;
  return v8_is_small_integer(length) ? (uint32_t)MAX(v8_small_integer(length), 0) : 0;
}

struct v8_object v8_list_element(struct v8_heap *heap, struct v8_object list, int32_t index) {
  if ((uint32_t)index >= v8_list_length(heap, list)) return V8_NOTHING;
  struct v8_object elements = v8_field(heap, list, OBJECT_ELEMENTS);
  return elements.type == heap->layout->fixed_array_type ? v8_array_element(heap, elements, index)
                                                         : V8_NOTHING;
}

bool v8_has_elements(struct v8_heap *heap, struct v8_object object) {
  return object.type >= heap->layout->object_type &&
         v8_array_length(heap, v8_field(heap, object, OBJECT_ELEMENTS)) > 0;
}
