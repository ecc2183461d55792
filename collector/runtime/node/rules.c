#include "collector/runtime/node/rules.h"

#include "collector/diagnose/sample.h"
#include "collector/runtime/native/native.h"

#define WAITS_FOR_CHILD "SyncProcessRunner|spawnSync"
#define ATOMICS_WAIT "AtomicsWait|FutexEmulation::Wait"
#define MICROTASK_DISPATCHERS "processTicksAndRejections|RunMicrotasks"

enum {
  MARK_LOADS = MARK_OWN,
  MARK_SPAWNS = MARK_OWN << 1,
  MARK_WAITS_FOR_CHILD = MARK_OWN << 2,
  MARK_HOOKS = MARK_OWN << 3,
};

static const struct {
  unsigned marks;
  const char *functions, *files;
} marks[] = {
    {MARK_DELIVERS, "MakeCallback|InternalCallbackScope", NULL},
    {MARK_DISPATCHES, "processImmediate|listOnTimeout|v8::Function::Call", NULL},
    {MARK_DISPATCHES | MARK_CHAINS, MICROTASK_DISPATCHERS, NULL},
    {MARK_HANDS_ON, "Builtins_Promise|Builtins_Async", NULL},
    {MARK_PARKS, ATOMICS_WAIT, NULL},
    {MARK_HELPER, NULL,
     "/node_modules/tslib/|/@babel/runtime/|/@swc/helpers/|/regenerator-runtime/|/core-js/|/bluebird/|/"
     "@opentelemetry/"},
    {MARK_LOADS, "ModuleWrap::New|ModuleWrap::Instantiate", "node:internal/modules/"},
    {MARK_SPAWNS, "uv_spawn", NULL},
    {MARK_WAITS_FOR_CHILD, WAITS_FOR_CHILD, NULL},
};

static unsigned mark(const struct frame *frame) {
  unsigned found = 0;
  if (frame->application) return 0;
  for (size_t index = 0; index < G_N_ELEMENTS(marks); index++)
    if (holds_any(frame->function, marks[index].functions) || holds_any(frame->file, marks[index].files))
      found |= marks[index].marks;
  // V8's builtins have no names in a stripped Node.
  if (frame->kind == FRAME_NATIVE && !frame->function) found |= MARK_HANDS_ON;
  // The module's other functions only pass a call on.
  if (holds_any(frame->file, "async_hooks|promise_hooks") && !frame->package &&
      holds_any(frame->function, "Hook|emit|propagate|trackPromise|initAll"))
    found |= MARK_HOOKS;
  return found;
}

static bool spawns_without_waiting(const struct sample *sample) {
  return sample_has_mark(sample, sample->callees, MARK_SPAWNS) &&
         !sample_has_mark(sample, sample->callees, MARK_WAITS_FOR_CHILD);
}

// A dependency's own start-up is part of its loading.
static bool is_in_loader(const struct sample *sample) {
  return sample_has_mark(sample, sample_inside_application(sample), MARK_LOADS);
}

// Whether the application is requiring the module that runs. Every script is at the bottom started by the
// loader, which counts for nothing.
static bool is_being_required(const struct sample *sample) {
  bool in_loader = false;
  for (size_t index = 0; index < sample->stacked; index++) {
    in_loader |= (sample->frames[index]->marks & MARK_LOADS) != 0;
    if (in_loader && sample->frames[index]->frame.application) return true;
  }
  return false;
}

static bool is_in_async_hook(const struct sample *sample) {
  return sample_has_mark(sample, sample->callees, MARK_HOOKS);
}

#define JSON_ADVICE "Parse or build smaller documents, one in each tick, or do it in a Worker."
#define LOAD_ADVICE "Load these modules at start-up, before serving."

static const struct rule rules[] = {
    {CAUSE_HEAP_LIMIT, .functions = "FatalProcessOutOfMemory|OOMErrorHandler",
     .label = "aborting, out of heap"},
    // A thread in garbage collection often sleeps, so this comes before the waits.
    {CAUSE_GC,
     .functions = "Heap::CollectGarbage|Heap::PerformGarbageCollection|Heap::CollectAll|MarkCompactCollector|"
                  "Scavenger|IncrementalMarking|Sweeper::",
     .label = "garbage collection",
     .advice = "Keep less on the heap and allocate less at once: stream large data, and reuse buffers."},
    {CAUSE_CHILD_PROCESS, .test = spawns_without_waiting, .advice = SPAWN_ADVICE},
    {CAUSE_CHILD_PROCESS, CALL_CHILD, WAITS_FOR_CHILD "|" CHILD_FUNCTIONS, .test = sample_reads_from_child,
     .advice = "Use child_process.exec, execFile or spawn, which do not wait for the child."},
    {CAUSE_MODULE_LOAD, .test = is_in_loader, .label = "require or import", .advice = LOAD_ADVICE},
    {CAUSE_REGEX,
     .functions = "(regular "
                  "expression)|RegExpExec|RegExpPrototype|RegExpReplace|RegExpMatch|IrregexpInterpreter|"
                  "RegExpImpl::|" REGEX_FUNCTIONS,
     .label = "regular expression"},
    {CAUSE_JSON, .functions = "JsonStringif", .label = "JSON.stringify", .advice = JSON_ADVICE},
    {CAUSE_JSON, .functions = "JsonParse", .label = "JSON.parse", .advice = JSON_ADVICE},
    {CAUSE_CPU, .functions = "structuredClone|StructuredClone", .label = "structuredClone",
     .advice = "Copy only the part that changes, or less at a time."},
    {CAUSE_CPU, .functions = "ValueDeserializer|worker::Message::Deserialize",
     .label = "copying a message from another thread (deserializing it)",
     .advice = "Send the data in smaller messages, a tick apart, or transfer it in an ArrayBuffer, which is "
               "not copied."},
    {CAUSE_CPU, .functions = "ValueSerializer|worker::Message::Serialize",
     .label = "copying a message for another thread (serializing it)",
     .advice = "Send the data in smaller messages, a tick apart, or transfer it in an ArrayBuffer, which is "
               "not copied."},
    {CAUSE_CPU, .test = is_in_async_hook, .label = "async hooks",
     .advice = "Every promise pays for each async hook, and before Node 24 for each AsyncLocalStorage in "
               "use: make one and share it, or disable() those that are done with."},
    {CAUSE_CRYPTO, .files = "/bcryptjs/",
     .advice = "bcryptjs computes on the loop, in its asynchronous form too: use the bcrypt package, which "
               "runs in the threadpool, or a Worker."},
    {CAUSE_CRYPTO, .functions = "crypto::SecureContext::|createSecureContext|NewRootCertStore",
     .label = "building a TLS secure context",
     .advice = "Build it once with tls.createSecureContext, and give it to each connection or agent as "
               "secureContext."},
    {CAUSE_CRYPTO, .functions = TLS_HANDSHAKE_FUNCTIONS, .label = "TLS handshake",
     .advice = "Keep connections alive and reuse them, so that there are fewer handshakes."},
    {CAUSE_CRYPTO, .functions = "node::crypto::|" CRYPTO_FUNCTIONS,
     .files = "node:internal/crypto/|/bcrypt|/argon2|" CRYPTO_FILES},
    {CAUSE_ZLIB, .functions = "zlibBufferSync|processChunkSync|CompressionStream|" ZLIB_FUNCTIONS,
     .files = ZLIB_FILES},
    {CAUSE_BLOCKED_WRITE, CALL_WRITE, .advice = BLOCKED_WRITE_ADVICE},
    {CAUSE_SYNC_NET, CALL_NETWORK, LOOKUP_FUNCTIONS, .advice = NETWORK_ADVICE},
    {CAUSE_SYNC_FS, CALL_FILE, "node::fs::|uv__fs_work", "node:fs",
     .advice = "Use the asynchronous form from fs/promises, or keep what was read in memory."},
    {CAUSE_WAIT, .functions = ATOMICS_WAIT, .label = "Atomics.wait",
     .advice = "Use a timer or Atomics.waitAsync, which let the loop run."},
    {CAUSE_WAIT, CALL_WAIT, .advice = WAIT_ADVICE},
    {CAUSE_MODULE_LOAD, .test = is_being_required, .label = "require or import", .advice = LOAD_ADVICE},
};

// What people call V8's builtins. One that matches none of these is glue.
static const struct {
  const char *pattern, *name;
} builtins[] = {
    {"^(?:Builtins|v8::internal::Builtin)_(Array|TypedArray|String|Date|Object|Number|BigInt|Map|Set|"
     "NumberFormat|DateTimeFormat|Collator)"
     "(?|Prototype([A-Za-z]+)$|(Now|Parse|Keys|Values|Entries|Assign|From|Concat|Shift|Unshift)$|(Includes|"
     "IndexOf))",
     "\\1.\\l\\2"},
    {"^(?:Builtins|v8::internal::Builtin)_(NumberFormat|DateTimeFormat|Collator|RelativeTimeFormat|"
     "PluralRules|Segmenter)Constructor$",
     "new Intl.\\1"},
    {"^v8::internal::Builtin_(NumberFormat|DateTimeFormat)InternalFormat", "Intl.\\1.format"},
    {"^v8::internal::Runtime_DateCurrentTime$", "Date.now"},
};

static char *name_builtin(const char *function) {
  static GRegex *patterns[G_N_ELEMENTS(builtins)];
  for (size_t index = 0; index < G_N_ELEMENTS(builtins); index++) {
    if (!patterns[index]) patterns[index] = g_regex_new(builtins[index].pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(patterns[index], function, 0, &match))
      return g_match_info_expand_references(match, builtins[index].name, NULL);
  }
  return NULL;
}

// What a method belongs to, for those of Node's whose names are a bare word.
static const char *owner_of(const char *file) {
  static const struct {
    const char *files, *owner;
  } owners[] = {{"node:buffer", "Buffer"},
                {"node:internal/encoding", "TextDecoder"},
                {"node:_http|node:internal/http", "http"},
                {"node:net", "socket"},
                {"node:internal/streams/", "stream"},
                {"node:internal/crypto/hash", "hash"},
                {"node:internal/crypto/cipher", "cipher"},
                {"node:internal/console/", "console"},
                {"node:internal/perf/|node:perf_hooks", "performance"},
                {"node:events", "emitter"},
                {"node:path", "path"},
                {"node:querystring", "querystring"},
                {"node:internal/util/inspect", "util"}};
  for (size_t index = 0; index < G_N_ELEMENTS(owners); index++)
    if (holds_any(file, owners[index].files)) return owners[index].owner;
  return NULL;
}

static char *name_operation(const struct frame *frame) {
  const char *name = frame->function;
  if (frame->kind == FRAME_NATIVE)
    return holds_any(name, "Builtins_|v8::|node::inspector::|icu_") ? name_builtin(name) : g_strdup(name);
  const char *dot = strrchr(name, '.');
  if (dot) name = dot + 1;
  // Accessors, wrappers and private helpers say nothing of the work.
  static const char *const empty[] = {"get",     "set",     "value",      "exports", "default", "fn",
                                      "wrapper", "wrapped", "deprecated", "",        NULL};
  if (g_strv_contains(empty, name) || g_str_has_prefix(name, frame->package ? "__" : "_")) return NULL;
  const char *owner = strpbrk(name, G_CSET_A_2_Z) ? NULL : owner_of(frame->file);
  return owner ? g_strconcat(owner, ".", name, NULL) : g_strdup(name);
}

const struct rulebook node_rulebook = {rules, G_N_ELEMENTS(rules), mark, name_operation, node_advise};
