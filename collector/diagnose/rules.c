#include "collector/diagnose/rules.h"

#define LOADER "node:internal/modules/"
#define WAITS_FOR_CHILD "SyncProcessRunner|spawnSync"
#define ATOMICS_WAIT "AtomicsWait|FutexEmulation::Wait"

// How many frames lie inside the innermost of the application's.
static size_t count_inside_application(const struct sample *sample) {
  size_t count = 0;
  while (count < sample->frame_count && !sample->frames[count].application) count++;
  return count;
}

static bool is_users_script(const struct frame *frame) {
  return frame->kind == FRAME_JS && frame->file && !g_str_has_prefix(frame->file, "node:");
}

// With none of the application's frames, what has only delivered the callback is left out: TLS, fs or zlib is
// not the cause of what a dependency does with its data.
static size_t count_callees(const struct sample *sample) {
  size_t count = count_inside_application(sample), outermost_script = count;
  if (count < sample->frame_count) return count;
  for (count = 0; count < sample->frame_count; count++) {
    if (holds_any(sample->frames[count].function, "MakeCallback|InternalCallbackScope")) break;
    if (is_users_script(&sample->frames[count])) outermost_script = count + 1;
  }
  return MIN(count, outermost_script);
}

static bool any_matches(const struct sample *sample, size_t count, const char *functions, const char *files) {
  while (count--)
    if (holds_any(sample->frames[count].function, functions) || holds_any(sample->frames[count].file, files))
      return true;
  return false;
}

static bool callee_matches(const struct sample *sample, const char *functions) {
  return any_matches(sample, count_callees(sample), functions, NULL);
}

static bool is_stopped(const struct sample *sample) {
  return sample->state == THREAD_STOPPED;
}

static bool is_in_regex(const struct sample *sample) {
  return sample->in_regex;
}

// Whether the loader is under the innermost application frame, or, for the application's own require(), over
// it. Every script is at the bottom started by the loader, which counts for nothing.
static bool is_loading(const struct sample *sample) {
  bool in_loader = false;
  for (size_t index = 0; index < sample->frame_count; index++) {
    in_loader |= holds_any(sample->frames[index].file, LOADER);
    if (in_loader && sample->frames[index].application) return true;
  }
  return false;
}

static bool is_in_loader(const struct sample *sample) {
  return any_matches(sample, count_inside_application(sample), "ModuleWrap::New|ModuleWrap::Instantiate",
                     LOADER);
}

static bool reads_from_child(const struct sample *sample) {
  return sample->call.child && sample->call.subject && g_str_has_prefix(sample->call.subject, "a pipe") &&
         sample->call.class == CALL_WAIT;
}

static bool spawns_without_waiting(const struct sample *sample) {
  return callee_matches(sample, "uv_spawn") && !callee_matches(sample, WAITS_FOR_CHILD);
}

static bool is_computing(const struct sample *sample) {
  return sample->state == THREAD_RUNNING && sample->frame_count && sample->frames[0].kind != FRAME_UNREADABLE;
}

#define OFF_THE_LOOP "Do this on another thread, as with uv_queue_work."
#define GC_ADVICE "Keep less on the heap and allocate less at once: stream large data, and reuse buffers."
#define JSON_ADVICE "Parse or build smaller documents, stream them, or do it in a Worker."
#define CHILD_ADVICE "Start the child with uv_spawn and wait for its exit callback."
#define CHILD_NODE_ADVICE "Use child_process.exec, execFile or spawn, which do not wait for the child."
#define FS_NODE_ADVICE "Use the asynchronous form from fs/promises, or keep what was read in memory."
#define FS_ADVICE "Use the uv_fs functions with a callback, or do the I/O on another thread."
#define LOAD_ADVICE "Load these modules at start-up, before serving."
#define WAIT_ADVICE \
  "Never sleep or wait for a lock on the loop: use a timer, or have the other thread wake the loop."

// The first rule that matches a sample decides it. Those that nothing matches are chosen by a verdict.
enum { FIRST_MATCHED = VERDICT_DNS_SATURATED + 1 };
static const struct rule rules[] = {
    [VERDICT_UNKNOWN] = {CAUSE_UNKNOWN,
                         .advice =
                             "The samples do not show why. Record again; if there are none, see the notes."},
    [VERDICT_CPU] = {CAUSE_CPU,
                     .node_advice =
                         "Move this computing to a Worker, or cut it into slices with setImmediate.",
                     .advice = "Move this computing to another thread, or cut it into short slices."},
    [VERDICT_STARVED] =
        {CAUSE_CPU_STARVED,
         .advice = "The code is not at fault: give this process more CPU, or move what competes with it."},
    [VERDICT_THROTTLED] = {CAUSE_CPU_STARVED,
                           .advice = "Raise or remove the CPU limit of this container or cgroup."},
    [VERDICT_STOPPED] = {CAUSE_STOPPED,
                         .advice = "Find what stops the process: a SIGSTOP, Ctrl-Z or a debugger."},
    [VERDICT_MICROTASKS] = {CAUSE_MICROTASKS, .advice =
                                                  "Yield with setImmediate: a chain of nextTick or promise "
                                                  "callbacks runs to its end before any I/O or timer."},
    [VERDICT_MANY_CALLBACKS] = {CAUSE_MANY_CALLBACKS,
                                .advice =
                                    "Spread these callbacks over several ticks: schedule a batch at a time."},
    [VERDICT_LOOP_SATURATED] = {CAUSE_LOOP_SATURATED,
                                .advice = "The loop has no time to spare: make this handler cheaper, or "
                                          "spread the load over more processes."},
    [VERDICT_POOL_SATURATED] = {CAUSE_POOL_SATURATED,
                                .advice =
                                    "Limit how much of this work runs at once, or raise UV_THREADPOOL_SIZE."},
    [VERDICT_DNS_SATURATED] = {CAUSE_POOL_SATURATED,
                               .advice =
                                   "Name lookups may use only half of the pool: cache them, use a resolver "
                                   "that needs no thread (dns.resolve), or raise UV_THREADPOOL_SIZE."},
    // A thread in garbage collection often sleeps, so this comes before the waits.
    {CAUSE_GC,
     .functions = "Heap::CollectGarbage|Heap::PerformGarbageCollection|Heap::CollectAll|"
                  "MarkCompactCollector|Scavenger|IncrementalMarking|Sweeper::",
     .label = "garbage collection", .advice = GC_ADVICE},
    {CAUSE_CHILD_PROCESS, .test = spawns_without_waiting,
     .advice = "Starting a child takes longer the more memory its parent has: start fewer, or have a small "
               "helper process start them."},
    {CAUSE_CHILD_PROCESS, .functions = WAITS_FOR_CHILD "|do_system|posix_spawn|pclose|__libc_fork",
     .call = CALL_CHILD, .test = reads_from_child, .node_advice = CHILD_NODE_ADVICE, .advice = CHILD_ADVICE},
    {CAUSE_MODULE_LOAD, .test = is_in_loader, .label = "require or import", .advice = LOAD_ADVICE},
    {CAUSE_REGEX,
     .functions = "RegExpExec|RegExpPrototype|RegExpReplace|RegExpMatch|IrregexpInterpreter|RegExpImpl::|"
                  "regexec|pcre2_match|pcre_exec",
     .test = is_in_regex, .label = "regular expression",
     .advice =
         "Rewrite the pattern so that it cannot backtrack without bound, and limit the input's length."},
    {CAUSE_JSON, .functions = "JsonStringif", .label = "JSON.stringify", .advice = JSON_ADVICE},
    {CAUSE_JSON, .functions = "JsonParse", .label = "JSON.parse", .advice = JSON_ADVICE},
    {CAUSE_CRYPTO, .files = "/bcryptjs/",
     .advice = "bcryptjs computes on the loop, in its asynchronous form too: use the bcrypt package, which "
               "runs in the threadpool, or a Worker."},
    {CAUSE_CRYPTO, .functions = "node::crypto::|PKCS5_PBKDF2|EVP_|crypt_r",
     .files = "node:internal/crypto/|libcrypto.|libssl.|libsodium.|libcrypt.|libargon2.|/bcrypt|/argon2",
     .node_advice = "Use the asynchronous form, which runs in the threadpool, or do it in a Worker.",
     .advice = OFF_THE_LOOP},
    {CAUSE_ZLIB,
     .functions = "zlibBufferSync|processChunkSync|CompressionStream|BrotliEncoder|BrotliDecoder|ZSTD_",
     .files = "libz.so|libzstd.|libbrotli|liblzma.",
     .node_advice = "Use the asynchronous form or a stream, which run in the threadpool.",
     .advice = OFF_THE_LOOP},
    {CAUSE_BLOCKED_WRITE, .call = CALL_WRITE,
     .advice = "The reader is slower than this writer: write without blocking and heed back-pressure, or "
               "write less."},
    {CAUSE_SYNC_NET, .functions = "getaddrinfo|gethostbyname|getnameinfo", .call = CALL_NETWORK,
     .advice = "Use a client that does not block, so that the loop does the waiting."},
    {CAUSE_SYNC_FS, .functions = "node::fs::|uv__fs_work", .files = "node:fs", .call = CALL_FILE,
     .node_advice = FS_NODE_ADVICE, .advice = FS_ADVICE},
    {CAUSE_WAIT, .functions = ATOMICS_WAIT, .label = "Atomics.wait",
     .advice = "Use a timer or Atomics.waitAsync, which let the loop run."},
    {CAUSE_WAIT, .call = CALL_WAIT, .advice = WAIT_ADVICE},
    {CAUSE_MODULE_LOAD, .test = is_loading, .label = "require or import", .advice = LOAD_ADVICE},
};

const struct rule *rule_for(enum verdict verdict) {
  return &rules[verdict];
}

const struct rule *rule_match(const struct sample *sample) {
  if (is_stopped(sample)) return &rules[VERDICT_STOPPED];
  size_t callees = count_callees(sample);
  for (const struct rule *rule = rules + FIRST_MATCHED; rule < rules + G_N_ELEMENTS(rules); rule++) {
    if ((rule->call && rule->call == sample->call.class) || (rule->test && rule->test(sample)) ||
        any_matches(sample, callees, rule->functions, rule->files))
      return rule;
  }
  return &rules[is_computing(sample) ? VERDICT_CPU : VERDICT_UNKNOWN];
}

const struct frame *sample_culprit(const struct sample *sample) {
  size_t inside = count_inside_application(sample);
  if (inside < sample->frame_count) return &sample->frames[inside];
  // A dependency that no code of the application has called is itself to blame.
  for (const struct frame *frame = sample->frames; frame < sample->frames + sample->frame_count; frame++)
    if (is_users_script(frame)) return frame;
  return NULL;
}

bool sample_in_atomics_wait(const struct sample *sample) {
  return callee_matches(sample, ATOMICS_WAIT);
}

// "Date.now" for V8's Builtin_DateNow. NULL for the builtins that are only glue. The caller frees it.
static char *method_of_builtin(const char *function) {
  static GRegex *pattern;
  if (!pattern)
    pattern = g_regex_new(
        "^(?:Builtins|v8::internal::Builtin)_(Array|TypedArray|String|Date|Object|Number|BigInt|Map|Set)"
        "(?|Prototype([A-Za-z]+)$|(Now|Parse|Keys|Values|Entries|Assign|From|Concat|Shift|Unshift)$"
        "|(Includes|IndexOf))",
        G_REGEX_RAW, 0, NULL);
  if (strcmp(function, "v8::internal::Runtime_DateCurrentTime") == 0) return g_strdup("Date.now");
  g_autoptr(GMatchInfo) match = NULL;
  return g_regex_match(pattern, function, 0, &match)
             ? g_match_info_expand_references(match, "\\1.\\l\\2", NULL)
             : NULL;
}

// The outermost function inside the culprit that has a name of its own, which glue has not.
static const struct frame *called_by_culprit(const struct sample *sample) {
  const struct frame *culprit = sample_culprit(sample);
  for (size_t index = culprit ? (size_t)(culprit - sample->frames) : 0; index--;) {
    const char *name = sample->frames[index].function;
    if (!name || name[0] == '(') continue;
    g_autofree char *method = method_of_builtin(name);
    if (method || !holds_any(name, "Builtins_|v8::|node::inspector::")) return &sample->frames[index];
  }
  return NULL;
}

static const char *short_name(const struct frame *frame) {
  const char *dot = frame->kind == FRAME_JS ? strrchr(frame->function, '.') : NULL;
  return dot ? dot + 1 : frame->function;
}

char *rule_detail(const struct rule *rule, const struct sample *sample) {
  const struct frame *called = called_by_culprit(sample);
  const struct call *call = &sample->call;
  g_autofree char *method = called ? method_of_builtin(called->function) : NULL;
  GString *detail = g_string_new(rule->label ? rule->label
                                 : method    ? method
                                 : called    ? short_name(called)
                                             : NULL);
  const char *separator = detail->len ? ": " : "";
  if (rule->call == CALL_CHILD && call->child) {
    g_string_append_printf(detail, "%s%s", separator, call->child);
  } else if (rule->call && call->class) {
    g_string_append_printf(detail, "%s%s%s%s", separator, call->name, call->subject ? " on " : "",
                           call->subject ? call->subject : "");
  } else if (rule->test == is_in_regex && sample->pattern) {
    g_string_append_printf(detail, " /%s/", sample->pattern);
  }
  return g_string_free(detail, !detail->len);
}

char *rule_advice(const struct rule *rule, const struct sample *sample, bool is_node) {
  static const struct {
    const char *file, *module;
  } pooled[] = {{"node:internal/crypto/", "crypto"}, {"node:zlib", "zlib"}};
  const struct frame *called = sample && rule->files ? called_by_culprit(sample) : NULL;
  const char *name = called ? short_name(called) : "";
  for (size_t index = 0; called && g_str_has_suffix(name, "Sync") && index < G_N_ELEMENTS(pooled); index++)
    if (holds_any(called->file, pooled[index].file))
      return g_strdup_printf("Use %s.%.*s, which runs in the threadpool.", pooled[index].module,
                             (int)(strlen(name) - strlen("Sync")), name);
  return g_strdup(is_node && rule->node_advice ? rule->node_advice : rule->advice);
}
