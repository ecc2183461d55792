#include "collector/libuv/request_name.h"

#include "collector/libuv/layout.h"

enum {
  MAX_NAMES = 4096,
  MAX_NAME_LENGTH = 200,
  // After the uv_work_t of an addon's request, among a few other fields, is its function.
  UV_WORK_SIZE = 128,
  ADDON_FIELDS = 5,
};

// By uv_fs_type, which only ever grows.
static const char *const fs_kinds[] = {
    "fs.custom",   "fs.open",     "fs.close",     "fs.read",    "fs.write",    "fs.sendfile",  "fs.stat",
    "fs.lstat",    "fs.fstat",    "fs.ftruncate", "fs.utimes",  "fs.futimes",  "fs.access",    "fs.chmod",
    "fs.fchmod",   "fs.fsync",    "fs.fdatasync", "fs.unlink",  "fs.rmdir",    "fs.mkdir",     "fs.mkdtemp",
    "fs.rename",   "fs.readdir",  "fs.link",      "fs.symlink", "fs.readlink", "fs.chown",     "fs.fchown",
    "fs.realpath", "fs.copyFile", "fs.lchown",    "fs.opendir", "fs.dir.read", "fs.dir.close", "fs.statfs",
    "fs.mkstemp",  "fs.lutimes"};

static const char addon[] = "addon", unnamed[] = "work";

// Node's jobs, by the name of their class.
static const struct {
  const char *part, *kind;
} node_jobs[] = {
    {"PBKDF2", "crypto.pbkdf2"},
    {"Scrypt", "crypto.scrypt"},
    {"Argon2", "crypto.argon2"},
    {"HKDF", "crypto.hkdf"},
    {"RandomBytes", "crypto.randomBytes"},
    {"RandomPrime", "crypto.generatePrime"},
    {"CheckPrime", "crypto.checkPrime"},
    {"KeyPairGen", "crypto.generateKeyPair"},
    {"KeyGen", "crypto.generateKey"},
    {"Sign", "crypto.sign"},
    {"Hmac", "crypto.hmac"},
    {"HashTraits", "crypto.digest"},
    {"Cipher", "crypto.cipher"},
    {"crypto", "crypto"},
    {"Brotli", "zlib.brotli"},
    {"Zstd", "zlib.zstd"},
    {"Zlib", "zlib"},
    {"uvimpl", addon},
    {"sqlite", "sqlite.backup"},
};

GHashTable *request_names_new(void) {
  return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static const char *symbol_at(struct program *program, uint64_t address) {
  uint64_t bias;
  struct symbol symbol;
  struct image *image = proc_image_at(program->proc, address, &bias);
  return image && image_symbol_at(image, address - bias, &symbol) ? symbol.name : NULL;
}

static const struct mapping *code_at(struct program *program, uint64_t address) {
  const struct mapping *mapping = proc_mapping_at(program->proc, address);
  return mapping && mapping->executable && mapping->path[0] == '/' ? mapping : NULL;
}

// In a stripped Node a class has no symbol, but it says what kind of job it is.
static char *name_node_job(struct program *program, const struct event_queued *event, uint64_t vtable) {
  const char *symbol = symbol_at(program, vtable);
  for (size_t index = 0; symbol && index < G_N_ELEMENTS(node_jobs); index++)
    if (strstr(symbol, node_jobs[index].part)) return g_strdup(node_jobs[index].kind);
  char type[16];
  struct proc *proc = program->proc;
  layout_read_text(proc, type, PEEK_WORD(event->item - UV_WORK_ITEM + UV_WORK_SIZE), sizeof type);
  if (strcmp(type, "node_api") == 0) return g_strdup(addon);
  return strcmp(type, "crypto") == 0 || strcmp(type, "zlib") == 0 ? g_strdup(type) : NULL;
}

static char *name_function(struct program *program, uint64_t address) {
  if (!code_at(program, address)) proc_refresh(program->proc);
  const struct mapping *mapping = code_at(program, address);
  if (!mapping) return NULL;
  const char *symbol = program->is_node ? NULL : symbol_at(program, address);
  return symbol ? symbol_demangle(symbol) : g_path_get_basename(mapping->path);
}

static const char *remember(GHashTable *cache, uint64_t key, char *name) {
  if (!name) name = g_strdup(unnamed);
  if (strlen(name) > MAX_NAME_LENGTH) name[MAX_NAME_LENGTH] = 0;
  g_hash_table_insert(cache, GSIZE_TO_POINTER(key), name);
  return name;
}

static struct request_name function_name(GHashTable *cache, struct program *program, uint64_t address) {
  const char *kind = g_hash_table_lookup(cache, GSIZE_TO_POINTER(address));
  if (!kind)
    kind = g_hash_table_size(cache) < MAX_NAMES ? remember(cache, address, name_function(program, address))
                                                : unnamed;
  return (struct request_name){kind, address};
}

static bool is_addon_code(struct program *program, uint64_t address) {
  const struct mapping *mapping = code_at(program, address);
  return mapping && strstr(mapping->path, ".node");
}

// The request may be gone by now, and then it keeps the plain name.
static struct request_name addon_name(GHashTable *cache, struct program *program, uint64_t item, bool first) {
  uint64_t fields[ADDON_FIELDS] = {0};
  proc_read(program->proc, item - UV_WORK_ITEM + UV_WORK_SIZE, fields, sizeof fields);
  if (first) proc_refresh(program->proc);
  for (size_t index = 0; index < ADDON_FIELDS; index++)
    if (is_addon_code(program, fields[index])) return function_name(cache, program, fields[index]);
  return (struct request_name){addon, 0};
}

static struct request_name work_name(GHashTable *cache, struct program *program,
                                     const struct event_queued *event) {
  if (!program->is_node) return function_name(cache, program, event->operation);
  if (!code_at(program, event->operation) || is_addon_code(program, event->operation))
    return function_name(cache, program, event->operation);
  struct proc *proc = program->proc;
  uint64_t vtable = event->owner ? event->owner : PEEK_WORD(event->item - UV_WORK_ITEM - NODE_WORK_REQUEST);
  const char *kind = g_hash_table_lookup(cache, GSIZE_TO_POINTER(vtable));
  bool first = !kind;
  char *found = first && g_hash_table_size(cache) < MAX_NAMES ? name_node_job(program, event, vtable) : NULL;
  if (found) kind = remember(cache, vtable, found);
  if (!kind) return (struct request_name){unnamed, 0};
  return strcmp(kind, addon) == 0 ? addon_name(cache, program, event->item, first)
                                  : (struct request_name){kind, 0};
}

struct request_name request_name(GHashTable *cache, struct program *program,
                                 const struct event_queued *event) {
  switch (event->head.value) {
  case REQUEST_FS:
    return (struct request_name){
        event->operation < G_N_ELEMENTS(fs_kinds) ? fs_kinds[event->operation] : "fs", 0};
  case REQUEST_GETADDRINFO:
    return (struct request_name){"dns.lookup", 0};
  case REQUEST_GETNAMEINFO:
    return (struct request_name){"dns.lookupService", 0};
  case REQUEST_RANDOM:
    return (struct request_name){"random", 0};
  case REQUEST_WORK:
    return work_name(cache, program, event);
  default:
    return (struct request_name){unnamed, 0};
  }
}
