#include "collector/stack/ownership.h"

#include <fnmatch.h>
#include <glib.h>

static const char *const SYSTEM_FOLDERS[] = {
    "/lib/*.so*", "/lib64/*.so*", "/usr/lib/*.so*", "/usr/lib64/*.so*", "/usr/local/lib/*.so*", "\\[vdso]",
    NULL};
static const char *const SYSTEM_LIBRARIES[] = {"*/ld-linux*",
                                               "*/ld-musl*",
                                               "*/libc.*so*",
                                               "*/libm.so*",
                                               "*/libpthread.so*",
                                               "*/libstdc++.so*",
                                               "*/libc++*.so*",
                                               "*/libgcc_s.so*",
                                               "*/libuv.so*",
                                               "*/libssl*.so*",
                                               "*/libz.so*",
                                               "*/libcrypto*.so*",
                                               "*/libzstd.so*",
                                               "*/libbrotli*.so*",
                                               "*/libicu*.so*",
                                               "*/libcares.so*",
                                               "*/libnghttp*.so*",
                                               "*/libsqlite3.so*",
                                               "*/libabsl*.so*",
                                               "*/libsimd*.so*",
                                               "*/libada.so*",
                                               "*/lib?san.so*",
                                               NULL};
static const char *const SYSTEM_SOURCES[] = {"/usr/include/*", "/usr/lib/gcc/*", "/rustc/*",
                                             "*/.cargo/registry/*", NULL};
static const char *const RUNTIME_FUNCTIONS[] = {
    "uv_*",         "__*",          "_IO_*", "_int_*", "_start", "_start_c",
    "libc_start_*", "start_thread", "clone", "clone3", NULL};

struct ownership {
  const char *const *application;
};

struct ownership *ownership_new(const char *const *application) {
  struct ownership *ownership = g_new0(struct ownership, 1);
  ownership->application = application;
  return ownership;
}

void ownership_free(struct ownership *ownership) {
  g_free(ownership);
}

bool ownership_is_declared(const struct ownership *ownership, const char *path) {
  for (const char *const *declared = ownership->application; declared && *declared; declared++)
    if (g_str_has_prefix(path, *declared)) return true;
  return false;
}

bool ownership_matches(const char *const *patterns, const char *text) {
  for (; text && *patterns; patterns++)
    if (fnmatch(*patterns, text, 0) == 0) return true;
  return false;
}

bool ownership_is_system_library(const char *path) {
  return ownership_matches(SYSTEM_FOLDERS, path) || ownership_matches(SYSTEM_LIBRARIES, path);
}

bool ownership_is_system_source(const char *path) {
  return ownership_matches(SYSTEM_SOURCES, path);
}

bool ownership_is_runtime_function(const char *name) {
  return ownership_matches(RUNTIME_FUNCTIONS, name);
}
