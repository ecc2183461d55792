// Whole walks of a forged V8. This program exports V8's constants and lays out a small sound heap and stack,
// and each input is a list of changes to their words.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/runtime/node/interpreter.h"

// clang-format off
enum type {
  TWO_BYTE = 32, ONE_BYTE = 40, CONCATENATED = 41, EXTERNAL = 42, SLICED = 43, THIN = 45, MAP = 128, BYTECODE, BYTES,
  CODE, STREAM, DEBUG_INFO, INTERPRETER_DATA, REGEXP, SCOPE, SCRIPT, SHARED, WRAPPER, ARRAY, FUNCTION, TYPES = 160
};
// clang-format on
enum { KIND_BUILTIN = 2, KIND_REGEXP, KIND_BASELINE = 10, KIND_OPTIMISED };

#define CONSTANT(name, value) const int32_t v8dbg_##name = value
CONSTANT(SmiTag, 0);
CONSTANT(type_Map__MAP_TYPE, MAP);
CONSTANT(type_BytecodeArray__, BYTECODE);
CONSTANT(type_ByteArray__, BYTES);
CONSTANT(type_Code__, CODE);
CONSTANT(type_InstructionStream__, STREAM);
CONSTANT(type_DebugInfo__, DEBUG_INFO);
CONSTANT(type_InterpreterData__, INTERPRETER_DATA);
CONSTANT(type_JSRegExp__, REGEXP);
CONSTANT(type_ScopeInfo__, SCOPE);
CONSTANT(type_Script__, SCRIPT);
CONSTANT(type_SharedFunctionInfo__, SHARED);
CONSTANT(type_SharedFunctionInfoWrapper__, WRAPPER);
CONSTANT(type_FixedArray__FIXED_ARRAY_TYPE, ARRAY);
CONSTANT(type_JSFunction__JS_FUNCTION_TYPE, FUNCTION);
CONSTANT(class_JSFunction__shared__, 8);
CONSTANT(class_JSRegExp__source__, 8);
CONSTANT(class_SharedFunctionInfo__name_or_scope_info__, 16);
CONSTANT(class_SharedFunctionInfo__script__, 24);
CONSTANT(class_BytecodeArray__data__, 32);
CONSTANT(class_Code__instruction_start__, 24);
CONSTANT(class_Code__instruction_size__, 32);
CONSTANT(class_Code__flags__, 40);
CONSTANT(scopeinfo_idx_first_vars, 3);
CONSTANT(CodeKindBaseline, KIND_BASELINE);
CONSTANT(DeoptimizationDataLiteralArrayIndex, 1);
CONSTANT(DeoptimizationDataSharedFunctionInfoIndex, 2);
CONSTANT(DeoptimizationDataInliningPositionsIndex, 3);
const int32_t _ZN2v88internal7Version6major_E = 12, _ZN2v88internal7Version6minor_E = 4;
const uint8_t _ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE[3][6] = {
    {1, 1, 1, 1, 1, 2}, {1, 1, 1, 1, 1, 3}, {1, 1, 1, 1, 1, 5}};

// The linker sends target_open_file here, so that a name in the input opens nothing.
int __wrap_proc_open_file(struct proc *proc, const char *path) {
  return -1;
}

enum { WORDS = 1024, MAP_WORDS = 2 * TYPES };
static struct proc *self;
static uint64_t *maps, *words, sound[WORDS];
static size_t used;
static struct snapshot snapshot = {.known = (1u << REGISTER_COUNT) - 1};

#define SMALL(number) ((uint64_t)(number) << 32)
#define PUT(...) put((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))
#define OBJECT(type, ...) (PUT(map_of(type), __VA_ARGS__) + 1)

static uint64_t map_of(unsigned type) {
  return (uint64_t)&maps[2 * (type % TYPES)] + 1;
}

static uint64_t put(const void *bytes, size_t size) {
  uint64_t *start = memcpy(&words[used], bytes, size);
  used += (size + 7) / 8;
  return (uint64_t)start;
}

static uint64_t sequence(enum type type, const char *text) {
  uint64_t object = OBJECT(type, SMALL(strlen(text)));
  put(text, strlen(text));
  return object;
}

static uint64_t forge_script(void) {
  static const char head[] = "function a(){\n  spin();\r\n}\n";
  // {"sources":["s"],"names":["n"],"mappings":"AAAA,SAAAA;AACA"}
  static const char tail[] =
      "  //# "
      "sourceMappingURL=data:;base64,eyJzb3VyY2VzIjpbInMiXSwibmFtZXMiOlsibiJdLCJtYXBwaW5ncyI6IkFBQUEsU0FB"
      "QUE7QUFDQSJ9";
  uint64_t first = OBJECT(EXTERNAL, SMALL(strlen(head)), 0, put(head, sizeof head));
  uint64_t second = OBJECT(SLICED, SMALL(strlen(tail) - 2), sequence(ONE_BYTE, tail), SMALL(2));
  uint64_t source = OBJECT(CONCATENATED, SMALL(strlen(head) + strlen(tail) - 2), first, second);
  uint64_t name = OBJECT(THIN, SMALL(16), sequence(ONE_BYTE, "file:///srv/a.js"));
  return OBJECT(SCRIPT, source, name, 0, 0, 0, 0, 0, SMALL(1));
}

// Returns an address that follows a call in the new code.
static uint64_t forge_code(int kind, uint64_t data, uint64_t positions, uint64_t relocations) {
  uint64_t start = (uint64_t)&words[used + 9];
  OBJECT(STREAM, OBJECT(CODE, data, positions, start, 16, (uint64_t)kind), relocations);
  put("\x90\x90\x90\x90\x90\x90\xff\xd0\x90\x90\x90\x90\x90\x90\x90\x90", 16);
  return start + 8;
}

// With no position table, but a safepoint after its call and one exit.
static uint64_t forge_maglev_code(uint64_t deoptimisation) {
  uint64_t relocations = OBJECT(BYTES, SMALL(21));
  put("\0\0\0\0\0\x0f\0\0\x0b\xff\xff\xff\xff\0\x07\0\0\0\x10\0\x03", 21);
  uint64_t address = forge_code(KIND_OPTIMISED, deoptimisation, 0, relocations);
  PUT(SMALL(1), 1 | 1 << 4 | 1 << 7, 0x0d0108);
  return address;
}

static void forge(void) {
  for (unsigned type = 0; type < TYPES; type++) {
    maps[2 * type] = map_of(MAP);
    maps[2 * type + 1] = SMALL(type);
  }
  uint64_t bytecode = OBJECT(BYTECODE, SMALL(8), 0, sequence(BYTES, "\x01\x2c\x02\x18"));
  PUT(0x0404050005050404);
  uint64_t name = sequence(ONE_BYTE, "a");
  uint64_t scope = OBJECT(SCOPE, 0, 0, 0, name, 0, name, SMALL(10));
  uint64_t shared = OBJECT(SHARED, bytecode, scope, OBJECT(DEBUG_INFO, 0, 0, forge_script()));
  uint64_t function = OBJECT(FUNCTION, shared), regexp = OBJECT(REGEXP, name);
  uint64_t deoptimisation = OBJECT(ARRAY, SMALL(4), 0, OBJECT(ARRAY, SMALL(1), shared | 2),
                                   OBJECT(WRAPPER, shared), OBJECT(BYTES, SMALL(16), 34, 0));
  uint64_t code[] = {
      forge_code(KIND_REGEXP, 0, 0, 0),
      forge_code(KIND_OPTIMISED, deoptimisation, sequence(BYTES, "\x02\xc4\x80\x80\x80\x10"), 0),
      forge_code(KIND_BASELINE, OBJECT(INTERPRETER_DATA, bytecode),
                 sequence(BYTES, "\x01\x01\x01\x01\x01\x08"), 0),
      forge_maglev_code(deoptimisation),
      forge_code(KIND_BUILTIN, 0, 0, 0),
      forge_code(KIND_BUILTIN, 0, 0, 0),
      0,
  };
  snapshot.registers[REGISTER_PC] = code[0];
  snapshot.registers[REGISTER_SP] = (uint64_t)&words[used];
  snapshot.registers[REGISTER_FP] = (uint64_t)&words[used + 5];
  for (size_t i = 1; i < G_N_ELEMENTS(code); i++)
    PUT(SMALL(32), bytecode, 0, function, scope, (uint64_t)&words[used + 13], code[i], regexp);
  memcpy(sound, words, sizeof sound);
}

static void change(struct snapshot *changed, const uint8_t *edit) {
  size_t index = (edit[0] | (size_t)edit[1] << 8) % used;
  uint32_t value;
  memcpy(&value, edit + 3, sizeof value);
  uint64_t address = (uint64_t)words + value % (used * 8);
  const uint64_t choices[] = {map_of(value), address | 1, address, SMALL(value), value, sound[value % used]};
  unsigned how = edit[2] % 10;
  if (how < G_N_ELEMENTS(choices)) words[index] = choices[how];
  if (how == 6) ((uint8_t *)&words[index])[edit[3] % 8] = edit[4];
  if (how == 7) changed->registers[REGISTER_PC] = address;
  if (how == 8) changed->registers[edit[0] % 2 ? REGISTER_FP : REGISTER_SP] = address;
  if (how == 9) changed->known &= ~(1u << REGISTER_FP);
}

// Returns how many frames were read in full, through the source map.
static size_t walk(const uint8_t *edits, size_t size) {
  static struct stack stack;
  struct snapshot changed = snapshot;
  memcpy(words, sound, sizeof sound);
  for (size_t at = 0; at + 7 <= size; at += 7) change(&changed, edits + at);
  struct stack_walker *walker = stack_walker_new(self, NULL);
  stack_walker_set_interpreter(walker, &node_interpreter);
  stack_walk(walker, &changed, &stack);
  size_t mapped = 0;
  for (const struct frame *frame = stack.frames; frame < stack.frames + stack.count; frame++) {
    if (frame->kind != FRAME_JS) continue;
    g_assert_true(g_utf8_validate(frame->function, -1, NULL) && g_utf8_validate(frame->file, -1, NULL));
    g_assert_true(frame->line >= 0 && frame->column >= 0);
    mapped += strcmp(frame->function, "n") == 0 && frame->line == 2;
  }
  stack_walker_free(walker);
  return mapped;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  // At a fixed address, so that an input means the same on every run.
  maps = mmap((void *)0x10000000, (MAP_WORDS + WORDS) * sizeof *words, PROT_READ | PROT_WRITE | PROT_EXEC,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  g_assert_true(maps != MAP_FAILED);
  words = maps + MAP_WORDS;
  forge();
  self = proc_open(getpid(), NULL);
  // Were the sound heap not read, no change to it would reach the readers.
  g_assert_cmpuint(walk(NULL, 0), ==, 5);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  walk(data, size);
  return 0;
}
