// The half of image.h that reads symbol tables.
#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "collector/proc/image.h"

#define MAX_INDEXED_SYMBOLS (4u << 20)
#define MAX_MANGLED_LENGTH 1024
#define MAX_DEMANGLED_LENGTH 4096

struct table {
  Elf_Data *entries;
  size_t count;
  const char *names;
  size_t names_size;
};

struct tables {
  struct table exported, full;
  const uint32_t *gnu_hash;
  size_t gnu_hash_words;
};

static void read_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, struct table *table) {
  Elf_Data *entries = elf_getdata(section, NULL);
  Elf_Data *names = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
  if (!entries || !entries->d_buf || !names || !names->d_buf || names->d_size == 0 ||
      ((const char *)names->d_buf)[names->d_size - 1] != '\0')
    return;
  size_t count = MIN(entries->d_size / sizeof(Elf64_Sym), MAX_INDEXED_SYMBOLS);
  *table = (struct table){entries, count, names->d_buf, names->d_size};
}

static void *tables_new(struct image *image, void *context) {
  (void)context;
  struct tables *tables = g_new0(struct tables, 1);
  Elf *elf = image_elf(image);
  for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header)) continue;
    if (header.sh_type == SHT_DYNSYM) read_table(elf, section, &header, &tables->exported);
    if (header.sh_type == SHT_SYMTAB) read_table(elf, section, &header, &tables->full);
    Elf_Data *hash = header.sh_type == SHT_GNU_HASH ? elf_getdata(section, NULL) : NULL;
    if (hash && hash->d_buf && (uintptr_t)hash->d_buf % sizeof(uint32_t) == 0) {
      tables->gnu_hash = hash->d_buf;
      tables->gnu_hash_words = hash->d_size / sizeof(uint32_t);
    }
  }
  return tables;
}

static void tables_free(void *tables) {
  g_free(tables);
}

static const struct tables *tables_of(struct image *image) {
  return image_attachment(image, tables_new, NULL, tables_free);
}

static bool defined_entry(const struct table *table, size_t index, GElf_Sym *entry) {
  return index < table->count && gelf_getsym(table->entries, (int)index, entry) &&
         entry->st_shndx != SHN_UNDEF && entry->st_name != 0 && entry->st_name < table->names_size &&
         GELF_ST_TYPE(entry->st_info) != STT_FILE;
}

static bool table_symbol(const struct table *table, size_t index, struct symbol *symbol) {
  GElf_Sym entry;
  if (!defined_entry(table, index, &entry)) return false;
  *symbol = (struct symbol){table->names + entry.st_name, entry.st_value, entry.st_size};
  return true;
}

static bool is_named(const struct table *table, size_t index, const char *name, struct symbol *symbol) {
  struct symbol candidate;
  if (!table_symbol(table, index, &candidate) || strcmp(candidate.name, name) != 0) return false;
  *symbol = candidate;
  return true;
}

static bool search_table(const struct table *table, const char *name, struct symbol *symbol) {
  for (size_t i = 0; i < table->count; i++)
    if (is_named(table, i, name, symbol)) return true;
  return false;
}

bool image_exported_symbol(struct image *image, const char *name, struct symbol *symbol) {
  const struct tables *tables = tables_of(image);
  const uint32_t *words = tables->gnu_hash;
  if (tables->gnu_hash_words < 4 || words[0] == 0) return search_table(&tables->exported, name, symbol);
  size_t bucket_count = words[0], first = words[1];
  size_t buckets = 4 + 2 * (size_t)words[2], chains = buckets + bucket_count;
  if (chains > tables->gnu_hash_words) return false;
  uint32_t hash = (uint32_t)elf_gnu_hash(name);
  for (size_t i = words[buckets + hash % bucket_count];
       i >= first && i < tables->exported.count && chains + i - first < tables->gnu_hash_words; i++) {
    uint32_t link = words[chains + i - first];
    if ((link | 1) == (hash | 1) && is_named(&tables->exported, i, name, symbol)) return true;
    if (link & 1) break;
  }
  return false;
}

bool image_symbol(struct image *image, const char *name, struct symbol *symbol) {
  return image_exported_symbol(image, name, symbol) || search_table(&tables_of(image)->full, name, symbol);
}

void image_each_export(struct image *image, const char *prefix, void (*visit)(const struct symbol *, void *),
                       void *context) {
  const struct table *table = &tables_of(image)->exported;
  struct symbol symbol;
  for (size_t i = 0; i < table->count; i++)
    if (table_symbol(table, i, &symbol) && strncmp(symbol.name, prefix, strlen(prefix)) == 0)
      visit(&symbol, context);
}

struct extent {
  uint64_t address;
  uint32_t size, name;
};

struct index {
  const struct table *table;
  size_t count;
  struct extent extents[];
};

enum { KEY_BYTES = sizeof(uint32_t) + sizeof(uint64_t) };

static uint8_t key_byte(const struct extent *extent, size_t byte) {
  return (uint8_t)(byte < sizeof extent->size ? extent->size >> 8 * byte
                                              : extent->address >> 8 * (byte - sizeof extent->size));
}

// By address, then size. A radix sort, since qsort would be most of the wait for Node's 100,000 symbols.
static void sort_extents(struct index *index) {
  struct extent varying = {0}, *from = index->extents;
  for (size_t i = 0; i < index->count; i++) {
    varying.address |= from[i].address ^ from[0].address;
    varying.size |= from[i].size ^ from[0].size;
  }
  g_autofree struct extent *spare = g_new(struct extent, index->count);
  for (size_t byte = 0; byte < KEY_BYTES; byte++) {
    if (!key_byte(&varying, byte)) continue;
    struct extent *to = from == spare ? index->extents : spare;
    size_t starts[UINT8_MAX + 2] = {0};
    for (size_t i = 0; i < index->count; i++) starts[key_byte(&from[i], byte) + 1]++;
    for (size_t value = 1; value <= UINT8_MAX; value++) starts[value] += starts[value - 1];
    for (size_t i = 0; i < index->count; i++) to[starts[key_byte(&from[i], byte)]++] = from[i];
    from = to;
  }
  if (from == spare) memcpy(index->extents, spare, index->count * sizeof *spare);
}

// Hand-written and generated code often has no size. Where no symbol is missing, it ends at the next one.
static void size_by_neighbours(struct index *index) {
  for (size_t i = index->count; i-- > 1;) {
    struct extent *extent = &index->extents[i - 1], *next = extent + 1;
    if (extent->size == 0)
      extent->size = next->address == extent->address
                         ? next->size
                         : (uint32_t)MIN(next->address - extent->address, 1u << 20);
  }
}

static void *index_new(struct image *image, void *context) {
  (void)context;
  const struct tables *tables = tables_of(image);
  const struct table *table = tables->full.count ? &tables->full : &tables->exported;
  struct index *index = g_malloc(sizeof *index + table->count * sizeof(struct extent));
  *index = (struct index){.table = table};
  for (size_t i = 0; i < table->count; i++) {
    GElf_Sym entry;
    if (!defined_entry(table, i, &entry) || entry.st_shndx == SHN_ABS) continue;
    int type = GELF_ST_TYPE(entry.st_info);
    if (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_OBJECT && entry.st_size))
      index->extents[index->count++] =
          (struct extent){entry.st_value, (uint32_t)MIN(entry.st_size, UINT32_MAX), entry.st_name};
  }
  sort_extents(index);
  if (table == &tables->full) size_by_neighbours(index);
  image_drop_pages(image);
  return index;
}

static void index_free(void *index) {
  g_free(index);
}

// Of several names for one function, people know `write` and not `__libc_write`.
static bool is_plainer(const char *name, const char *other) {
  size_t underscores = strspn(name, "_"), others = strspn(other, "_");
  return underscores != others ? underscores < others : strlen(name) < strlen(other);
}

bool image_symbol_at(struct image *image, uint64_t address, struct symbol *symbol) {
  const struct index *index = image_attachment(image, index_new, NULL, index_free);
  size_t low = 0;
  for (size_t high = index->count; low < high;) {
    size_t middle = (low + high) / 2;
    if (index->extents[middle].address > address)
      high = middle;
    else
      low = middle + 1;
  }
  bool found = false;
  for (size_t i = low; i-- > 0 && low - i <= 16;) {
    const struct extent *extent = &index->extents[i];
    if (found && extent->address != symbol->address) break;
    const char *name = index->table->names + extent->name;
    if (address - extent->address >= extent->size || (found && !is_plainer(name, symbol->name))) continue;
    *symbol = (struct symbol){name, extent->address, extent->size};
    found = true;
  }
  return found;
}

struct demangling {
  char text[MAX_DEMANGLED_LENGTH];
  size_t length;
  jmp_buf too_long;
};

// Back-references let a short name stand for gigabytes. The callback demanglers hold no memory to lose.
static void append_demangled(const char *piece, size_t size, void *context) {
  struct demangling *demangling = context;
  if (size >= sizeof demangling->text - demangling->length) longjmp(demangling->too_long, 1);
  memcpy(demangling->text + demangling->length, piece, size);
  demangling->length += size;
}

static char *demangle_with(int (*demangler)(const char *, int, demangle_callbackref, void *),
                           const char *name) {
  struct demangling demangling;
  demangling.length = 0;
  if (setjmp(demangling.too_long) != 0) return NULL;
  if (!demangler(name, DMGL_NO_OPTS, append_demangled, &demangling)) return NULL;
  return g_strndup(demangling.text, demangling.length);
}

char *symbol_demangle(const char *name) {
  char *plain = NULL;
  if (strlen(name) <= MAX_MANGLED_LENGTH) {
    plain = demangle_with(rust_demangle_callback, name);
    if (!plain) plain = demangle_with(cplus_demangle_v3_callback, name);
  }
  return plain ? plain : g_strndup(name, MAX_DEMANGLED_LENGTH);
}
