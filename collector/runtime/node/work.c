#include "collector/runtime/node/work.h"

#include "collector/libuv/layout.h"

// After the uv_work_t of an addon's request, among a few other fields, is its function.
enum { UV_WORK_SIZE = 128, ADDON_FIELDS = 5 };

static const char addon[] = "addon";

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

// In a stripped Node a class has no symbol, but it says what kind of job it is.
static const char *name_job(const struct work_names *names, uint64_t item, uint64_t vtable) {
  const char *symbol = work_symbol_at(names, vtable);
  for (size_t index = 0; symbol && index < G_N_ELEMENTS(node_jobs); index++)
    if (strstr(symbol, node_jobs[index].part)) return node_jobs[index].kind;
  char type[16];
  struct proc *proc = names->proc;
  layout_read_text(proc, type, PEEK_WORD(item - UV_WORK_ITEM + UV_WORK_SIZE), sizeof type);
  return strcmp(type, "node_api") == 0 ? addon
         : strcmp(type, "crypto") == 0 ? "crypto"
         : strcmp(type, "zlib") == 0   ? "zlib"
                                       : NULL;
}

static bool is_addon_code(const struct work_names *names, uint64_t address) {
  const char *file = work_file_at(names, address);
  return file && strstr(file, ".node");
}

// The request may be gone by now, and then it keeps the plain name.
static struct work_name name_addon_work(struct work_names *names, uint64_t item, bool first) {
  uint64_t fields[ADDON_FIELDS] = {0};
  proc_read(names->proc, item - UV_WORK_ITEM + UV_WORK_SIZE, fields, sizeof fields);
  if (first) proc_refresh(names->proc);
  for (size_t index = 0; index < ADDON_FIELDS; index++)
    if (is_addon_code(names, fields[index])) return work_name_by_function(names, fields[index], false);
  return (struct work_name){addon, 0};
}

struct work_name node_name_work(struct work_names *names, const struct event_queued *event) {
  if (!work_file_at(names, event->operation) || is_addon_code(names, event->operation))
    return work_name_by_function(names, event->operation, false);
  struct proc *proc = names->proc;
  uint64_t vtable = event->owner ? event->owner : PEEK_WORD(event->item - UV_WORK_ITEM - NODE_WORK_REQUEST);
  const char *kind = work_names_find(names, vtable);
  bool first = !kind;
  const char *found = first ? name_job(names, event->item, vtable) : NULL;
  if (found) kind = work_names_add(names, vtable, found);
  if (!kind) return (struct work_name){WORK_UNNAMED, 0};
  return strcmp(kind, addon) == 0 ? name_addon_work(names, event->item, first) : (struct work_name){kind, 0};
}
