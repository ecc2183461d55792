#include "collector/stack/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_UNPACKED_BYTES (256u << 20)
#define MAX_CHECKSUMMED_BYTES (64u << 20)
#define MAX_SCOPE_DEPTH 64
#define MAX_NEIGHBOUR_BYTES 64
#define MAX_ENTRIES_VISITED 1000000

struct debug_info {
  struct image *image, *separate, *shared;  // `shared` holds what dwz moved out of several files
  char *folder;                             // of the file that holds the debug information
  bool dwarf_tried, main_sought, covers_main;
  Dwarf *dwarf, *shared_dwarf;
};

struct build_id {
  const void *bytes;
  ssize_t size;
};

static struct build_id build_id_of(struct image *image) {
  struct build_id id = {0};
  id.size = dwelf_elf_gnu_build_id(image_elf(image), &id.bytes);
  return id;
}

static struct image *open_with_id(struct proc *proc, const char *path, struct build_id wanted) {
  struct image *image = image_open(proc_open_file(proc, path));
  if (!image) return NULL;
  struct build_id id = build_id_of(image);
  if (id.size > 0 && id.size == wanted.size && memcmp(id.bytes, wanted.bytes, (size_t)id.size) == 0)
    return image;
  image_close(image);
  return NULL;
}

static struct image *open_by_id(struct proc *proc, struct build_id id) {
  if (id.size < 2 || id.size > 64) return NULL;
  g_autoptr(GString) path = g_string_new(DEBUG_FOLDER "/.build-id/");
  for (ssize_t i = 0; i < id.size; i++)
    g_string_append_printf(path, i == 1 ? "/%02x" : "%02x", ((const uint8_t *)id.bytes)[i]);
  return open_with_id(proc, g_string_append(path, ".debug")->str, id);
}

static uint32_t crc32_of(const uint8_t *bytes, size_t size) {
  uint32_t crc = UINT32_MAX;
  for (size_t i = 0; i < size; i++) {
    crc ^= bytes[i];
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0xedb88320u & -(crc & 1));
  }
  return ~crc;
}

static struct image *open_with_checksum(struct proc *proc, const char *path, uint32_t checksum) {
  struct image *image = image_open(proc_open_file(proc, path));
  size_t size = 0;
  const uint8_t *bytes = image ? (const uint8_t *)elf_rawfile(image_elf(image), &size) : NULL;
  if (bytes && size <= MAX_CHECKSUMMED_BYTES && crc32_of(bytes, size) == checksum) return image;
  image_close(image);
  return NULL;
}

struct origin {
  struct proc *proc;
  const char *path;
};

static void find_separate(struct debug_info *info, struct proc *proc) {
  struct build_id id = build_id_of(info->image);
  info->separate = open_by_id(proc, id);
  GElf_Word checksum;
  const char *link = dwelf_elf_gnu_debuglink(image_elf(info->image), &checksum);
  static const char *const places[][2] = {{"/", ""}, {"/", ".debug"}, {DEBUG_FOLDER, ""}};
  for (size_t i = 0; i < G_N_ELEMENTS(places) && link && !info->separate; i++) {
    g_autofree char *path = g_build_filename(places[i][0], info->folder, places[i][1], link, NULL);
    info->separate = id.size > 0 ? open_with_id(proc, path, id) : open_with_checksum(proc, path, checksum);
    // Holding a reference to itself, the image would never be freed.
    if (info->separate == info->image) image_close(g_steal_pointer(&info->separate));
  }
}

static Elf_Scn *section_named(struct image *image, const char *name) {
  Elf *elf = image_elf(image);
  size_t names;
  if (elf_getshdrstrndx(elf, &names) != 0) return NULL;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) && g_strcmp0(elf_strptr(elf, names, header.sh_name), name) == 0)
      return section;
  }
  return NULL;
}

static void *debug_info_new(struct image *image, void *context) {
  const struct origin *origin = context;
  struct debug_info *info = g_new0(struct debug_info, 1);
  info->image = image;
  info->folder = g_path_get_dirname(origin->path);
  if (!section_named(image, ".debug_info")) find_separate(info, origin->proc);
  return info;
}

static void debug_info_free(void *data) {
  struct debug_info *info = data;
  dwarf_end(info->dwarf);
  dwarf_end(info->shared_dwarf);
  image_close(info->shared);
  image_close(info->separate);
  g_free(info->folder);
  g_free(info);
}

struct debug_info *debug_info_of(struct image *image, struct proc *proc, const char *path) {
  return image_attachment(image, debug_info_new, &(struct origin){proc, path}, debug_info_free);
}

bool debug_info_symbol_at(struct debug_info *info, uint64_t address, struct symbol *symbol) {
  return (info->separate && image_symbol_at(info->separate, address, symbol)) ||
         image_symbol_at(info->image, address, symbol);
}

// libdw unpacks every compressed section at once, into the heap, and trusts its string sections to end in a
// NUL.
static Dwarf *open_dwarf(struct image *image) {
  Elf *elf = image_elf(image);
  size_t names;
  uint64_t unpacked = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return NULL;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
    GElf_Shdr header;
    GElf_Chdr packed;
    const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
    if (!name || g_str_has_prefix(name, ".zdebug")) return NULL;
    if (gelf_getchdr(section, &packed)) unpacked += MIN(packed.ch_size, (uint64_t)MAX_UNPACKED_BYTES + 1);
  }
  Dwarf *dwarf = unpacked <= MAX_UNPACKED_BYTES ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
  static const char *const string_sections[] = {".debug_str", ".debug_line_str"};
  for (size_t i = 0; i < G_N_ELEMENTS(string_sections) && dwarf; i++) {
    Elf_Data *data = elf_getdata(section_named(image, string_sections[i]), NULL);
    if (data && data->d_buf && data->d_size && ((const char *)data->d_buf)[data->d_size - 1])
      dwarf_end(g_steal_pointer(&dwarf));
  }
  return dwarf;
}

// Left alone, libdw would open the shared file itself: in our root, with our rights, and even if it is a
// FIFO.
static bool attach_shared(struct debug_info *info, struct proc *proc) {
  const char *link;
  struct build_id id = {0};
  id.size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &link, &id.bytes);
  if (id.size <= 0) return true;
  g_autofree char *path =
      g_canonicalize_filename(link, g_path_is_absolute(info->folder) ? info->folder : "/");
  info->shared = open_by_id(proc, id);
  if (!info->shared) info->shared = open_with_id(proc, path, id);
  if (info->shared == info->image) image_close(g_steal_pointer(&info->shared));
  info->shared_dwarf = info->shared ? open_dwarf(info->shared) : NULL;
  if (!info->shared_dwarf || dwelf_dwarf_gnu_debugaltlink(info->shared_dwarf, &link, &id.bytes) > 0)
    return false;
  dwarf_setalt(info->dwarf, info->shared_dwarf);
  return true;
}

static Dwarf *dwarf_of(struct debug_info *info, struct proc *proc) {
  if (info->dwarf_tried) return info->dwarf;
  info->dwarf_tried = true;
  info->dwarf = open_dwarf(info->separate ? info->separate : info->image);
  if (info->dwarf && !attach_shared(info, proc)) dwarf_end(g_steal_pointer(&info->dwarf));
  return info->dwarf;
}

// Clang writes no .debug_aranges. Skeleton units are passed over, as libdw would open their .dwo files
// itself.
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *entry) {
  uint8_t type;
  for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, &type, entry, NULL) == 0;)
    if (type == DW_UT_compile && dwarf_haspc(entry, address) == 1) return true;
  return false;
}

struct inline_search {
  uint64_t address;
  int entries_left;
  Dwarf_Die innermost;
  size_t count;
  Dwarf_Die calls[MAX_INLINE_DEPTH - 1];  // outermost first
};

static bool find_inlined_calls(struct inline_search *search, Dwarf_Die *scope, int depth) {
  Dwarf_Die entry;
  if (depth > MAX_SCOPE_DEPTH || dwarf_child(scope, &entry) != 0) return false;
  do {
    int tag = dwarf_tag(&entry);
    if (tag == DW_TAG_namespace && find_inlined_calls(search, &entry, depth + 1)) return true;
    if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) continue;
    if (dwarf_haspc(&entry, search->address) != 1) continue;
    if (tag == DW_TAG_inlined_subroutine) {
      if (search->count == G_N_ELEMENTS(search->calls)) return true;
      search->calls[search->count++] = entry;
    }
    search->innermost = entry;
    find_inlined_calls(search, &entry, depth + 1);
    return true;
  } while (--search->entries_left > 0 && dwarf_siblingof(&entry, &entry) == 0);
  return false;
}

static const char *string_of(Dwarf_Die *entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static int number_of(Dwarf_Die *entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number;
  return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? (int)MIN(number, INT32_MAX) : 0;
}

// Clang gives line 0 to an instruction that several lines share. A neighbour in the same scope stands in.
static Dwarf_Line *nearest_numbered(Dwarf_Die *unit, Dwarf_Die *scope, uint64_t address, Dwarf_Line *exact) {
  for (uint64_t i = 0; i < 2 * MAX_NEIGHBOUR_BYTES; i++) {
    uint64_t near = i % 2 ? address + i / 2 : address - i / 2;
    Dwarf_Line *line = dwarf_getsrc_die(unit, near);
    int number;
    if (dwarf_lineno(line, &number) == 0 && number && dwarf_haspc(scope, near) == 1) return line;
  }
  return exact;
}

bool debug_info_covers_main(struct debug_info *info, struct proc *proc) {
  if (!info->main_sought) {
    info->main_sought = true;
    Dwarf *dwarf = dwarf_of(info, proc);
    struct symbol symbol;
    Dwarf_Die unit;
    info->covers_main = dwarf &&
                        image_symbol(info->separate ? info->separate : info->image, "main", &symbol) &&
                        find_unit(dwarf, symbol.address, &unit);
  }
  return info->covers_main;
}

size_t debug_info_locate(struct debug_info *info, struct proc *proc, uint64_t address,
                         struct source_location locations[MAX_INLINE_DEPTH]) {
  Dwarf *dwarf = dwarf_of(info, proc);
  Dwarf_Die unit;
  Dwarf_Files *files;
  Dwarf_Line *line = dwarf && find_unit(dwarf, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;
  if (!line || dwarf_getsrcfiles(&unit, &files, NULL) != 0) return 0;
  const char *folder = string_of(&unit, DW_AT_comp_dir);
  struct inline_search search = {.address = address, .entries_left = MAX_ENTRIES_VISITED, .innermost = unit};
  find_inlined_calls(&search, &unit, 0);
  line = nearest_numbered(&unit, &search.innermost, address, line);
  locations[0] = (struct source_location){.folder = folder, .file = dwarf_linesrc(line, NULL, NULL)};
  dwarf_lineno(line, &locations[0].line);
  if (locations[0].line) dwarf_linecol(line, &locations[0].column);
  for (size_t i = 0; i < search.count; i++) {
    Dwarf_Die *call = &search.calls[search.count - 1 - i];
    const char *name = string_of(call, DW_AT_linkage_name);
    if (!name) name = string_of(call, DW_AT_name);
    locations[i].function = name ? name : "(inlined)";
    locations[i + 1] = (struct source_location){
        .folder = folder,
        .file = dwarf_filesrc(files, (size_t)number_of(call, DW_AT_call_file), NULL, NULL),
        .line = number_of(call, DW_AT_call_line),
        .column = number_of(call, DW_AT_call_column)};
  }
  return search.count + 1;
}
