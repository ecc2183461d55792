#include "collector/runtime/python/rules.h"

#include <string.h>

#include "collector/diagnose/sample.h"
#include "collector/runtime/native/native.h"
#include "collector/runtime/python/interpreter.h"

enum { MARK_IMPORTS = MARK_OWN };

// Where servers import an application, and run its start-up and shutdown, inside the loop.
static const struct {
  const char *file, *function;
} starters[] = {{"/uvicorn/config.py", "load"},
                {"/starlette/routing.py", "lifespan"},
                {"/aiohttp/web_runner.py", "setup"},
                {"/aiohttp/web_runner.py", "cleanup"}};

static unsigned mark(const struct frame *frame) {
  if (frame->application) return 0;
  for (size_t i = 0; i < G_N_ELEMENTS(starters); i++)
    if (holds_any(frame->file, starters[i].file) && holds_any(frame->function, starters[i].function))
      return MARK_STARTS;
  if (holds_any(frame->file, "/asyncio/events.py")) return MARK_DELIVERS;
  if (holds_any(frame->file, "<frozen importlib._bootstrap")) return MARK_IMPORTS;
  // These only run or wrap other people's functions.
  return holds_any(frame->file,
                   "/uvloop/|/wrapt/|/ddtrace/|/opentelemetry/|/sentry_sdk/|/tenacity/|/backoff/")
             ? MARK_HELPER
             : 0;
}

// A dependency's own start-up is part of its loading.
static bool is_in_import(const struct sample *sample) {
  return sample_has_mark(sample, sample_inside_application(sample), MARK_IMPORTS);
}

static bool is_being_imported(const struct sample *sample) {
  size_t inside_loop = 0;
  while (inside_loop < sample->stacked && !(sample->frames[inside_loop]->marks & MARK_DELIVERS))
    inside_loop++;
  // A server may be started by an import, which then lies outside its loop and counts for nothing.
  bool importing = false;
  for (size_t index = 0; index < inside_loop; index++) {
    importing |= (sample->frames[index]->marks & MARK_IMPORTS) != 0;
    if (importing && sample->frames[index]->frame.application) return true;
  }
  return false;
}

#define IMPORT_ADVICE "Import these modules at start-up, before serving."
// A thread would not help, since json holds the GIL.
#define JSON_ADVICE "Parse or build smaller documents, such as a page of rows at a time."
#define IN_A_THREAD "await asyncio.to_thread(...)"

static const struct rule rules[] = {
    {CAUSE_WAIT, .functions = PYTHON_AWAITING_GIL, .label = "waiting for the GIL",
     .advice = "A thread that computes keeps the loop from running: do that work in another process, as with "
               "a ProcessPoolExecutor that is started before the loop."},
    {CAUSE_GC, .functions = PYTHON_COLLECTING, .label = "garbage collection",
     .advice = "A full collection visits every container: keep fewer, or call gc.freeze() once the "
               "long-lived ones are loaded."},
    {CAUSE_CHILD_PROCESS, CALL_CHILD, "posix.system|" CHILD_FUNCTIONS, .test = sample_reads_from_child,
     .advice = "Use asyncio.create_subprocess_exec, and await the child."},
    {CAUSE_MODULE_LOAD, .test = is_in_import, .label = "import", .advice = IMPORT_ADVICE},
    {CAUSE_REGEX, .files = "/re/_compiler.py|/re/_parser.py|/sre_compile.py|/sre_parse.py",
     .label = "compiling a regular expression",
     .advice = "Compile each pattern once, with re.compile, and keep it."},
    {CAUSE_REGEX, .functions = "re.Pattern.|_sre.SRE_Scanner.", .label = "regular expression"},
    {CAUSE_JSON, .files = "/json/encoder.py", .label = "json.dumps", .advice = JSON_ADVICE},
    {CAUSE_JSON, .files = "/json/decoder.py", .label = "json.loads", .advice = JSON_ADVICE},
    {CAUSE_JSON, .files = "/orjson/|/ujson.|/simplejson/|/rapidjson.", .advice = JSON_ADVICE},
    {CAUSE_BLOCKED_WRITE, CALL_WRITE, .advice = BLOCKED_WRITE_ADVICE},
    // Before the libraries, since a client that waits under TLS is in OpenSSL too.
    {CAUSE_SYNC_NET, CALL_NETWORK, LOOKUP_FUNCTIONS, "/libpq.|/libpq-|/libmysqlclient|/libmariadb",
     .advice = "Use a client made for asyncio, or make this call with " IN_A_THREAD "."},
    {CAUSE_CRYPTO, .functions = "_ssl._SSLContext.load_|_ssl._SSLContext.set_default_verify_paths",
     .label = "building a TLS context",
     .advice = "Build the ssl.SSLContext, or the client that holds it, once and use it again."},
    {CAUSE_CRYPTO, .functions = TLS_HANDSHAKE_FUNCTIONS, .label = "TLS handshake",
     .advice = "Keep connections alive and reuse them, so that there are fewer handshakes."},
    {CAUSE_CRYPTO, .functions = "_hashlib.|_blake2.|" CRYPTO_FUNCTIONS,
     .files = "/bcrypt/|/_argon2|/cryptography/|" CRYPTO_FILES},
    {CAUSE_ZLIB, .functions = "zlib.|_bz2.|_lzma.|_zstd.|" ZLIB_FUNCTIONS,
     .files = "/gzip.py|libbz2.|" ZLIB_FILES,
     .advice = "Do it with " IN_A_THREAD ": compression lets go of the GIL."},
    {CAUSE_SYNC_FS, .functions = "sqlite3.", .files = "/libsqlite3.",
     .advice = "Use aiosqlite, or run the query with " IN_A_THREAD "."},
    {CAUSE_SYNC_FS, CALL_FILE,
     .advice = "Do the file's work with " IN_A_THREAD ", or keep what was read in memory."},
    {CAUSE_WAIT, .functions = "time.sleep", .label = "time.sleep",
     .advice = "Use await asyncio.sleep, which lets the loop run."},
    {CAUSE_CHILD_PROCESS, .files = "/subprocess.py",
     .advice = "Use asyncio.create_subprocess_exec, and await the child."},
    {CAUSE_WAIT, CALL_WAIT,
     .advice =
         "Never wait for a lock, queue or thread on the loop: await asyncio's own, or wait with " IN_A_THREAD
         "."},
    {CAUSE_MODULE_LOAD, .test = is_being_imported, .label = "import", .advice = IMPORT_ADVICE},
};

// The module of a file of the standard library, such as "http.client", or NULL. The caller frees it.
static char *module_of(const char *file) {
  const char *library = file ? g_strrstr(file, "/python3.") : NULL,
             *path = library ? strchr(library + 1, '/') : NULL;
  if (!path || !g_str_has_suffix(path, ".py")) return NULL;
  size_t ending = strlen(g_str_has_suffix(path, "/__init__.py") ? "/__init__.py" : ".py");
  return strlen(path) > ending ? g_strdelimit(g_strndup(path + 1, strlen(path) - 1 - ending), "/", '.')
                               : NULL;
}

// People call a C module by the name of the one that wraps it.
static char *name_native(const char *name) {
  if (g_str_has_prefix(name, "posix.")) return g_strconcat("os", strchr(name, '.'), NULL);
  if (name[0] == '_' && strchr(name, '.')) return g_strdup(name + 1);
  return g_str_has_prefix(name, "__pyx_") || g_str_has_prefix(name, "__Pyx_") ? NULL : g_strdup(name);
}

static char *name_operation(const struct frame *frame) {
  if (frame->kind == FRAME_NATIVE)
    return holds_any(frame->file, "/_asyncio.") ? NULL : name_native(frame->function);
  if (strchr(frame->function, '<') || holds_any(frame->file, "/contextlib.py|/functools.py")) return NULL;
  g_autofree char *module = frame->package ? NULL : module_of(frame->file);
  return module ? g_strconcat(module, ".", frame->function, NULL) : g_strdup(frame->function);
}

const struct rulebook python_rulebook = {rules, G_N_ELEMENTS(rules), mark, name_operation, python_advise};
