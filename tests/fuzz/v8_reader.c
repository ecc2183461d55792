// Whole walks of a forged V8, and readings of its heap and timers. This program exports V8's constants and
// lays out a small sound heap and stack, and each input is a list of changes to their words.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <uv.h>

#include "collector/runtime/node/holdings.h"
#include "collector/runtime/node/interpreter.h"

// clang-format off
enum type {
  TWO_BYTE = 32, ONE_BYTE = 40, CONCATENATED = 41, EXTERNAL = 42, SLICED = 43, THIN = 45, SYMBOL = 128,
  ODDBALL = 131, MAP, BYTECODE, BYTES,
  CODE, STREAM, DEBUG_INFO, INTERPRETER_DATA, REGEXP, SCOPE, SCRIPT, SHARED, WRAPPER, ARRAY, REACTION, CAPABILITY,
  THENABLE_JOB, AWAIT_CONTEXT, CONTEXT = AWAIT_CONTEXT + 5, NATIVE_CONTEXT = AWAIT_CONTEXT + 7,
  PLAIN = AWAIT_CONTEXT + 10, LIST, PROMISE, GENERATOR, ASYNC_FUNCTION, ASYNC_GENERATOR, FUNCTION, TYPES = 192
};
// clang-format on
enum { KIND_BUILTIN = 2, KIND_REGEXP, KIND_BASELINE = 10, KIND_OPTIMISED };
enum { ENTRY_FRAME = 1, STUB_FRAME = 17 };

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
CONSTANT(type_JSObject__JS_OBJECT_TYPE, PLAIN);
CONSTANT(type_JSArray__, LIST);
CONSTANT(type_JSPromise__, PROMISE);
CONSTANT(type_PromiseReaction__, REACTION);
CONSTANT(type_PromiseCapability__, CAPABILITY);
CONSTANT(type_PromiseResolveThenableJobTask__, THENABLE_JOB);
CONSTANT(type_JSAsyncFunctionObject__, ASYNC_FUNCTION);
CONSTANT(type_JSAsyncGeneratorObject__, ASYNC_GENERATOR);
CONSTANT(FirstContextType, AWAIT_CONTEXT);
CONSTANT(class_JSFunction__context__, 16);
CONSTANT(class_SharedFunctionInfo__internal_formal_parameter_count__, 32);
CONSTANT(class_DescriptorArray__header_size__, 8);
CONSTANT(class_JSTypedArray__external_pointer__, 8);
CONSTANT(namedictionaryshape_prefix_size, 1);
CONSTANT(frametype_StubFrame, STUB_FRAME);
const int32_t _ZN2v88internal7Version6major_E = 12, _ZN2v88internal7Version6minor_E = 4;
const uint8_t _ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE[3][6] = {
    {1, 1, 1, 1, 1, 2}, {1, 1, 1, 1, 1, 3}, {1, 1, 1, 1, 1, 5}};

// The linker sends target_open_file here, so that a name in the input opens nothing.
int __wrap_proc_open_file(struct proc *proc, const char *path) {
  return -1;
}

enum { WORDS = 4096, MAP_WORDS = 2 * TYPES };
static struct proc *self;
static uint64_t *maps, *words, sound[WORDS];
static size_t used;
static uint64_t loop, stream;
static struct snapshot snapshot = {.known = ALL_REGISTERS};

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

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define VALUES(...) ((const uint64_t[]){__VA_ARGS__})

static uint64_t text(const char *characters) {
  return characters[0] == '@' ? OBJECT(SYMBOL, 0, text(characters + 1)) : sequence(ONE_BYTE, characters);
}

static uint64_t *fields_of(uint64_t object) {
  return (uint64_t *)(object - 1);
}

// With a map of its own, and its properties from its fourth word on.
static uint64_t forge_object(const char *const *names, const uint64_t *values) {
  uint64_t count = g_strv_length((char **)names), entries[32];
  for (uint64_t i = 0; i < count; i++) memcpy(&entries[3 * i], VALUES(text(names[i]), SMALL(i << 19), 0), 24);
  uint64_t descriptors = PUT(map_of(ARRAY)) + 1;
  put(entries, count * 24);
  uint64_t map = OBJECT(MAP, SMALL(PLAIN) | 3 << 8 | (3 + count), count << 10, 0, 0, descriptors);
  uint64_t object = PUT(map, 0, 0) + 1;
  put(values, count * 8);
  return object;
}

static uint64_t forge_dictionary(const char *name, uint64_t value) {
  uint64_t entries = OBJECT(ARRAY, SMALL(7), 0, 0, 0, 0, text(name), value, 0);
  return PUT(OBJECT(MAP, SMALL(PLAIN), 1 << 21, 0, 0, 0), entries, 0) + 1;
}

static uint64_t forge_list(uint64_t first, uint64_t second) {
  return OBJECT(LIST, 0, OBJECT(ARRAY, SMALL(2), first, second), SMALL(2));
}

static uint64_t forge_closure(uint64_t shared, const char *const *names, const uint64_t *values) {
  uint64_t count = g_strv_length((char **)names), slots[16] = {0};
  for (uint64_t i = 0; i < count; i++) slots[i] = text(names[i]);
  // After the names come their flags, the function's two names and its start.
  slots[2 * count + 2] = SMALL(10);
  uint64_t scope = OBJECT(SCOPE, 0, 0, SMALL(count));
  put(slots, (2 * count + 3) * 8);
  uint64_t context = OBJECT(CONTEXT, SMALL(2 + count), scope, 0);
  put(values, count * 8);
  return OBJECT(FUNCTION, shared, context);
}

// In a route of Express's, under a router that is mounted at /shops/:shop.
static uint64_t forge_request(uint64_t shared) {
  uint64_t route = forge_object(NAMES("path"), VALUES(text("/orders")));
  uint64_t outer = forge_closure(shared, NAMES("parentUrl"), VALUES(text("")));
  uint64_t next = forge_closure(shared, NAMES("parentUrl", "parentParams", "stack", "idx", "done"),
                                VALUES(text("/shops/7"), forge_dictionary("shop", text("7")),
                                       forge_list(forge_dictionary("route", route), 0), SMALL(1), outer));
  uint64_t response = forge_object(NAMES("_sent100", "req"), VALUES(0, 0));
  fields_of(response)[4] = forge_object(
      NAMES("httpVersionMajor", "rawHeaders", "method", "url", "socket", "baseUrl", "route", "next"),
      VALUES(0, 0, text("GET"), text("/shops/7/orders?opensesame"),
             forge_dictionary("_httpMessage", response), text("/shops/7"), route, next));
  return response;
}

static uint64_t forge_promise(uint64_t on_fulfilled, uint64_t next) {
  return OBJECT(PROMISE, 0, 0, OBJECT(REACTION, 0, 0, 0, on_fulfilled, next), 0);
}

// A promise that a queued job will make another follow. That one has a handler with a resolver, for a promise
// that an async function with a request awaits. Returns the first, and a context that leads to the queue in
// *context.
static uint64_t forge_awaiting(uint64_t shared, uint64_t *context) {
  uint64_t parameters = OBJECT(ARRAY, SMALL(1), forge_request(shared));
  uint64_t generator =
      OBJECT(ASYNC_FUNCTION, 0, 0, OBJECT(FUNCTION, shared, 0), 0, 0, SMALL(32), 0, 0, parameters, 0);
  uint64_t awaited = forge_promise(OBJECT(FUNCTION, 0, OBJECT(AWAIT_CONTEXT, SMALL(3), 0, 0, generator)), 0);
  uint64_t resolver = OBJECT(FUNCTION, 0, OBJECT(CONTEXT, SMALL(3), 0, 0, awaited));
  uint64_t deferred = forge_object(NAMES("promise", "resolve"), VALUES(awaited, resolver));
  uint64_t follower =
      forge_promise(forge_closure(shared, NAMES("deferred"), &deferred), OBJECT(CAPABILITY, 0));
  uint64_t leader = OBJECT(PROMISE, 0, 0, 0, 0);
  uint64_t queue = PUT(0, 1, 1, 0, PUT(OBJECT(THENABLE_JOB, 0, 0, follower, leader)));
  *context = PUT(OBJECT(MAP, SMALL(CONTEXT), 0, 0, OBJECT(NATIVE_CONTEXT, 0, queue))) + 1;
  return leader;
}

// A loop with one interval, and a stream with 5 bytes to write.
static void forge_loop(uint64_t shared) {
  uint64_t timer = forge_object(
      NAMES("_idlePrev", "_onTimeout", "_idleTimeout", "_repeat", "@refed"),
      VALUES(0, OBJECT(FUNCTION, shared, 0), SMALL(5), SMALL(5), OBJECT(ODDBALL, 0, 0, 0, 0, SMALL(1))));
  fields_of(timer)[3] = forge_object(NAMES("_idlePrev"), &timer);
  uint64_t queue =
      forge_object(NAMES("@#heap", "@#size"), VALUES(forge_list(0, fields_of(timer)[3]), SMALL(1)));
  uint64_t module =
      forge_closure(shared, NAMES("timerListQueue", "timeoutInfo"), VALUES(queue, OBJECT(PLAIN, PUT(1))));
  uint64_t socket = forge_dictionary("_writableState", forge_dictionary("length", SMALL(5)));
  stream = PUT(PUT(0, PUT(forge_dictionary("@owner_symbol", socket))));
  uint64_t *realm = (uint64_t *)PUT(0, PUT(module));
  uv_check_t *check = (uv_check_t *)put(&(uv_check_t){0}, sizeof *check);
  realm[0] = (uint64_t)check;
  PUT((uint64_t)realm);
  loop = PUT(0, (uint64_t)&check->queue) - offsetof(uv_loop_t, check_handles);
  check->loop = (uv_loop_t *)loop;
}

// The counters of V8 12.4's heap, which the header of the page that all this is in points to.
static void forge_counters(void) {
  enum { OLD_LIMIT = 9, SPACES = 39, SPACE_COUNT = 11, SPACE_WORDS = 26, PAGE_HEAP = 3 };
  uint64_t *heap = (uint64_t *)PUT([OLD_LIMIT] = 1 << 30, [SPACES + SPACE_COUNT] = 0);
  for (uint64_t id = 0; id < SPACE_COUNT; id++)
    heap[SPACES + id] = PUT(0, (uint64_t)heap, id, [SPACE_WORDS] = 0);
  maps[PAGE_HEAP] = (uint64_t)heap;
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
  uint64_t shared = OBJECT(SHARED, bytecode, scope, OBJECT(DEBUG_INFO, 0, 0, forge_script()), 2);
  uint64_t function = OBJECT(FUNCTION, shared, 0), regexp = OBJECT(REGEXP, name);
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
      forge_code(KIND_BUILTIN, 0, 0, 0),
  };
  uint64_t context, promise = forge_awaiting(shared, &context);
  forge_loop(shared);
  forge_counters();
  snapshot.registers[REGISTER_PC] = code[0];
  snapshot.registers[REGISTER_SP] = (uint64_t)&words[used];
  snapshot.registers[REGISTER_FP] = (uint64_t)&words[used + 5];
  for (size_t i = 1; i < G_N_ELEMENTS(code); i++)
    PUT(SMALL(32), bytecode, 1, function, context, (uint64_t)&words[used + 13], code[i], regexp);
  // The reaction's frame, the queue's, and the one by which C++ entered.
  uint64_t builtin = code[G_N_ELEMENTS(code) - 1];
  PUT(0, 0, 0, promise, 2 * STUB_FRAME, (uint64_t)&words[used + 9], builtin, 0);
  PUT(2 * STUB_FRAME, (uint64_t)&words[used + 4], builtin, 2 * ENTRY_FRAME, (uint64_t)&words[used + 6],
      builtin, 0, 0);
  g_assert_cmpuint(used, <, WORDS);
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
  if (how == 9) changed->known &= ~REGISTER_BIT(REGISTER_FP);
}

static size_t read_holdings(struct stack_walker *walker) {
  struct v8_usage usage;
  g_autoptr(GArray) timers = g_array_new(false, false, sizeof(struct script_timer));
  bool measured = node_heap_usage(walker, loop, &usage);
  g_assert_true(!measured || (usage.old_bytes >= 0 && usage.old_bytes <= usage.used_bytes));
  node_list_timers(walker, loop, timers);
  bool interval = timers->len == 1 && g_array_index(timers, struct script_timer, 0).repeats;
  return (size_t)measured + interval + (node_unsent_bytes(walker, stream) == 5);
}

// Returns how much was read in full: frames through the source map, the request, and what the loop holds.
static size_t walk(const uint8_t *edits, size_t size) {
  static struct stack stack;
  struct snapshot changed = snapshot;
  memcpy(words, sound, sizeof sound);
  for (size_t at = 0; at + 7 <= size; at += 7) change(&changed, edits + at);
  struct stack_walker *walker = stack_walker_new(self, NULL);
  stack_walker_set_interpreter(walker, &node_interpreter);
  stack_walk(walker, &changed, &stack);
  size_t whole = 0;
  for (const struct frame *frame = stack.frames; frame < stack.frames + stack.count; frame++) {
    if (frame->kind != FRAME_JS) continue;
    g_assert_true(g_utf8_validate(frame->function, -1, NULL) && g_utf8_validate(frame->file, -1, NULL));
    g_assert_true(frame->line >= 0 && frame->column >= 0);
    whole += strcmp(frame->function, "n") == 0 && frame->line == 2;
  }
  const struct request *request = &stack.request;
  g_assert_true(!request->method == !request->route &&
                (!request->route || g_utf8_validate(request->route, -1, NULL)));
  whole += g_strcmp0(request->route, "/shops/:shop/orders") == 0;
  whole += read_holdings(walker);
  stack_walker_free(walker);
  return whole;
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
  g_assert_cmpuint(walk(NULL, 0), ==, 11);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  walk(data, size);
  return 0;
}
