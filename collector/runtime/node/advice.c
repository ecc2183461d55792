// Node's advice, where it depends on more than the rule. Each piece must be one that the user can follow, so
// none asks for a change inside a dependency.
#include "collector/runtime/native/native.h"
#include "collector/runtime/node/rules.h"

#define NO_ADVICE g_strdup("")

static bool is_one_of(const char *operation, const char *const *names) {
  return operation && g_strv_contains(names, operation);
}

static char *for_dependency(const struct circumstances *circumstances) {
  return g_strdup_printf("Give %s less to do at once, such as a page of the data in each tick%s.",
                         circumstances->package,
                         circumstances->on_main_thread ? ", or call it in a Worker" : "");
}

// Some operations are slow only in a known way of misusing them. NULL for any other.
static char *for_misuse(const struct circumstances *circumstances) {
  const char *operation = circumstances->package ? NULL : circumstances->operation;
  if (operation && g_str_has_prefix(operation, "new Intl."))
    return g_strdup_printf("Build the %s once, and use it again.", operation + strlen("new "));
  if (holds_any(operation, "Intl.|.toLocale"))
    return g_strdup(
        "If a formatter is built for each value, as toLocaleString does, build it once and use it again.");
  if (g_strcmp0(operation, "Buffer.concat") != 0) return NULL;
  return g_strdup(
      "Buffer.concat copies all that it is given: keep the chunks in an array, and join them once.");
}

static char *for_computing(const struct circumstances *circumstances) {
  if (circumstances->package) return for_dependency(circumstances);
  if (!circumstances->has_culprit) return NO_ADVICE;
  char *known = for_misuse(circumstances);
  if (known) return known;
  return g_strdup(
      circumstances->on_main_thread
          ? "Move this computing to a Worker, or cut it into slices with setImmediate."
          : "If this Worker must answer sooner, cut its computing into slices with setImmediate.");
}

// For `name`, which ends in "Sync" and has a twin without.
static char *for_pooled_twin(const struct circumstances *circumstances, const char *module) {
  const char *name = circumstances->operation;
  if (circumstances->package)
    return g_strdup_printf("%s calls %s, which holds the loop%s.", circumstances->package, name,
                           circumstances->on_main_thread ? ": call it in a Worker" : "");
  return g_strdup_printf("Use %s.%.*s, which runs in the threadpool.", module,
                         (int)(strlen(name) - strlen("Sync")), name);
}

static char *for_crypto(const struct circumstances *circumstances) {
  static const char *const pooled[] = {
      "pbkdf2Sync",      "scryptSync",        "hkdfSync",       "argon2Sync",     "generateKeyPairSync",
      "generateKeySync", "generatePrimeSync", "checkPrimeSync", "randomFillSync", NULL};
  static const char *const keys[] = {"createPublicKey", "createPrivateKey", "createSecretKey", NULL};
  static const char *const with_callback[] = {"signOneShot", "verifyOneShot", "randomBytes", NULL};
  const char *operation = circumstances->operation;
  if (is_one_of(operation, pooled)) return for_pooled_twin(circumstances, "crypto");
  if (is_one_of(operation, keys))
    return g_strdup(
        "The key is being built again and again: build it once, with crypto.createSecretKey, createPublicKey "
        "or createPrivateKey, and pass that object in place of its text.");
  if (is_one_of(operation, with_callback) && !circumstances->package)
    return g_strdup("Give this call a callback, and it runs in the threadpool.");
  if (g_strcmp0(circumstances->package, "bcrypt") == 0)
    return g_strdup("Use bcrypt.hash and bcrypt.compare, which run in the threadpool.");
  if (!circumstances->has_culprit) return NO_ADVICE;
  return g_strdup(circumstances->on_main_thread ? "Do this in a Worker, or on less data in each tick."
                                                : "Do this on less data in each tick.");
}

static char *for_zlib(const struct circumstances *circumstances) {
  const char *operation = circumstances->operation;
  return operation && g_str_has_suffix(operation, "Sync") && !holds_any(operation, "zlibBuffer|processChunk")
             ? for_pooled_twin(circumstances, "zlib")
         : circumstances->package
             ? for_dependency(circumstances)
             : g_strdup("Use zlib's asynchronous functions or a stream, which run in the threadpool.");
}

static char *for_many_callbacks(const struct circumstances *circumstances) {
  if (circumstances->phase == PHASE_POLL)
    return g_strdup(
        "One source delivered all of these at once: have it send fewer at a time, or queue them and handle a "
        "batch in each tick.");
  return circumstances->has_culprit || !circumstances->package ? NULL : for_dependency(circumstances);
}

char *node_advise(const struct circumstances *circumstances) {
  const struct rule *rule = circumstances->rule;
  bool rule_advises = rule && rule->advice && rule->cause == circumstances->cause;
  switch (circumstances->cause) {
  case CAUSE_CPU:
    return rule_advises ? NULL : for_computing(circumstances);
  case CAUSE_CRYPTO:
    return rule_advises ? NULL : for_crypto(circumstances);
  case CAUSE_ZLIB:
    return for_zlib(circumstances);
  case CAUSE_REGEX:
    return circumstances->package ? for_dependency(circumstances) : native_regex_advice(circumstances);
  case CAUSE_MICROTASKS:
    return circumstances->package ? for_dependency(circumstances)
                                  : g_strdup(
                                        "Yield with setImmediate: a chain of nextTick or promise callbacks "
                                        "runs to its end before any I/O or timer.");
  case CAUSE_MANY_CALLBACKS:
    return for_many_callbacks(circumstances);
  case CAUSE_SYNC_FS:
  case CAUSE_CHILD_PROCESS:
  case CAUSE_SYNC_NET:
  case CAUSE_WAIT:
    if (!circumstances->package) return NULL;
    return circumstances->on_main_thread
               ? g_strdup_printf("This call of %s blocks: make it in a Worker, or before serving.",
                                 circumstances->package)
               : NO_ADVICE;
  case CAUSE_LOOP_BUSY:
  case CAUSE_LOOP_SATURATED:
    return for_misuse(circumstances);
  case CAUSE_HEAP_LIMIT:
    return g_strdup(
        "Find what keeps growing, with a heap snapshot; or if it needs this much, raise the limit "
        "(--max-old-space-size).");
  case CAUSE_WRITE_BACKLOG:
    return g_strdup("When write() returns false, stop until 'drain', or close the connection.");
  default:
    return NULL;
  }
}
