#include "classroom/embedded.h"

#include <string.h>

#define FILES(X)                                    \
  X(preload, "capture/preload", "preload.cjs")      \
  X(log, "capture/preload", "log.cjs")              \
  X(code, "capture/preload", "code.cjs")            \
  X(markers, "capture/preload", "markers.cjs")      \
  X(spy, "capture/preload", "spy.cjs")              \
  X(steps, "capture/preload", "steps.cjs")          \
  X(moments, "capture/preload", "moments.cjs")      \
  X(promises, "capture/preload", "promises.cjs")    \
  X(resources, "capture/preload", "resources.cjs")  \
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
  X(await, "lessons", "await.js")                   \
  X(chains, "lessons", "chains.js")                 \
  X(adoption, "lessons", "adoption.js")             \
  X(shop, "lessons", "shop.js")                     \
  X(shop_clients, "lessons", "shop-clients.js")     \
  X(shop_live, "lessons", "shop-live.js")           \
  X(myths, "lessons", "myths.js")

#define EMBED(symbol, folder, name)                                                               \
  __asm__(".pushsection .rodata\nembedded_text_" #symbol ": .incbin \"classroom/" folder "/" name \
          "\"\n.byte 0\n"                                                                         \
          ".popsection");                                                                         \
  extern const char embedded_text_##symbol[] __attribute__((visibility("hidden")));
#define LIST(symbol, folder, name) {folder, name, embedded_text_##symbol},

FILES(EMBED)
static const struct { const char *folder, *name, *text; } files[] = {FILES(LIST)};

const char *embedded_file(const char *name) {
  for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
    if (strcmp(files[i].name, name) == 0) return files[i].text;
  g_error("%s is not built in", name);
}

bool embedded_folder_write(const char *from, const char *folder, GError **error) {
  for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
    if (strcmp(files[i].folder, from) != 0) continue;
    g_autofree char *path = g_build_filename(folder, files[i].name, NULL);
    if (!g_file_set_contents_full(path, files[i].text, -1, G_FILE_SET_CONTENTS_NONE, 0600, error))
      return false;
  }
  return true;
}
