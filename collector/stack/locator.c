#include "collector/stack/locator.h"

#include <string.h>

#include "collector/stack/interpreter.h"

// A library can be replaced by another at the same address, which no miss would reveal.
#define MAPPINGS_LIFE_US G_USEC_PER_SEC
#define PAGES_LIFE_US (INT64_C(10) * G_USEC_PER_SEC)
#define PAGE_BYTES 4096u
#define MIN_BUILTINS_BYTES (512u << 10)
#define MAX_BUILTINS_BYTES (8u << 20)

// An interpreter may keep a second copy of its builtins near the code that it generates. Where it cannot map
// its own file again, as on overlayfs or after an upgrade, that copy is anonymous memory.
struct builtins_copy {
  uint64_t start;
  uint64_t original;  // 0 if the mapping turned out to be something else
};

// The place of a page's first byte, as of one reading of the mappings.
struct known_page {
  uint64_t start, version;
  struct place place;
};

struct locator {
  struct proc *proc;
  int64_t refreshed_us, dropped_us;
  bool refreshed_in_walk;
  const struct interpreter *interpreter;
  struct image *interpreter_image;
  uint64_t interpreter_bias;
  char *interpreter_path;
  struct builtins_copy copies[16];
  size_t copies_seen;
  GHashTable *used_images;
  struct known_page pages[251];
};

struct locator *locator_new(struct proc *proc) {
  struct locator *locator = g_new0(struct locator, 1);
  locator->proc = proc;
  locator->used_images = g_hash_table_new(NULL, NULL);
  return locator;
}

void locator_free(struct locator *locator) {
  g_hash_table_unref(locator->used_images);
  g_free(locator->interpreter_path);
  g_free(locator);
}

static void find_interpreter(struct locator *locator) {
  size_t count;
  const struct mapping *mappings = proc_mappings(locator->proc, &count);
  for (size_t i = 0; i < count && locator->interpreter && !locator->interpreter_image; i++) {
    uint64_t bias;
    struct image *image =
        mappings[i].executable ? proc_image_at(locator->proc, mappings[i].start, &bias) : NULL;
    if (!image) continue;
    g_hash_table_add(locator->used_images, image);
    if (!locator->interpreter->lives_in(image)) continue;
    locator->interpreter_image = image;
    locator->interpreter_bias = bias;
    locator->interpreter_path = g_strdup(mappings[i].path);
  }
}

void locator_refresh(struct locator *locator) {
  if (locator->refreshed_in_walk) return;
  locator->refreshed_in_walk = true;
  locator->refreshed_us = g_get_monotonic_time();
  proc_refresh(locator->proc);
  find_interpreter(locator);
}

void locator_begin(struct locator *locator) {
  locator->refreshed_in_walk = false;
  if (g_get_monotonic_time() - locator->refreshed_us < MAPPINGS_LIFE_US) return;
  locator_refresh(locator);
  if (locator->refreshed_us - locator->dropped_us >= PAGES_LIFE_US) locator_drop_pages(locator);
}

void locator_set_interpreter(struct locator *locator, const struct interpreter *interpreter) {
  locator->interpreter = interpreter;
  locator->interpreter_image = NULL;
  memset(locator->pages, 0, sizeof locator->pages);
  g_clear_pointer(&locator->interpreter_path, g_free);
  find_interpreter(locator);
}

struct image *locator_interpreter(struct locator *locator) {
  return locator->interpreter_image;
}

struct image *locator_compiler(struct locator *locator) {
  return locator->interpreter && locator->interpreter->generates_code ? locator->interpreter_image : NULL;
}

const char *locator_interpreter_path(struct locator *locator) {
  return locator->interpreter_path;
}

uint64_t locator_interpreter_bias(struct locator *locator) {
  return locator->interpreter_bias;
}

void locator_drop_pages(struct locator *locator) {
  locator->dropped_us = locator->refreshed_us;
  GHashTableIter images;
  g_hash_table_iter_init(&images, locator->used_images);
  for (void *image; g_hash_table_iter_next(&images, &image, NULL);) image_drop_pages(image);
}

// By content, since a stripped file has no symbol for where its builtins begin.
static uint64_t find_original(struct locator *locator, uint64_t start) {
  uint8_t first[256], later[256];
  const size_t apart = MIN_BUILTINS_BYTES / 2;
  if (!proc_read(locator->proc, start, first, sizeof first) ||
      !proc_read(locator->proc, start + apart, later, sizeof later))
    return 0;
  size_t count, size;
  const GElf_Phdr *segments = image_segments(locator->interpreter_image, &count);
  for (size_t i = 0; i < count; i++) {
    if (segments[i].p_type != PT_LOAD || !(segments[i].p_flags & PF_X)) continue;
    const uint8_t *code = image_bytes(locator->interpreter_image, segments[i].p_vaddr, &size);
    if (size < MIN_BUILTINS_BYTES) continue;
    const uint8_t *match = memmem(code, size - apart, first, sizeof first);
    bool same = match && memcmp(match + apart, later, sizeof later) == 0;
    image_drop_pages(locator->interpreter_image);
    if (same) return segments[i].p_vaddr + (uint64_t)(match - code);
  }
  return 0;
}

static uint64_t builtins_original(struct locator *locator, const struct mapping *mapping) {
  uint64_t size = mapping->end - mapping->start;
  if (!locator_compiler(locator) || !mapping->executable || size < MIN_BUILTINS_BYTES ||
      size > MAX_BUILTINS_BYTES || mapping->writable)
    return 0;
  for (size_t i = 0; i < G_N_ELEMENTS(locator->copies); i++)
    if (locator->copies[i].start == mapping->start) return locator->copies[i].original;
  struct builtins_copy *copy = &locator->copies[locator->copies_seen++ % G_N_ELEMENTS(locator->copies)];
  *copy = (struct builtins_copy){mapping->start, find_original(locator, mapping->start)};
  return copy->original;
}

static bool find_place(struct locator *locator, uint64_t address, struct place *place) {
  const struct mapping *mapping = proc_mapping_at(locator->proc, address);
  *place = (struct place){.path = ""};
  if (!mapping) return false;
  place->executable = mapping->executable;
  if (mapping->inode || strcmp(mapping->path, "[vdso]") == 0) {
    uint64_t bias = 0;
    if (mapping->executable) place->image = proc_image_at(locator->proc, address, &bias);
    if (place->image) g_hash_table_add(locator->used_images, place->image);
    place->address = address - bias;
    place->path = mapping->path;
    return true;
  }
  uint64_t original = builtins_original(locator, mapping);
  if (original)
    *place = (struct place){locator->interpreter_image, original + address - mapping->start,
                            locator->interpreter_path, true, false};
  else
    place->generated = true;
  return true;
}

bool locator_find(struct locator *locator, uint64_t address, struct place *place) {
  uint64_t into = address % PAGE_BYTES, version = proc_mappings_version(locator->proc);
  struct known_page *page = &locator->pages[address / PAGE_BYTES % G_N_ELEMENTS(locator->pages)];
  if (page->start == address - into && page->version == version) {
    *place = page->place;
    place->address += into;
    return true;
  }
  if (!find_place(locator, address, place)) return false;
  if (!place->executable) return true;
  *page = (struct known_page){address - into, version, *place};
  page->place.address -= into;
  return true;
}

bool locator_find_code(struct locator *locator, uint64_t address, struct place *place) {
  if (locator_find(locator, address, place) && place->executable) return true;
  locator_refresh(locator);
  // A compiler may have made a page of its code writable instead, for a moment.
  return locator_find(locator, address, place) &&
         (place->executable || (place->generated && locator_compiler(locator)));
}
