#include "collector/stack/ownership.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/proc/procfs.h"

#define MAX_PACKAGES 16384
#define MAX_PACKAGE_BYTES 214
#define MAX_PRELOADED 64
#define CRATES "/.cargo/registry/src/"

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
static const char *const SYSTEM_SOURCES[] = {"/usr/include/*", "/usr/lib/gcc/*", "/rustc/*", NULL};
static const char *const RUNTIME_FUNCTIONS[] = {
    "uv_*",         "__*",          "_IO_*", "_int_*", "_start", "_start_c",
    "libc_start_*", "start_thread", "clone", "clone3", NULL};

struct ownership {
  struct proc *proc;
  char *program;
  GPtrArray *declared;
  GPtrArray *preloaded;  // paths, or bare names that the loader searched for; NULL until needed
  GHashTable *packages;
};

const char *path_below(const char *folder, const char *path) {
  size_t length = strlen(folder);
  if (length && folder[length - 1] == '/') length--;
  return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/') ? path + length : NULL;
}

// It may be meant as we see it or as the program does, in its container; and a source map may name its
// sources by relative paths.
static void declare(struct ownership *ownership, const char *typed) {
  g_ptr_array_add(ownership->declared, g_canonicalize_filename(typed, NULL));
  char *real = realpath(typed, NULL);
  if (real) g_ptr_array_add(ownership->declared, g_strdup(real));
  free(real);
  while (g_str_has_prefix(typed, "./")) typed += 2;
  if (*typed && !g_path_is_absolute(typed)) g_ptr_array_add(ownership->declared, g_strdup(typed));
}

struct ownership *ownership_new(struct proc *proc, const char *const *application) {
  struct ownership *ownership = g_new(struct ownership, 1);
  *ownership = (struct ownership){.proc = proc,
                                  .program = procfs_link("%d/exe", proc_pid(proc)),
                                  .declared = g_ptr_array_new_with_free_func(g_free),
                                  .packages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
  for (; application && *application; application++) declare(ownership, *application);
  return ownership;
}

void ownership_free(struct ownership *ownership) {
  g_hash_table_unref(ownership->packages);
  if (ownership->preloaded) g_ptr_array_unref(ownership->preloaded);
  g_ptr_array_unref(ownership->declared);
  g_free(ownership->program);
  g_free(ownership);
}

const char *ownership_below_declared(const struct ownership *ownership, const char *path) {
  const char *shortest = NULL;
  for (guint i = 0; i < ownership->declared->len; i++) {
    const char *rest = path_below(ownership->declared->pdata[i], path);
    if (rest && (!shortest || rest > shortest)) shortest = rest;
  }
  return shortest;
}

struct owner ownership_package(struct ownership *ownership, const char *name, size_t length) {
  g_autofree char *valid = g_utf8_make_valid(name, (gssize)MIN(length, MAX_PACKAGE_BYTES));
  const char *kept = g_hash_table_lookup(ownership->packages, valid);
  if (!kept && g_hash_table_size(ownership->packages) < MAX_PACKAGES) {
    kept = valid;
    g_hash_table_add(ownership->packages, g_steal_pointer(&valid));
  }
  return (struct owner){.package = kept};
}

bool ownership_is_program(const struct ownership *ownership, const char *path) {
  if (!ownership->program || !g_str_has_prefix(ownership->program, path)) return false;
  const char *rest = ownership->program + strlen(path);
  return !*rest || g_str_equal(rest, " (deleted)");
}

static void add_preloaded(struct ownership *ownership, const char *list) {
  g_auto(GStrv) names = g_strsplit_set(list ? list : "", ": \t\n", MAX_PRELOADED);
  for (char **name = names; *name; name++)
    if (**name)
      g_ptr_array_add(ownership->preloaded,
                      strchr(*name, '/') ? proc_resolve_argument(ownership->proc, *name) : g_strdup(*name));
}

static void find_preloaded(struct ownership *ownership) {
  ownership->preloaded = g_ptr_array_new_with_free_func(g_free);
  g_autofree char *variable = proc_variable(ownership->proc, "LD_PRELOAD");
  add_preloaded(ownership, variable);
  char text[PATH_MAX] = "";
  int fd = proc_open_file(ownership->proc, "/etc/ld.so.preload");
  if (fd < 0) return;
  if (read(fd, text, sizeof text - 1) > 0) add_preloaded(ownership, text);
  close(fd);
}

static bool is_preloaded(struct ownership *ownership, const char *path) {
  if (!ownership->preloaded) find_preloaded(ownership);
  const char *slash = strrchr(path, '/');
  for (guint i = 0; slash && i < ownership->preloaded->len; i++) {
    const char *name = ownership->preloaded->pdata[i];
    // libjemalloc.so is a link to libjemalloc.so.2.
    if (g_str_equal(name, path) || g_str_has_prefix(slash + 1, name)) return true;
  }
  return false;
}

bool ownership_matches(const char *const *patterns, const char *text) {
  for (; text && *patterns; patterns++)
    if (fnmatch(*patterns, text, 0) == 0) return true;
  return false;
}

bool ownership_is_system_library(struct ownership *ownership, const char *path) {
  return !ownership_below_declared(ownership, path) &&
         (ownership_matches(SYSTEM_FOLDERS, path) || ownership_matches(SYSTEM_LIBRARIES, path) ||
          is_preloaded(ownership, path));
}

struct owner ownership_of_native(struct ownership *ownership, const char *path) {
  const char *declared = ownership_below_declared(ownership, path);
  // Under the registry's own folder, each crate has one that is named NAME-VERSION.
  const char *registry = strstr(declared ? declared : path, CRATES);
  const char *crate = registry ? strchr(registry + strlen(CRATES), '/') : NULL;
  if (!crate) return (struct owner){.application = declared || !ownership_matches(SYSTEM_SOURCES, path)};
  size_t length = strcspn(++crate, "./");
  const char *dash = memrchr(crate, '-', length);
  return ownership_package(ownership, crate, dash ? (size_t)(dash - crate) : length);
}

bool ownership_is_runtime_function(const char *name) {
  return ownership_matches(RUNTIME_FUNCTIONS, name);
}
