#include "collector/runtime/node/v8/layout.h"

#include <glib.h>
#include <string.h>

#define PREFIX "v8dbg_"
#define OLDEST_VERSION 1000
#define NEWEST_VERSION 1406
// From here on, a promise's reaction and a microtask begin with a word of the embedder's.
#define EMBEDDER_DATA_FIRST_VERSION 1200
#define OPERAND_WIDTHS 3

// What is not exported, or not in every version. A row holds from its version up to the next row's.
static const struct v8_layout DEFAULTS[] = {
    {.version = OLDEST_VERSION,
     .bytecode_positions = 32,
     .code_data = 16,
     .code_positions = 24,
     .regexp_kind = 3,
     .position_flag_bits = 1,
     .deopt_literals = 2,
     .deopt_shared = 6,
     .deopt_inlining = 7},
    {.version = 1103,
     .bytecode_positions = 32,
     .code_data = 16,
     .code_positions = 24,
     .code_start = 40,
     .code_flags = 48,
     .code_size = 56,
     .regexp_kind = 3,
     .position_flag_bits = 1},
    {.version = 1204,
     .bytecode_positions = 24,
     .code_data = 8,
     .code_positions = 16,
     .regexp_kind = 3,
     .position_flag_bits = 1},
    {.version = 1400,
     .bytecode_positions = 24,
     .code_data = 8,
     .code_positions = 16,
     .regexp_kind = 4,
     .position_flag_bits = 2},
};

#define FIELD(name) offsetof(struct v8_layout, name)

// A name that ends in "__" is a prefix, as the type that follows it changes between versions.
static const struct constant {
  const char *name;
  size_t field;
  bool optional;
} CONSTANTS[] = {
    {"type_Map__MAP_TYPE", FIELD(map_type), false},
    {"type_BytecodeArray__", FIELD(bytecode_type), false},
    {"type_ByteArray__", FIELD(byte_array_type), false},
    {"type_TrustedByteArray__", FIELD(trusted_byte_array_type), true},
    {"type_Code__", FIELD(code_type), false},
    {"type_InstructionStream__", FIELD(instruction_stream_type), true},
    {"type_DebugInfo__", FIELD(debug_info_type), true},
    {"type_JSFunction__JS_FUNCTION_TYPE", FIELD(first_function_type), false},
    {"LastJSFunctionType", FIELD(last_function_type), true},
    {"type_InterpreterData__", FIELD(interpreter_data_type), true},
    {"type_JSRegExp__", FIELD(regexp_type), true},
    {"type_IrRegExpData__", FIELD(regexp_data_type), true},
    {"type_ScopeInfo__", FIELD(scope_info_type), false},
    {"type_Script__", FIELD(script_type), false},
    {"type_SharedFunctionInfo__", FIELD(shared_type), false},
    {"type_SharedFunctionInfoWrapper__", FIELD(shared_wrapper_type), true},
    {"type_FixedArray__FIXED_ARRAY_TYPE", FIELD(fixed_array_type), false},
    {"type_TrustedFixedArray__", FIELD(trusted_array_type), true},
    {"type_ProtectedFixedArray__", FIELD(protected_array_type), true},
    {"class_JSFunction__shared__", FIELD(function_shared), false},
    {"class_SharedFunctionInfo__name_or_scope_info__", FIELD(shared_name), false},
    {"class_SharedFunctionInfo__script__", FIELD(shared_script), false},
    {"class_SharedFunctionInfo__script_or_debug_info__", FIELD(shared_script), false},
    {"scopeinfo_idx_first_vars", FIELD(scope_first_variable), false},
    {"class_JSRegExp__source__", FIELD(regexp_source), true},
    {"class_RegExpData__source__", FIELD(regexp_data_source), true},
    {"class_BytecodeArray__data__", FIELD(bytecode_data), false},
    {"class_Code__instruction_start__", FIELD(code_start), false},
    {"class_Code__instruction_size__", FIELD(code_size), false},
    {"class_Code__flags__", FIELD(code_flags), false},
    {"CodeKindBaseline", FIELD(baseline_kind), false},
    {"frametype_IrregexpFrame", FIELD(regexp_frame), true},
    {"frametype_WasmFrame", FIELD(wasm_frame), true},
    {"DeoptimizationDataLiteralArrayIndex", FIELD(deopt_literals), false},
    {"DeoptimizationDataSharedFunctionInfoIndex", FIELD(deopt_shared), false},
    {"DeoptimizationDataWrappedSharedFunctionInfoIndex", FIELD(deopt_shared), false},
    {"DeoptimizationDataInliningPositionsIndex", FIELD(deopt_inlining), false},
    {"type_ContextCell__", FIELD(context_cell_type), true},
    {"type_HeapNumber__", FIELD(number_type), true},
    {"type_JSObject__JS_OBJECT_TYPE", FIELD(object_type), true},
    {"type_JSArray__", FIELD(array_type), true},
    {"type_JSBoundFunction__", FIELD(bound_function_type), true},
    {"type_JSPromise__", FIELD(promise_type), true},
    {"type_PromiseReaction__", FIELD(reaction_type), true},
    {"type_PromiseCapability__", FIELD(capability_type), true},
    {"type_JSAsyncFunctionObject__", FIELD(async_function_type), true},
    {"type_JSAsyncGeneratorObject__", FIELD(async_generator_type), true},
    {"type_PromiseResolveThenableJobTask__", FIELD(thenable_job_type), true},
    {"type_AsyncGeneratorRequest__", FIELD(generator_request_type), true},
    {"type_UncompiledDataWithPreparseData__", FIELD(first_uncompiled_type), true},
    {"type_UncompiledDataWithoutPreparseDataWithJob__", FIELD(last_uncompiled_type), true},
    {"FirstContextType", FIELD(first_context_type), true},
    {"class_JSFunction__context__", FIELD(function_context), true},
    {"class_SharedFunctionInfo__internal_formal_parameter_count__", FIELD(shared_parameter_count), true},
    {"class_DescriptorArray__header_size__", FIELD(descriptors_data), true},
    {"namedictionaryshape_prefix_size", FIELD(dictionary_prefix), true},
    {"class_JSTypedArray__external_pointer__", FIELD(typed_array_data), true},
    {"frametype_StubFrame", FIELD(stub_frame), true},
};

// What the readers take for granted. A V8 that says otherwise, as with pointer compression, is not read.
static const struct assumption {
  const char *name;
  int32_t value;
} ASSUMPTIONS[] = {
    {"TaggedSize", 8},
    {"SmiShiftSize", 31},
    {"FirstNonstringType", 128},
    {"OneByteStringTag", 8},
    {"off_fp_context", -8},
    {"off_fp_function", -16},
    {"off_fp_bytecode_array", -32},
    {"off_fp_bytecode_offset", -40},
    {"CodeKindFieldMask", 15},
    {"scopeinfo_idx_ncontextlocals", 2},
    {"class_Map__instance_type__", 12},
    {"class_String__length__", 12},
    {"class_SeqOneByteString__chars__", 16},
    {"class_FixedArray__data__", 16},
    {"class_Script__source__", 8},
    {"class_Script__name__", 16},
    {"class_Script__line_ends__", 56},
};

// The same for the readers of objects alone.
static const struct assumption OBJECT_ASSUMPTIONS[] = {
    {"class_Map__instance_size_in_words__", 8},
    {"class_Map__bit_field3__", 16},
    {"class_Map__prototype__", 24},
    {"class_Map__instance_descriptors__", 40},
    {"bit_field3_is_dictionary_map_shift", 21},
    {"bit_field3_number_of_own_descriptors_shift", 10},
    {"prop_desc_size", 3},
    {"prop_index_shift", 19},
    {"prop_location_mask", 32},
    {"namedictionaryshape_entry_size", 3},
    {"context_min_slots", 2},
    {"frametype_EntryFrame", 1},
};

struct reading {
  struct image *image;
  struct v8_layout layout;
  bool contradicted;
};

// A constant that is 0 lies in .bss, where the file has no bytes.
static int32_t value_of(struct image *image, const struct symbol *symbol) {
  size_t size;
  int32_t value = 0;
  const uint8_t *bytes = image_bytes(image, symbol->address, &size);
  if (size >= sizeof value) memcpy(&value, bytes, sizeof value);
  return CLAMP(value, -UINT16_MAX, UINT16_MAX);
}

static int32_t *field_of(struct v8_layout *layout, const struct constant *constant) {
  return (int32_t *)((char *)layout + constant->field);
}

static bool names(const char *pattern, const char *name) {
  return g_str_has_suffix(pattern, "__") ? g_str_has_prefix(name, pattern) : strcmp(name, pattern) == 0;
}

static void take_constant(const struct symbol *symbol, void *context) {
  struct reading *reading = context;
  const char *name = symbol->name + strlen(PREFIX);
  for (size_t i = 0; i < G_N_ELEMENTS(CONSTANTS); i++)
    if (names(CONSTANTS[i].name, name))
      *field_of(&reading->layout, &CONSTANTS[i]) = value_of(reading->image, symbol);
  for (size_t i = 0; i < G_N_ELEMENTS(ASSUMPTIONS); i++)
    if (names(ASSUMPTIONS[i].name, name) && value_of(reading->image, symbol) != ASSUMPTIONS[i].value)
      reading->contradicted = true;
  for (size_t i = 0; i < G_N_ELEMENTS(OBJECT_ASSUMPTIONS); i++)
    if (names(OBJECT_ASSUMPTIONS[i].name, name) &&
        value_of(reading->image, symbol) != OBJECT_ASSUMPTIONS[i].value)
      reading->layout.knows_objects = false;
}

static int32_t version_of(struct image *image) {
  struct symbol major, minor;
  if (!image_symbol(image, "_ZN2v88internal7Version6major_E", &major) ||
      !image_symbol(image, "_ZN2v88internal7Version6minor_E", &minor))
    return 0;
  return value_of(image, &major) * 100 + value_of(image, &minor);
}

static void find_bytecode_sizes(struct image *image, struct v8_layout *layout) {
  struct symbol symbol;
  size_t size;
  if (!image_symbol(image, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", &symbol)) return;
  const uint8_t *sizes = image_bytes(image, symbol.address, &size);
  if (size < symbol.size) return;
  layout->bytecode_sizes = sizes;
  layout->bytecode_count = symbol.size / OPERAND_WIDTHS;
}

static void *layout_new(struct image *image, void *context) {
  (void)context;
  struct reading reading = {.image = image};
  struct v8_layout *layout = &reading.layout;
  int32_t version = version_of(image);
  if (version < OLDEST_VERSION) return NULL;
  for (size_t i = 0; i < G_N_ELEMENTS(DEFAULTS) && DEFAULTS[i].version <= version; i++) *layout = DEFAULTS[i];
  layout->version = version;
  if (version > NEWEST_VERSION) layout->position_flag_bits = 0;
  layout->knows_objects = version <= NEWEST_VERSION;
  layout->job_fields = version < EMBEDDER_DATA_FIRST_VERSION ? 8 : 16;
  image_each_export(image, PREFIX, take_constant, &reading);
  // Class constructors and the like have types of their own, which follow the plain function's.
  if (!layout->last_function_type) layout->last_function_type = layout->first_function_type + 16;
  for (size_t i = 0; i < G_N_ELEMENTS(CONSTANTS); i++) {
    int32_t *field = field_of(layout, &CONSTANTS[i]);
    if (*field > 0) continue;
    if (!CONSTANTS[i].optional) return NULL;
    *field = V8_ABSENT;
  }
  find_bytecode_sizes(image, layout);
  return reading.contradicted ? NULL : g_memdup2(layout, sizeof *layout);
}

static void layout_free(void *layout) {
  g_free(layout);
}

const struct v8_layout *v8_layout_of(struct image *image) {
  return image_attachment(image, layout_new, NULL, layout_free);
}
