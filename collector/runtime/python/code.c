#include "collector/runtime/python/code.h"

#include <string.h>

#define MAX_NAME_CHARACTERS 256
#define MAX_LOCALS 256
#define MAX_LINE_BYTES (4u << 20)
#define MAX_KEPT_BYTES (8u << 20)
#define INSTRUCTION_BYTES 2

enum { BYTES_DATA = 32 };
// 3.10 keeps its instructions in an object of their own, and its variables in three lists.
enum { OLD_INSTRUCTIONS = 48, OLD_FREE_NAMES = 80, OLD_CELL_NAMES = 88, OLD_NO_LINE = -128 };
// The kinds of entry in a table of locations, from 3.11. Those before the first stay on their line.
enum { ENTRY_ONE_LINE = 10, ENTRY_NO_COLUMNS = 13, ENTRY_LONG = 14, ENTRY_NONE = 15, ENTRY_START = 0x80 };

struct python_codes {
  GHashTable *by_address;
  size_t bytes;
};

static void code_free(void *data) {
  struct python_code *code = data;
  g_free(code->function);
  g_free(code->file);
  g_strfreev(code->locals);
  g_free(code->lines);
  g_free(code);
}

struct python_codes *python_codes_new(void) {
  struct python_codes *codes = g_new0(struct python_codes, 1);
  codes->by_address = g_hash_table_new_full(NULL, NULL, NULL, code_free);
  return codes;
}

void python_codes_free(struct python_codes *codes) {
  g_hash_table_unref(codes->by_address);
  g_free(codes);
}

void python_codes_begin(struct python_codes *codes) {
  if (codes->bytes < MAX_KEPT_BYTES) return;
  g_hash_table_remove_all(codes->by_address);
  codes->bytes = 0;
}

// Leading words that never change: the code's pointers from its file to its lines, its name's length and
// hash, and the size and start of its table of lines.
struct witness {
  uint64_t address;
  size_t words;
};
enum { WITNESSES = 3 };

static void find_witnesses(const struct python_layout *layout, const struct python_code *code,
                           struct witness witnesses[WITNESSES]) {
  witnesses[0] = (struct witness){code->address + layout->code_file,
                                  (layout->code_lines - layout->code_file) / WORD_BYTES + 1};
  witnesses[1] = (struct witness){code->name_object + PYTHON_SIZE, 2};
  witnesses[2] = (struct witness){code->lines_object + PYTHON_SIZE,
                                  (BYTES_DATA - PYTHON_SIZE + code->line_bytes) / WORD_BYTES};
}

static uint64_t digest_of(struct python_heap *heap, const struct python_code *code) {
  struct witness witnesses[WITNESSES];
  find_witnesses(heap->layout, code, witnesses);
  uint64_t digest = 0;
  for (size_t i = 0; i < WITNESSES; i++)
    digest = digest * 31 + memory_digest_words(heap->memory, witnesses[i].address, witnesses[i].words);
  return digest;
}

void python_codes_expect(struct python_codes *codes, struct python_heap *heap, uint64_t address) {
  const struct python_code *code = g_hash_table_lookup(codes->by_address, GSIZE_TO_POINTER(address));
  if (!code) return;
  struct witness witnesses[WITNESSES];
  find_witnesses(heap->layout, code, witnesses);
  for (size_t i = 0; i < WITNESSES; i++) memory_expect(heap->memory, witnesses[i].address);
}

static size_t add_locals(struct python_heap *heap, uint64_t names, GPtrArray *locals) {
  uint64_t count = MIN(python_length(heap, names), INT32_MAX);
  for (uint64_t i = 0; i < count && locals->len < MAX_LOCALS; i++) {
    char *name = python_text(heap, python_item(heap, names, i), MAX_NAME_CHARACTERS);
    g_ptr_array_add(locals, name ? name : g_strdup(""));
  }
  return count;
}

static void read_locals(struct python_heap *heap, struct python_code *code) {
  GPtrArray *locals = g_ptr_array_new();
  code->local_count =
      add_locals(heap, python_field(heap, code->address, heap->layout->code_local_names), locals);
  if (heap->layout->minor == 10) {
    code->local_count += add_locals(heap, python_field(heap, code->address, OLD_CELL_NAMES), locals);
    code->local_count += add_locals(heap, python_field(heap, code->address, OLD_FREE_NAMES), locals);
  }
  g_ptr_array_add(locals, NULL);
  code->locals = (char **)g_ptr_array_free(locals, false);
}

static bool read_code(struct python_heap *heap, struct python_code *code) {
  const struct python_layout *layout = heap->layout;
  uint64_t address = code->address;
  code->name_object = python_field(heap, address, layout->code_name);
  code->lines_object = python_field(heap, address, layout->code_lines);
  if (!python_is(heap, address, "code") || !python_is(heap, code->lines_object, "bytes")) return false;
  code->function =
      python_text(heap, python_field(heap, address, layout->code_qualified_name), MAX_NAME_CHARACTERS);
  code->file = python_text(heap, python_field(heap, address, layout->code_file), PATH_MAX);
  code->first_line = MAX((int32_t)python_field(heap, address, layout->code_first_line), 0);
  code->instruction_bytes =
      layout->minor == 10 ? python_field(heap, python_field(heap, address, OLD_INSTRUCTIONS), PYTHON_SIZE)
                          : python_field(heap, address, PYTHON_SIZE) * INSTRUCTION_BYTES;
  code->line_bytes = MIN(python_field(heap, code->lines_object, PYTHON_SIZE), MAX_LINE_BYTES);
  if (!code->function || !code->file) return false;
  code->lines = g_malloc(code->line_bytes + 1);
  read_locals(heap, code);
  code->digest = digest_of(heap, code);
  return memory_read(heap->memory, code->lines_object + BYTES_DATA, code->lines, code->line_bytes);
}

struct python_code *python_codes_get(struct python_codes *codes, struct python_heap *heap, uint64_t address) {
  struct python_code *code = g_hash_table_lookup(codes->by_address, GSIZE_TO_POINTER(address));
  if (!code || (code->checked != heap->walks && code->digest != digest_of(heap, code))) {
    if (codes->bytes > 4 * MAX_KEPT_BYTES) return NULL;
    code = g_new0(struct python_code, 1);
    code->address = address;
    if (!read_code(heap, code)) {
      code_free(code);
      return NULL;
    }
    codes->bytes += sizeof *code + strlen(code->function) + strlen(code->file) + code->line_bytes +
                    64 * (size_t)g_strv_length(code->locals);
    g_hash_table_insert(codes->by_address, GSIZE_TO_POINTER(address), code);
  }
  code->checked = heap->walks;
  return code;
}

// Pairs of bytes: how many bytes of instructions the entry covers, and the change of line.
static int64_t old_line(const struct python_code *code, int64_t offset) {
  int64_t line = code->first_line, end = 0;
  for (size_t at = 0; at + 1 < code->line_bytes; at += 2) {
    int8_t change = (int8_t)code->lines[at + 1];
    end += code->lines[at];
    if (change != OLD_NO_LINE) line += change;
    if (offset < end) return change == OLD_NO_LINE ? 0 : line;
  }
  return 0;
}

// Six bits to a byte, lowest first, and the sign in the lowest of all.
static int64_t signed_number(const struct python_code *code, size_t at) {
  int64_t number = 0;
  for (int shift = 0; at < code->line_bytes && shift < 36; shift += 6, at++) {
    number |= (int64_t)(code->lines[at] & 63) << shift;
    if (!(code->lines[at] & 64)) break;
  }
  return number & 1 ? -(number >> 1) : number >> 1;
}

// Only the first byte of an entry has its top bit set, so the columns that follow need no decoding.
static int64_t new_line(const struct python_code *code, int64_t offset) {
  int64_t line = code->first_line, end = 0;
  for (size_t at = 0; at < code->line_bytes; at++) {
    if (!(code->lines[at] & ENTRY_START)) continue;
    int kind = code->lines[at] >> 3 & 15;
    end += (int64_t)((code->lines[at] & 7) + 1) * INSTRUCTION_BYTES;
    if (kind == ENTRY_NO_COLUMNS || kind == ENTRY_LONG)
      line += signed_number(code, at + 1);
    else if (kind >= ENTRY_ONE_LINE && kind != ENTRY_NONE)
      line += kind - ENTRY_ONE_LINE;
    if (offset < end) return kind == ENTRY_NONE ? 0 : line;
  }
  return 0;
}

int32_t python_code_line(const struct python_code *code, int32_t minor, int64_t offset) {
  int64_t line = offset < 0    ? code->first_line
                 : minor == 10 ? old_line(code, offset)
                               : new_line(code, offset);
  return (int32_t)CLAMP(line, 0, INT32_MAX);
}

// The last of that name, since 3.10 gives a captured parameter a second slot.
int64_t python_code_slot(const struct python_code *code, const char *name) {
  int64_t slot = -1;
  for (int64_t i = 0; code->locals[i]; i++)
    if (strcmp(code->locals[i], name) == 0) slot = i;
  return slot;
}
