#include "collector/libuv/work_name.h"

#include "collector/libuv/layout.h"

enum { MAX_NAMES = 4096, MAX_NAME_LENGTH = 200 };

// By uv_fs_type, which only ever grows.
static const char *const fs_kinds[] = {
    "fs.custom",   "fs.open",     "fs.close",     "fs.read",    "fs.write",    "fs.sendfile",  "fs.stat",
    "fs.lstat",    "fs.fstat",    "fs.ftruncate", "fs.utimes",  "fs.futimes",  "fs.access",    "fs.chmod",
    "fs.fchmod",   "fs.fsync",    "fs.fdatasync", "fs.unlink",  "fs.rmdir",    "fs.mkdir",     "fs.mkdtemp",
    "fs.rename",   "fs.readdir",  "fs.link",      "fs.symlink", "fs.readlink", "fs.chown",     "fs.fchown",
    "fs.realpath", "fs.copyFile", "fs.lchown",    "fs.opendir", "fs.dir.read", "fs.dir.close", "fs.statfs",
    "fs.mkstemp",  "fs.lutimes"};

struct work_names work_names_new(struct proc *proc) {
  return (struct work_names){proc, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void work_names_clear(struct work_names *names) {
  g_hash_table_unref(names->kinds);
}

const char *work_names_find(const struct work_names *names, uint64_t key) {
  const char *kind = g_hash_table_lookup(names->kinds, GSIZE_TO_POINTER(key));
  return !kind && g_hash_table_size(names->kinds) >= MAX_NAMES ? WORK_UNNAMED : kind;
}

const char *work_names_add(struct work_names *names, uint64_t key, const char *kind) {
  char *copy = g_strndup(kind ? kind : WORK_UNNAMED, MAX_NAME_LENGTH);
  g_hash_table_insert(names->kinds, GSIZE_TO_POINTER(key), copy);
  return copy;
}

const char *work_symbol_at(const struct work_names *names, uint64_t address) {
  uint64_t bias;
  struct symbol symbol;
  struct image *image = proc_image_at(names->proc, address, &bias);
  return image && image_symbol_at(image, address - bias, &symbol) ? symbol.name : NULL;
}

const char *work_file_at(const struct work_names *names, uint64_t address) {
  const struct mapping *mapping = proc_mapping_at(names->proc, address);
  return mapping && mapping->executable && mapping->path[0] == '/' ? mapping->path : NULL;
}

struct work_name work_name_by_function(struct work_names *names, uint64_t address, bool by_symbol) {
  const char *kind = work_names_find(names, address);
  if (kind) return (struct work_name){kind, address};
  if (!work_file_at(names, address)) proc_refresh(names->proc);
  const char *file = work_file_at(names, address);
  const char *symbol = file && by_symbol ? work_symbol_at(names, address) : NULL;
  g_autofree char *name = symbol ? symbol_demangle(symbol) : file ? g_path_get_basename(file) : NULL;
  return (struct work_name){work_names_add(names, address, name), address};
}

struct work_name work_name(struct work_names *names, const struct event_queued *event, work_namer *namer) {
  switch (event->head.value) {
  case REQUEST_FS:
    return (struct work_name){event->operation < G_N_ELEMENTS(fs_kinds) ? fs_kinds[event->operation] : "fs",
                              0};
  case REQUEST_GETADDRINFO:
    return (struct work_name){"dns.lookup", 0};
  case REQUEST_GETNAMEINFO:
    return (struct work_name){"dns.lookupService", 0};
  case REQUEST_RANDOM:
    return (struct work_name){"random", 0};
  case REQUEST_WORK:
    return namer ? namer(names, event) : work_name_by_function(names, event->operation, true);
  default:
    return (struct work_name){WORK_UNNAMED, 0};
  }
}

bool work_is_lookup(const struct event_queued *event) {
  return event->head.value == REQUEST_GETADDRINFO || event->head.value == REQUEST_GETNAMEINFO;
}
