#include "collector/runtime/python/layout.h"

#include <glib.h>
#include <string.h>

#define OLDEST 10
#define FIRST_TO_PUBLISH 13
#define MAX_OFFSET (1u << 20)

static const struct python_layout BY_VERSION[] = {
    {.minor = 10,
     .runtime_interpreters = 32,
     .runtime_gil = 352,
     .interpreter_threads = 8,
     .interpreter_sys = 872,
     .interpreter_collecting = 816,
     .thread_frame = 24,
     .thread_call = 48,
     .call_previous = 8,
     .frame_previous = 24,
     .frame_code = 32,
     .frame_instruction = 96,
     .frame_owner = 108,
     .frame_locals = 352,
     .code_file = 104,
     .code_name = 112,
     .code_qualified_name = 112,
     .code_lines = 120,
     .code_first_line = 40,
     .code_local_names = 72,
     .generator_frame = 16,
     .tuple_items = 24,
     .ascii_text = 48,
     .unicode_text = 72},
    {.minor = 11,
     .return_opcodes = {83, 83},
     .runtime_interpreters = 40,
     .runtime_gil = 360,
     .interpreter_threads = 16,
     .interpreter_sys = 904,
     .interpreter_collecting = 848,
     .thread_call = 56,
     .call_frame = 8,
     .call_previous = 16,
     .frame_previous = 48,
     .frame_code = 32,
     .frame_instruction = 56,
     .frame_owner = 69,
     .frame_locals = 72,
     .code_file = 112,
     .code_name = 120,
     .code_qualified_name = 128,
     .code_lines = 136,
     .code_first_line = 72,
     .code_local_names = 96,
     .code_instructions = 184,
     .generator_frame = 80,
     .tuple_items = 24,
     .type_shared_keys = 872,
     .ascii_text = 48,
     .unicode_text = 72},
    {.minor = 12,
     .return_opcodes = {83, 121},
     .runtime_interpreters = 40,
     .interpreter_threads = 72,
     .interpreter_sys = 352,
     .interpreter_gil = 384,
     .interpreter_collecting = 312,
     .thread_call = 56,
     .call_previous = 8,
     .frame_previous = 8,
     .frame_instruction = 56,
     .frame_owner = 70,
     .frame_locals = 72,
     .code_file = 112,
     .code_name = 120,
     .code_qualified_name = 128,
     .code_lines = 136,
     .code_first_line = 68,
     .code_local_names = 96,
     .code_instructions = 192,
     .generator_frame = 72,
     .tuple_items = 24,
     .type_shared_keys = 880,
     .ascii_text = 40,
     .unicode_text = 56},
    {.minor = 13,
     .return_opcodes = {36, 103},
     .generator_frame = 72,
     .type_shared_keys = 880,
     .ascii_text = 40,
     .unicode_text = 56},
    {.minor = 14,
     .return_opcodes = {35, 35},
     .generator_frame = 72,
     .type_shared_keys = 880,
     .ascii_text = 40,
     .unicode_text = 56},
    {.minor = 15,
     .return_opcodes = {33, 33},
     .generator_frame = 72,
     .type_shared_keys = 888,
     .ascii_text = 40,
     .unicode_text = 56},
};

// _PyRuntime begins with the published offsets, a word each, in an order that is fixed within a version.
enum { PUBLISHED_FREE_THREADED = 2, PUBLISHED_WORDS = 96 };
#define FIELD(name) offsetof(struct python_layout, name)
static const struct {
  size_t field;
  uint8_t word[G_N_ELEMENTS(BY_VERSION) - (FIRST_TO_PUBLISH - OLDEST)];
} PUBLISHED[] = {
    {FIELD(runtime_interpreters), {5, 5, 5}},
    {FIELD(interpreter_next), {8, 8, 8}},
    {FIELD(interpreter_threads), {9, 9, 9}},
    {FIELD(interpreter_sys), {12, 13, 13}},
    {FIELD(interpreter_gil), {14, 15, 15}},
    // The sum of where the collector's state is, and where its flag is in that.
    {FIELD(interpreter_collecting), {10, 11, 11}},
    {FIELD(interpreter_collecting), {72, 82, 95}},
    {FIELD(thread_size), {19, 22, 22}},
    {FIELD(thread_frame), {23, 26, 26}},
    {FIELD(frame_previous), {29, 32, 40}},
    {FIELD(frame_code), {30, 33, 41}},
    {FIELD(frame_instruction), {31, 34, 42}},
    {FIELD(frame_locals), {32, 35, 43}},
    {FIELD(frame_owner), {33, 36, 44}},
    {FIELD(code_file), {35, 40, 48}},
    {FIELD(code_name), {36, 41, 49}},
    {FIELD(code_qualified_name), {37, 42, 50}},
    {FIELD(code_lines), {38, 43, 51}},
    {FIELD(code_first_line), {39, 44, 52}},
    {FIELD(code_local_names), {41, 46, 54}},
    {FIELD(code_instructions), {43, 48, 56}},
    {FIELD(tuple_items), {51, 57, 69}},
};

bool python_lives_in(struct image *image) {
  struct symbol symbol;
  return image_exported_symbol(image, "Py_GetVersion", &symbol) &&
         image_exported_symbol(image, "PyCode_Type", &symbol);
}

// As sys.hexversion has it, or 0.
static uint32_t version_number(struct image *image) {
  struct symbol symbol;
  size_t size;
  uint32_t number = 0;
  // The number is exported from 3.11 on, and this function from 3.10.
  if (!image_exported_symbol(image, "Py_Version", &symbol))
    return image_exported_symbol(image, "PyIter_Send", &symbol) ? 3u << 24 | OLDEST << 16 : 0;
  const uint8_t *bytes = image_bytes(image, symbol.address, &size);
  if (bytes && size >= sizeof number) memcpy(&number, bytes, sizeof number);
  return number;
}

char *python_version(struct image *image) {
  uint32_t number = version_number(image);
  if (!number) return NULL;
  return number & 0xffff ? g_strdup_printf("%u.%u.%u", number >> 24, number >> 16 & 0xff, number >> 8 & 0xff)
                         : g_strdup_printf("%u.%u", number >> 24, number >> 16 & 0xff);
}

static const struct python_layout *by_version(int32_t minor) {
  return minor >= OLDEST && minor - OLDEST < (int32_t)G_N_ELEMENTS(BY_VERSION) ? &BY_VERSION[minor - OLDEST]
                                                                               : NULL;
}

static bool add_published(struct image *image, struct python_layout *layout) {
  uint64_t words[PUBLISHED_WORDS];
  size_t size;
  const uint8_t *bytes = image_bytes(image, layout->runtime, &size);
  if (!bytes || size < sizeof words || memcmp(bytes, "xdebugpy", sizeof *words) != 0) return false;
  memcpy(words, bytes, sizeof words);
  for (size_t i = 0; i < G_N_ELEMENTS(PUBLISHED); i++) {
    uint64_t offset = words[PUBLISHED[i].word[layout->minor - FIRST_TO_PUBLISH]];
    if (offset > MAX_OFFSET) return false;
    *(uint64_t *)((char *)layout + PUBLISHED[i].field) += offset;
  }
  return !words[PUBLISHED_FREE_THREADED];
}

static void *layout_new(struct image *image, void *context) {
  (void)context;
  uint32_t number = version_number(image);
  const struct python_layout *known = number >> 24 == 3 ? by_version((int32_t)(number >> 16 & 0xff)) : NULL;
  struct symbol runtime;
  if (!known || !image_exported_symbol(image, "_PyRuntime", &runtime)) return NULL;
  struct python_layout layout = *known;
  layout.runtime = runtime.address;
  if (!image_exported_symbol(image, "_PyEval_EvalFrameDefault", &layout.evaluator) ||
      (layout.minor >= FIRST_TO_PUBLISH && !add_published(image, &layout)))
    return NULL;
  return g_memdup2(&layout, sizeof layout);
}

// An attachment is known by this function, so it cannot be g_free itself.
static void layout_free(void *layout) {
  g_free(layout);
}

const struct python_layout *python_layout_of(struct image *image) {
  return image_attachment(image, layout_new, NULL, layout_free);
}
