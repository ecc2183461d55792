#include "collector/runtime/python/builtin.h"

#define MAX_OPERANDS 12
#define MAX_METHODS 32
#define MAX_NAME_CHARACTERS 64

enum { FUNCTION_DEFINITION = 16, FUNCTION_SELF = 24, FUNCTION_MODULE = 32 };
enum { DESCRIPTOR_TYPE = 16, DESCRIPTOR_DEFINITION = 40 };
enum { DEFINITION_NAME = 0, DEFINITION_CODE = 8, DEFINITION_BYTES = 32 };
enum { TYPE_CALL = 128, TYPE_METHODS = 232 };
enum { PATTERN_SOURCE = 48 };

static bool is_among(uint64_t code, const uint64_t *functions, size_t count, size_t *index) {
  for (*index = 0; code && *index < count; ++*index)
    if (functions[*index] == code) return true;
  return false;
}

// A method is called as its descriptor with the object next to it, unless it was bound earlier.
static bool try_function(struct python_heap *heap, const struct python_frame *frame, uint64_t slot,
                         const uint64_t *functions, size_t count, struct python_builtin *builtin) {
  uint64_t callable = python_frame_operand(heap, frame, slot);
  bool bound = python_is(heap, callable, "builtin_function_or_method");
  if (!bound && !python_is(heap, callable, "method_descriptor")) return false;
  uint64_t definition = python_field(heap, callable, bound ? FUNCTION_DEFINITION : DESCRIPTOR_DEFINITION);
  if (!is_among(python_field(heap, definition, DEFINITION_CODE), functions, count, &builtin->index))
    return false;
  uint64_t self =
      bound ? python_field(heap, callable, FUNCTION_SELF) : python_frame_operand(heap, frame, slot + 1);
  g_autofree char *name = python_c_text(heap, python_field(heap, definition, DEFINITION_NAME));
  g_autofree char *owner =
      bound ? python_text(heap, python_field(heap, callable, FUNCTION_MODULE), MAX_NAME_CHARACTERS) : NULL;
  if (!name) return false;
  if (!owner) {
    uint64_t type = !bound                          ? python_field(heap, callable, DESCRIPTOR_TYPE)
                    : python_is(heap, self, "type") ? self
                                                    : python_field(heap, self, PYTHON_TYPE);
    owner = g_strdup(python_type_name(heap, type));
  }
  builtin->name = !*owner || g_str_equal(owner, "builtins") ? g_steal_pointer(&name)
                                                            : g_strconcat(owner, ".", name, NULL);
  builtin->pattern = python_is(heap, self, "re.Pattern") ? python_field(heap, self, PATTERN_SOURCE) : 0;
  return true;
}

// Such as the objects that encode and decode JSON.
static bool try_object(struct python_heap *heap, uint64_t callable, const uint64_t *functions, size_t count,
                       struct python_builtin *builtin) {
  uint64_t type = python_field(heap, callable, PYTHON_TYPE);
  if (!*python_type_name(heap, type) || python_is(heap, callable, "type") ||
      python_is(heap, callable, "function") || python_is(heap, callable, "builtin_function_or_method") ||
      !is_among(python_field(heap, type, TYPE_CALL), functions, count, &builtin->index))
    return false;
  builtin->name = g_strdup(python_type_name(heap, type));
  builtin->pattern = 0;
  return true;
}

bool python_builtin_find(struct python_heap *heap, const struct python_frame *frame,
                         const uint64_t *functions, size_t count, struct python_builtin *builtin) {
  for (uint64_t slot = 0; frame->code && slot < MAX_OPERANDS; slot++)
    if (try_function(heap, frame, slot, functions, count, builtin) ||
        try_object(heap, python_frame_operand(heap, frame, slot), functions, count, builtin))
      return true;
  return false;
}

bool python_builtin_is_method(struct python_heap *heap, uint64_t object, const uint64_t *functions,
                              size_t count) {
  uint64_t definition = python_field(heap, python_field(heap, object, PYTHON_TYPE), TYPE_METHODS);
  for (size_t i = 0, index; i < MAX_METHODS && python_field(heap, definition, DEFINITION_NAME);
       i++, definition += DEFINITION_BYTES)
    if (is_among(python_field(heap, definition, DEFINITION_CODE), functions, count, &index)) return true;
  return false;
}
