#include "collector/stack/native.h"

#include <string.h>

#include "collector/stack/debug_info.h"
#include "collector/stack/ownership.h"

#define MAX_REMEMBERED 8192

struct answer {
  struct image *image;
  uint64_t address;
  size_t count;
  struct frame frames[];
};

struct native_names {
  struct proc *proc;
  struct locator *locator;
  struct ownership *ownership;
  const struct interpreter *interpreter;
  void *reader;
  GHashTable *answers;
  GStringChunk *strings;
};

struct native_names *native_names_new(const struct interpreted_process *process,
                                      const struct interpreter *interpreter, void *reader) {
  struct native_names *names = g_new(struct native_names, 1);
  *names = (struct native_names){process->proc,
                                 process->locator,
                                 process->ownership,
                                 interpreter,
                                 reader,
                                 g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                 g_string_chunk_new(4096)};
  return names;
}

void native_names_free(struct native_names *names) {
  g_hash_table_unref(names->answers);
  g_string_chunk_free(names->strings);
  g_free(names);
}

void native_names_trim(struct native_names *names) {
  if (g_hash_table_size(names->answers) < MAX_REMEMBERED) return;
  g_hash_table_remove_all(names->answers);
  g_string_chunk_clear(names->strings);
}

static const char *keep(struct native_names *names, const char *text) {
  g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, PATH_MAX));
  return g_string_chunk_insert_const(names->strings, valid);
}

// Without the suffix of a compiler's clone (.cold, .isra.0) or of a symbol version.
static const char *keep_function(struct native_names *names, const char *symbol) {
  g_autofree char *name = symbol_demangle(symbol);
  if (name[0] && !g_str_has_prefix(symbol, "_Z")) name[1 + strcspn(name + 1, ".@")] = '\0';
  return keep(names, name);
}

static const char *keep_source(struct native_names *names, const struct source_location *location) {
  if (!location->folder || !g_path_is_absolute(location->folder)) return keep(names, location->file);
  g_autofree char *path = g_canonicalize_filename(location->file, location->folder);
  return keep(names, path);
}

// Their lines would cost tens of megabytes to read and tell the application's author nothing.
static bool is_runtime(struct native_names *names, const struct place *place) {
  return place->image == locator_interpreter(names->locator) ||
         ownership_is_system_library(names->ownership, place->path);
}

static bool is_entry_point(const struct place *place) {
  GElf_Ehdr header;
  uint64_t start, end;
  return gelf_getehdr(image_elf(place->image), &header) &&
         image_function_at(place->image, place->address, &start, &end) && start == header.e_entry;
}

// Where the interpreter is a library, the program is only a main() that calls it.
static bool is_launcher(struct native_names *names, const struct place *place, const char *function) {
  return locator_interpreter(names->locator) && ownership_is_program(names->ownership, place->path) &&
         (!function || strcmp(function, "main") == 0);
}

static struct owner owner_of(struct native_names *names, const char *path) {
  struct owner owner = ownership_of_native(names->ownership, path);
  return owner.application && names->interpreter ? names->interpreter->owner_of(names->reader, path) : owner;
}

static struct answer *work_out(struct native_names *names, const struct place *place) {
  struct source_location locations[MAX_INLINE_DEPTH];
  size_t located = 0;
  const char *function = NULL;
  struct owner binary = {0};
  bool ours = strstr(place->path, "/libloopscope.so");
  if (place->image && !ours) {
    struct debug_info *info = debug_info_of(place->image, names->proc, place->path);
    struct symbol symbol;
    if (debug_info_symbol_at(info, place->address, &symbol)) function = keep_function(names, symbol.name);
    if (!is_runtime(names, place)) {
      located = debug_info_locate(info, names->proc, place->address, locations);
      binary = owner_of(names, place->path);
      // In a program built with debug information, code that has none was linked in from some library.
      binary.application &= (located || !debug_info_covers_main(info, names->proc)) &&
                            !ownership_is_runtime_function(function) && !is_entry_point(place) &&
                            !is_launcher(names, place, function);
    }
  }
  size_t count = ours ? 0 : MAX(located, 1);
  struct answer *answer = g_malloc(sizeof *answer + count * sizeof(struct frame));
  *answer = (struct answer){place->image, place->address, count};
  for (size_t i = 0; i < count; i++) {
    struct frame *frame = &answer->frames[i];
    *frame = (struct frame){.kind = FRAME_NATIVE, .function = function, .file = keep(names, place->path)};
    if (i < located && locations[i].function) frame->function = keep_function(names, locations[i].function);
    if (i < located && locations[i].file) {
      frame->file = keep_source(names, &locations[i]);
      frame->line = MAX(locations[i].line, 0);
      frame->column = MAX(locations[i].column, 0);
    }
    struct owner owner = binary.application ? owner_of(names, frame->file) : binary;
    frame->application = owner.application && !ownership_is_runtime_function(frame->function);
    frame->package = owner.package;
  }
  return answer;
}

void native_names_prepare(struct native_names *names, const struct place *place) {
  struct symbol symbol;
  debug_info_symbol_at(debug_info_of(place->image, names->proc, place->path), 0, &symbol);
}

const struct frame *native_names_at(struct native_names *names, uint64_t address, size_t *count) {
  static const struct frame unreadable = {.kind = FRAME_UNREADABLE};
  struct place place;
  *count = 1;
  if (!locator_find(names->locator, address, &place) || place.generated || !place.executable)
    return &unreadable;
  struct answer *answer = g_hash_table_lookup(names->answers, GSIZE_TO_POINTER(address));
  if (!answer || answer->image != place.image || answer->address != place.address) {
    answer = work_out(names, &place);
    g_hash_table_insert(names->answers, GSIZE_TO_POINTER(address), answer);
  }
  *count = answer->count;
  return answer->frames;
}
