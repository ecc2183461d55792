// Where one build of V8 keeps what a stack walk needs. Most comes from the v8dbg_* constants that V8 exports
// for debuggers, and the rest from a table by version. Offsets are bytes from an object's start.
#pragma once

#include "collector/proc/image.h"

// A constant that this V8 does not have, and which equals no type.
#define V8_ABSENT (-1000)

struct v8_layout {
  int32_t version;  // 1204 for 12.4

  int32_t map_type, bytecode_type, byte_array_type, trusted_byte_array_type, code_type,
      instruction_stream_type, debug_info_type, first_function_type, last_function_type,
      interpreter_data_type, regexp_type, regexp_data_type, scope_info_type, script_type, shared_type,
      shared_wrapper_type, fixed_array_type, trusted_array_type, protected_array_type;

  int32_t function_shared, shared_name, shared_script, scope_first_variable, regexp_source,
      regexp_data_source;
  int32_t bytecode_data, bytecode_positions;
  int32_t code_data, code_positions, code_start, code_size, code_flags;
  int32_t baseline_kind, regexp_kind, regexp_frame, wasm_frame;
  int32_t deopt_literals, deopt_shared, deopt_inlining;
  // How many flags share a position table's code offsets; 0 for a V8 whose tables we do not know.
  int32_t position_flag_bits;

  // False for a V8 whose objects, closures and promises we do not know. Its stacks can still be read.
  bool knows_objects;
  int32_t first_uncompiled_type, last_uncompiled_type, first_context_type, context_cell_type, number_type,
      object_type, array_type, bound_function_type, promise_type, reaction_type, capability_type,
      async_function_type, async_generator_type, generator_request_type, thenable_job_type;
  int32_t function_context, shared_parameter_count, descriptors_data, dictionary_prefix, typed_array_data;
  int32_t job_fields;  // where those of a promise's reaction or of a microtask begin
  int32_t stub_frame;

  // Each bytecode's size at each of three operand widths. NULL where stripped.
  const uint8_t *bytecode_sizes;
  size_t bytecode_count;
};

// Lives as long as the image. NULL for a V8 that cannot be read.
const struct v8_layout *v8_layout_of(struct image *image);
