#include "collector/runtime/native/native.h"

#include "collector/diagnose/sample.h"

#define OFF_THE_LOOP "Do this on another thread, as with uv_queue_work."

static const struct rule rules[] = {
    {CAUSE_CHILD_PROCESS, .functions = "uv_spawn", .advice = SPAWN_ADVICE},
    {CAUSE_CHILD_PROCESS, CALL_CHILD, CHILD_FUNCTIONS, .test = sample_reads_from_child,
     .advice = "Start the child with uv_spawn and wait for its exit callback."},
    {CAUSE_REGEX, .functions = REGEX_FUNCTIONS, .label = "regular expression"},
    {CAUSE_CRYPTO, .functions = CRYPTO_FUNCTIONS, .files = CRYPTO_FILES, .advice = OFF_THE_LOOP},
    {CAUSE_ZLIB, .functions = ZLIB_FUNCTIONS, .files = ZLIB_FILES, .advice = OFF_THE_LOOP},
    {CAUSE_BLOCKED_WRITE, CALL_WRITE, .advice = BLOCKED_WRITE_ADVICE},
    {CAUSE_SYNC_NET, CALL_NETWORK, LOOKUP_FUNCTIONS, .advice = NETWORK_ADVICE},
    {CAUSE_SYNC_FS, CALL_FILE, "uv__fs_work",
     .advice = "Use the uv_fs functions with a callback, or do the I/O on another thread."},
    {CAUSE_WAIT, CALL_WAIT, .advice = WAIT_ADVICE},
};

char *native_regex_advice(const struct circumstances *circumstances) {
  return g_strdup(circumstances->repeated
                      ? "Each match is short, but there are very many: run fewer of them in one tick."
                      : "One match runs long: limit the input's length, and rewrite the pattern if it can "
                        "backtrack without bound.");
}

static char *advise(const struct circumstances *circumstances) {
  return circumstances->cause == CAUSE_REGEX ? native_regex_advice(circumstances) : NULL;
}

const struct runtime native_runtime = {
    .name = "native", .rulebook = &(const struct rulebook){rules, G_N_ELEMENTS(rules), .advise = advise}};
