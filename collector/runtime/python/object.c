#include "collector/runtime/python/object.h"

#include <string.h>

#define TYPES_LIFE_WALKS 256
#define MAX_BASES 12
#define MAX_MEMBERS 64
#define MAX_DICT_ENTRIES 32768
#define MAX_C_TEXT 96

enum {
  TYPE_NAME = 24,
  TYPE_BASIC_SIZE = 32,
  TYPE_FLAGS = 168,
  TYPE_MEMBERS = 240,
  TYPE_BASE = 256,
  TYPE_DICT_OFFSET = 288
};
enum { FLAG_INLINE_VALUES = 1 << 2, FLAG_MANAGED_DICT = 1 << 4, FLAG_READY = 1 << 12 };
enum { STRING_STATE = 32, STATE_COMPACT = 1 << 5, STATE_ASCII = 1 << 6 };
enum { LIST_ITEMS = 24, CELL_CONTENT = 16, DICT_KEYS = 32, DICT_VALUES = 40 };
// Before an instance whose dictionary Python manages. 3.11 keeps bare values apart, and 3.12 marks them.
enum { MANAGED_DICT = -24, MANAGED_VALUES = -32 };
// From 3.13 an array of values has a header.
enum { VALUES_VALID = 3, VALUES_HEADER = 8 };

// PyMemberDef
struct member {
  uint64_t name;
  int32_t type;
  uint64_t offset, flags, doc;
};
enum { MEMBER_OBJECT = 6, MEMBER_OBJECT_OR_ERROR = 16 };

// The entries of a dictionary. Instances of one class share their keys, and then have their values apart.
struct entries {
  uint64_t first_key, stride, count, values;
};

void python_heap_begin(struct python_heap *heap, struct memory *memory, const struct python_layout *layout,
                       uint64_t runtime) {
  heap->memory = memory;
  heap->layout = layout;
  heap->runtime = runtime;
  if (++heap->walks % TYPES_LIFE_WALKS == 0) memset(heap->types, 0, sizeof heap->types);
}

uint64_t python_field(struct python_heap *heap, uint64_t address, uint64_t offset) {
  return address ? memory_word(heap->memory, address + offset) : 0;
}

static bool read_c_text(struct python_heap *heap, uint64_t address, char *text, size_t size) {
  for (size_t i = 0; i < size && memory_read(heap->memory, address + i, &text[i], 1); i++) {
    if (!text[i]) return true;
    if (!g_ascii_isgraph(text[i])) text[i] = '?';
    if (i + 1 < size) continue;
    text[i] = '\0';
    return true;
  }
  return false;
}

char *python_c_text(struct python_heap *heap, uint64_t address) {
  char text[MAX_C_TEXT];
  return read_c_text(heap, address, text, sizeof text) ? g_strdup(text) : NULL;
}

// NULL if it is none. It lives until the next call.
static const struct python_type *type_at(struct python_heap *heap, uint64_t address) {
  if (!address || address % WORD_BYTES) return NULL;
  struct python_type *known = &heap->types[address % G_N_ELEMENTS(heap->types)], type = {.address = address};
  if (known->address == address) return known;
  type.flags = python_field(heap, address, TYPE_FLAGS);
  if (!(type.flags & FLAG_READY) ||
      !read_c_text(heap, python_field(heap, address, TYPE_NAME), type.name, sizeof type.name))
    return NULL;
  type.base = python_field(heap, address, TYPE_BASE);
  type.basic_size = python_field(heap, address, TYPE_BASIC_SIZE);
  type.members = python_field(heap, address, TYPE_MEMBERS);
  type.dict_offset = (int64_t)python_field(heap, address, TYPE_DICT_OFFSET);
  *known = type;
  return known;
}

static const struct python_type *type_of(struct python_heap *heap, uint64_t object) {
  return object % WORD_BYTES ? NULL : type_at(heap, python_field(heap, object, PYTHON_TYPE));
}

const char *python_type_name(struct python_heap *heap, uint64_t type) {
  const struct python_type *found = type_at(heap, type);
  return found ? found->name : "";
}

bool python_is(struct python_heap *heap, uint64_t object, const char *type_name) {
  const struct python_type *type = type_of(heap, object);
  for (int i = 0; type && i < MAX_BASES; i++, type = type_at(heap, type->base))
    if (strcmp(type->name, type_name) == 0) return true;
  return false;
}

char *python_text(struct python_heap *heap, uint64_t string, size_t limit) {
  if (!python_is(heap, string, "str")) return NULL;
  uint64_t state = python_field(heap, string, STRING_STATE), width = state >> 2 & 7;
  size_t length = MIN(python_field(heap, string, PYTHON_SIZE), limit);
  // An instance of a subclass points to its characters.
  uint64_t data = !(state & STATE_COMPACT) ? python_field(heap, string, heap->layout->unicode_text)
                                           : string + (state & STATE_ASCII ? heap->layout->ascii_text
                                                                           : heap->layout->unicode_text);
  if (width != 1 && width != 2 && width != 4) return NULL;
  g_autofree uint8_t *units = g_malloc(length * width + 1);
  if (!memory_read(heap->memory, data, units, length * width)) return NULL;
  GString *text = g_string_sized_new(length);
  for (size_t i = 0; i < length; i++) {
    gunichar character = 0;
    memcpy(&character, units + i * width, width);
    g_string_append_unichar(text, character && g_unichar_validate(character) ? character : 0xfffd);
  }
  return g_string_free(text, false);
}

bool python_text_is(struct python_heap *heap, uint64_t string, const char *text) {
  char found[MAX_C_TEXT];
  size_t length = strlen(text);
  return length <= sizeof found && python_field(heap, string, PYTHON_SIZE) == length &&
         memory_read(heap->memory, string + heap->layout->ascii_text, found, length) &&
         memcmp(found, text, length) == 0 && python_is(heap, string, "str");
}

uint64_t python_length(struct python_heap *heap, uint64_t sequence) {
  return python_is(heap, sequence, "tuple") || python_is(heap, sequence, "list")
             ? python_field(heap, sequence, PYTHON_SIZE)
             : 0;
}

uint64_t python_item(struct python_heap *heap, uint64_t sequence, uint64_t index) {
  if (index >= python_length(heap, sequence)) return 0;
  uint64_t items = python_is(heap, sequence, "tuple") ? sequence + heap->layout->tuple_items
                                                      : python_field(heap, sequence, LIST_ITEMS);
  return python_field(heap, items, index * WORD_BYTES);
}

uint64_t python_uncell(struct python_heap *heap, uint64_t object) {
  return python_is(heap, object, "cell") ? python_field(heap, object, CELL_CONTENT) : object;
}

// An entry is a key and a value, after a hash unless all keys are strings. Entries follow a table of indices.
static struct entries entries_of_keys(struct python_heap *heap, uint64_t keys, uint64_t values) {
  struct entries entries = {.stride = 3 * WORD_BYTES, .values = values};
  uint64_t sizes = python_field(heap, keys, 8);
  if (heap->layout->minor == 10) {
    entries.count = python_field(heap, keys, 32);
    entries.first_key = keys + 40 +
                        sizes * (sizes <= UINT8_MAX    ? 1
                                 : sizes <= UINT16_MAX ? 2
                                                       : 4) +
                        WORD_BYTES;
  } else {
    bool hashed = (sizes >> 16 & 0xff) == 0;
    entries.count = python_field(heap, keys, 24);
    entries.first_key = keys + 32 + (UINT64_C(1) << (sizes >> 8 & 31)) + (hashed ? WORD_BYTES : 0);
    if (!hashed) entries.stride -= WORD_BYTES;
  }
  if (values && heap->layout->minor >= 13) entries.values += VALUES_HEADER;
  entries.count = MIN(entries.count, MAX_DICT_ENTRIES);
  return entries;
}

static struct entries entries_of(struct python_heap *heap, uint64_t dict) {
  if (!python_is(heap, dict, "dict")) return (struct entries){0};
  return entries_of_keys(heap, python_field(heap, dict, DICT_KEYS), python_field(heap, dict, DICT_VALUES));
}

static uint64_t value_at(struct python_heap *heap, struct entries entries, uint64_t index) {
  return entries.values ? python_field(heap, entries.values, index * WORD_BYTES)
                        : python_field(heap, entries.first_key, index * entries.stride + WORD_BYTES);
}

static uint64_t look_up(struct python_heap *heap, struct entries entries, const char *name) {
  __typeof__(&heap->keys[0]) known = &heap->keys[g_str_hash(name) % G_N_ELEMENTS(heap->keys)];
  for (int by_text = known->name != name; by_text < 2; by_text++) {
    for (uint64_t i = 0; i < entries.count; i++) {
      uint64_t key = python_field(heap, entries.first_key, i * entries.stride);
      if ((!by_text && key != known->string) || !python_text_is(heap, key, name)) continue;
      known->name = name;
      known->string = key;
      return value_at(heap, entries, i);
    }
  }
  return 0;
}

uint64_t python_dict_get(struct python_heap *heap, uint64_t dict, const char *name) {
  return look_up(heap, entries_of(heap, dict), name);
}

size_t python_dict_values(struct python_heap *heap, uint64_t dict, uint64_t *values, size_t capacity) {
  struct entries entries = entries_of(heap, dict);
  size_t count = 0;
  for (uint64_t i = 0; i < entries.count && count < capacity; i++) {
    values[count] = value_at(heap, entries, i);
    count += values[count] != 0;
  }
  return count;
}

static struct entries entries_of_instance(struct python_heap *heap, uint64_t object,
                                          struct python_type type) {
  int32_t minor = heap->layout->minor;
  if (minor == 10 || !(type.flags & FLAG_MANAGED_DICT))
    return entries_of(heap,
                      type.dict_offset > 0 ? python_field(heap, object, (uint64_t)type.dict_offset) : 0);
  uint64_t dict = python_field(heap, object, (uint64_t)MANAGED_DICT), values = 0;
  if (minor == 11) values = python_field(heap, object, (uint64_t)MANAGED_VALUES);
  if (minor == 12 && dict & 1) values = dict + 1;
  if (minor >= 13 && type.flags & FLAG_INLINE_VALUES &&
      python_field(heap, object, type.basic_size) >> 8 * VALUES_VALID & 0xff)
    values = object + type.basic_size;
  return values
             ? entries_of_keys(heap, python_field(heap, type.address, heap->layout->type_shared_keys), values)
             : entries_of(heap, dict);
}

static uint64_t slot_of(struct python_heap *heap, uint64_t object, uint64_t members, const char *name) {
  struct member member;
  char text[MAX_C_TEXT];
  for (int i = 0; i < MAX_MEMBERS && memory_read(heap->memory, members, &member, sizeof member) &&
                  read_c_text(heap, member.name, text, sizeof text);
       i++, members += sizeof member)
    if ((member.type == MEMBER_OBJECT || member.type == MEMBER_OBJECT_OR_ERROR) && strcmp(text, name) == 0)
      return python_field(heap, object, member.offset);
  return 0;
}

uint64_t python_attribute(struct python_heap *heap, uint64_t object, const char *name) {
  const struct python_type *type = type_of(heap, object);
  uint64_t value = type ? look_up(heap, entries_of_instance(heap, object, *type), name) : 0;
  type = type_of(heap, object);
  for (int i = 0; !value && type && i < MAX_BASES; i++, type = type_at(heap, type->base))
    value = slot_of(heap, object, type->members, name);
  return value;
}

uint64_t python_sys(struct python_heap *heap, uint64_t interpreter, const char *name) {
  return python_dict_get(heap, python_field(heap, interpreter, heap->layout->interpreter_sys), name);
}
