#include "collector/runtime/node/v8/closure.h"

#include "collector/runtime/node/v8/function.h"
#include "collector/runtime/node/v8/property.h"

#define MAX_SCOPE_DEPTH 8
#define MAX_VARIABLES 1024

// The types of contexts, counted from the first.
enum { AWAIT_CONTEXT = 0, BLOCK_CONTEXT = 1, FUNCTION_CONTEXT = 5, CONTEXT_TYPES = 10 };
enum { CONTEXT_SCOPE = 16, CONTEXT_OUTER = 24, CONTEXT_VARIABLES = 32, CONTEXT_HEADER_SLOTS = 2 };
enum { CELL_VALUE = 8, BOUND_TARGET = 24, BOUND_RECEIVER = 32 };
// From this many variables on, a scope has one hash table of names and indexes in place of a row of names.
enum { SCOPE_FLAGS = 8, SCOPE_VARIABLE_COUNT = 24, MAX_INLINED_NAMES = 75, TABLE_COUNTERS = 3 };
// A scope that calls `eval` has a slot more before its variables.
enum { CALLS_EVAL = 1 << 4 };
// The bits that describe a variable.
enum { MAYBE_ASSIGNED = 1 << 5, NO_PARAMETER = 0xffff << 6 };

struct v8_object v8_closure_context(struct v8_heap *heap, struct v8_object function) {
  return v8_is_function(heap, function) && heap->layout->knows_objects
             ? v8_field(heap, function, heap->layout->function_context)
             : V8_NOTHING;
}

struct v8_object v8_closure_shared(struct v8_heap *heap, struct v8_object function) {
  if (!v8_is_function(heap, function)) return V8_NOTHING;
  struct v8_object shared = v8_field(heap, function, heap->layout->function_shared);
  return shared.type == heap->layout->shared_type ? shared : V8_NOTHING;
}

struct v8_object v8_bound_target(struct v8_heap *heap, struct v8_object function) {
  return function.type == heap->layout->bound_function_type ? v8_field(heap, function, BOUND_TARGET)
                                                            : V8_NOTHING;
}

struct v8_object v8_bound_receiver(struct v8_heap *heap, struct v8_object function) {
  return function.type == heap->layout->bound_function_type ? v8_field(heap, function, BOUND_RECEIVER)
                                                            : V8_NOTHING;
}

static int32_t context_type(struct v8_heap *heap, struct v8_object context) {
  return context.type - heap->layout->first_context_type;
}

bool v8_context_is_await(struct v8_heap *heap, struct v8_object context) {
  return context_type(heap, context) == AWAIT_CONTEXT;
}

int32_t v8_context_size(struct v8_heap *heap, struct v8_object context) {
  int32_t type = context_type(heap, context);
  return type == AWAIT_CONTEXT || type == BLOCK_CONTEXT || type == FUNCTION_CONTEXT
             ? (int32_t)v8_array_length(heap, context) - CONTEXT_HEADER_SLOTS
             : 0;
}

struct v8_object v8_context_outer(struct v8_heap *heap, struct v8_object context) {
  int32_t type = context_type(heap, context);
  return type >= 0 && type < CONTEXT_TYPES ? v8_field(heap, context, CONTEXT_OUTER) : V8_NOTHING;
}

uint64_t v8_context_word(struct v8_heap *heap, struct v8_object context, int32_t index) {
  if (index < 0 || index >= v8_context_size(heap, context)) return V8_NO_WORD;
  uint64_t word = v8_word(heap, context, CONTEXT_VARIABLES + (int64_t)index * 8);
  if (heap->layout->context_cell_type == V8_ABSENT) return word;
  struct v8_object cell = v8_object_at(heap, word);
  return cell.type == heap->layout->context_cell_type ? v8_word(heap, cell, CELL_VALUE) : word;
}

static uint64_t scope_word(struct v8_heap *heap, const struct v8_scope *scope, int64_t index) {
  return memory_word(heap->memory,
                     scope->address + 8 + (uint64_t)(heap->layout->scope_first_variable + index) * 8);
}

static int32_t index_in(struct v8_heap *heap, const struct v8_scope *scope, uint64_t key) {
  if (scope->count < MAX_INLINED_NAMES) {
    for (int32_t i = 0; i < scope->count; i++)
      if (v8_name_key_at(heap, scope_word(heap, scope, i)) == key) return i;
    return -1;
  }
  struct v8_object table = v8_object_at(heap, scope_word(heap, scope, 0));
  int64_t length = MIN(v8_array_length(heap, table), 8 * MAX_VARIABLES);
  for (int64_t i = TABLE_COUNTERS; i + 1 < length; i += 2)
    if (v8_name_key_at(heap, v8_word(heap, table, V8_ARRAY_DATA + i * 8)) == key)
      return v8_small_integer(v8_word(heap, table, V8_ARRAY_DATA + (i + 1) * 8));
  return -1;
}

static struct v8_scope *read_scope(struct v8_heap *heap, struct v8_object info, bool of_function) {
  uint64_t flags = v8_word(heap, info, SCOPE_FLAGS);
  // Newer versions keep them bare.
  if (heap->layout->scope_first_variable <= 3) flags = (uint64_t)v8_small_integer(flags);
  int32_t count = v8_small_integer(v8_word(heap, info, SCOPE_VARIABLE_COUNT));
  if (info.type != heap->layout->scope_info_type || flags & CALLS_EVAL || count < 0 || count > MAX_VARIABLES)
    return NULL;
  struct v8_scope *scope = g_new(struct v8_scope, 1);
  *scope = (struct v8_scope){info.address, count, of_function && v8_scope_start(heap, info) == 0, 0, 0};
  if (scope->top_level || count > V8_MAX_LISTED_VARIABLES) return scope;
  for (int32_t i = 0; i < count; i++) {
    int32_t bits = v8_small_integer(scope_word(heap, scope, count + i));
    scope->reassigned |= (uint64_t)((bits & MAYBE_ASSIGNED) != 0) << i;
    scope->parameters |= (uint64_t)((bits & NO_PARAMETER) != NO_PARAMETER) << i;
  }
  return scope;
}

const struct v8_scope *v8_context_scope(struct v8_heap *heap, struct v8_object context) {
  int32_t size = v8_context_size(heap, context);
  if (size <= 0) return NULL;
  uint64_t pointer = v8_word(heap, context, CONTEXT_SCOPE);
  struct v8_scope *scope = g_hash_table_lookup(heap->scopes, GSIZE_TO_POINTER(pointer));
  if (!scope && (scope = read_scope(heap, v8_object_at(heap, pointer),
                                    context_type(heap, context) == FUNCTION_CONTEXT)))
    g_hash_table_insert(heap->scopes, GSIZE_TO_POINTER(pointer), scope);
  // A function expression that uses its own name has that in one more slot.
  return scope && (size == scope->count || size == scope->count + 1) ? scope : NULL;
}

uint64_t v8_variable_word(struct v8_heap *heap, struct v8_object context, const char *name) {
  uint64_t key = v8_name_key(name);
  for (int depth = 0; depth < MAX_SCOPE_DEPTH; depth++, context = v8_context_outer(heap, context)) {
    const struct v8_scope *scope = v8_context_scope(heap, context);
    int32_t index = scope ? index_in(heap, scope, key) : -1;
    if (index >= 0) return v8_context_word(heap, context, index);
  }
  return V8_NO_WORD;
}

struct v8_object v8_variable(struct v8_heap *heap, struct v8_object context, const char *name) {
  return v8_object_at(heap, v8_variable_word(heap, context, name));
}
