#include "classroom/files.h"

#include <string.h>

#define FILES(X)                                    \
  X(preload, "capture", "preload.cjs")              \
  X(page_html, "show", "page.html")                 \
  X(page_js, "show", "page.js")                     \
  X(order, "lessons", "order.js")                   \
  X(phases, "lessons", "phases.c")                  \
  X(late, "lessons", "late-timer.js")               \
  X(race, "lessons", "timeout-or-immediate.js")     \
  X(echo, "lessons", "echo-server.js")              \
  X(slow_clients, "lessons", "slow-clients.js")     \
  X(read_file, "lessons", "read-file.js")           \
  X(read_socket, "lessons", "read-socket.js")       \
  X(hashes, "lessons", "hashes.js")                 \
  X(login_sync, "lessons", "login-sync.js")         \
  X(login_async, "lessons", "login-async.js")       \
  X(timed_get, "lessons", "timed-get.js")           \
  X(login_clients, "lessons", "login-clients.js")   \
  X(primes, "lessons", "primes.js")                 \
  X(primes_inline, "lessons", "primes-inline.js")   \
  X(primes_worker, "lessons", "primes-worker.js")   \
  X(primes_pool, "lessons", "primes-pool.js")       \
  X(primes_clients, "lessons", "primes-clients.js") \
  X(primes_c, "lessons", "primes-queue-work.c")     \
  X(fibonacci, "lessons", "fibonacci.js")           \
  X(waiting, "lessons", "waiting.c")                \
  X(connections, "lessons", "connections.c")        \
  X(myths, "lessons", "myths.js")

#define EMBED(symbol, folder, name)                                                       \
  __asm__(".pushsection .rodata\nlearn_" #symbol ": .incbin \"classroom/" folder "/" name \
          "\"\n.byte 0\n"                                                                 \
          ".popsection");                                                                 \
  extern const char learn_##symbol[] __attribute__((visibility("hidden")));
#define LIST(symbol, folder, name) {name, learn_##symbol},

FILES(EMBED)
static const struct { const char *name, *text; } files[] = {FILES(LIST)};

const char *learn_file(const char *name) {
  for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
    if (strcmp(files[i].name, name) == 0) return files[i].text;
  g_error("%s is not built in", name);
}

char *learn_file_write(const char *name, const char *folder, GError **error) {
  g_autofree char *path = g_build_filename(folder, name, NULL);
  bool written = g_file_set_contents_full(path, learn_file(name), -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
  return written ? g_steal_pointer(&path) : NULL;
}
