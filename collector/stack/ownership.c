#include "collector/stack/ownership.h"

#include <fnmatch.h>
#include <glib.h>

static const char *const SYSTEM_FOLDERS[] = {
    "/lib/*.so*", "/lib64/*.so*", "/usr/lib/*.so*", "/usr/lib64/*.so*", "/usr/local/lib/*.so*", "\\[vdso]",
    NULL};
static const char *const SYSTEM_LIBRARIES[] = {
    "*/ld-linux*",     "*/ld-musl*",     "*/libc.*so*",      "*/libm.so*",       "*/libpthread.so*",
    "*/libstdc++.so*", "*/libc++*.so*",  "*/libgcc_s.so*",   "*/libuv.so*",      "*/libnode.so*",
    "*/libssl*.so*",   "*/libz.so*",     "*/libcrypto*.so*", "*/libzstd.so*",    "*/libbrotli*.so*",
    "*/libicu*.so*",   "*/libcares.so*", "*/libnghttp*.so*", "*/libsqlite3.so*", "*/libabsl*.so*",
    "*/libsimd*.so*",  "*/libada.so*",   "*/lib?san.so*",    "*/libpython*.so*", NULL};
static const char *const DEPENDENCIES[] = {"*/node_modules/*",
                                           "node_modules/*",
                                           "*/site-packages/*",
                                           "*/.yarn/*",
                                           "/usr/include/*",
                                           "*/include/node/*",
                                           "/usr/lib/gcc/*",
                                           "/usr/share/nodejs/*",
                                           "/rustc/*",
                                           "*/.cargo/registry/*",
                                           NULL};
static const char *const RUNTIME_FUNCTIONS[] = {
    "uv_*",         "__*",          "_IO_*", "_int_*", "_start", "_start_c",
    "libc_start_*", "start_thread", "clone", "clone3", NULL};
static const char *const RUNTIME_SCRIPTS[] = {"node:*", "\\[*]-wrapper", NULL};

static bool matches(const char *const *patterns, const char *text) {
  for (; text && *patterns; patterns++)
    if (fnmatch(*patterns, text, 0) == 0) return true;
  return false;
}

bool ownership_is_system_library(const char *path) {
  return matches(SYSTEM_FOLDERS, path) || matches(SYSTEM_LIBRARIES, path);
}

bool ownership_is_dependency(const char *path) {
  return matches(DEPENDENCIES, path);
}

bool ownership_is_runtime_function(const char *name) {
  return matches(RUNTIME_FUNCTIONS, name);
}

bool ownership_is_application_script(const char *path) {
  return path && !matches(RUNTIME_SCRIPTS, path) && !ownership_is_dependency(path);
}
