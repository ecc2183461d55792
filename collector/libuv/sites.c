#include "collector/libuv/sites_finder.h"
#include "event_processor.h"

struct site *add_site(struct libuv *libuv, enum site_kind kind, const struct instruction *instruction) {
  if (libuv->site_count == LIBUV_MAX_SITES) return NULL;
  struct site *site = &libuv->sites[libuv->site_count++];
  *site = (struct site){.kind = kind,
                        .phase = PHASE_UNKNOWN,
                        .address = instruction->address,
                        .target = instruction->target,
                        .size = MIN(instruction->size, sizeof site->bytes),
                        .stepped = !instruction->emulated};
  memcpy(site->bytes, instruction->bytes, site->size);
  return site;
}

uint64_t code_first_constant(struct image *image, const char *symbol, uint64_t at_least) {
  g_autoptr(code_t) code = code_read_symbol(image, symbol, REGISTER_FIRST_ARGUMENT);
  for (size_t index = 0; code && index < code->count; index++) {
    const struct instruction *instruction = &code->at[index];
    // An address may be a step on the way to another.
    bool goes_on = index + 1 < code->count && instruction[1].constant &&
                   instruction[1].source != REGISTER_NONE &&
                   instruction[1].source == instruction->destination;
    if (instruction->kind == INSTRUCTION_MOVE && instruction->constant >= at_least && !goes_on)
      return instruction->constant;
  }
  return 0;
}

static bool find_phases_with(struct libuv *libuv, const struct code *run, int shift) {
  libuv->shift = shift;
  if (find_phase_sites(libuv, run)) return true;
  libuv->site_count = libuv->call_count = 0;
  return false;
}

static void *examine(struct image *image, void *unused) {
  (void)unused;
  struct libuv *libuv = g_new0(struct libuv, 1);
  struct symbol symbol;
  if (!image_symbol(image, "uv_run", &symbol)) return libuv;
  libuv->image = image;
  libuv->run_start = symbol.address;
  libuv->run_end = symbol.address + symbol.size;
  unsigned version = (unsigned)code_first_constant(image, "uv_version", 1);
  if (version >> 16 == 1)
    g_snprintf(libuv->version, sizeof libuv->version, "1.%u.%u", version >> 8 & 255, version & 255);
  libuv->counts_iterations = version >= 0x012d00;
  if (version >> 16 > 1) return libuv;  // its structures may be anything

  g_autoptr(code_t) run = code_read(image, symbol.address, REGISTER_FIRST_ARGUMENT);
  libuv->has_phases = run && (find_phases_with(libuv, run, EVENT_MUTEX_EXCESS) ||
                              (EVENT_MUTEX_EXCESS > 0 && find_phases_with(libuv, run, 0)));
  size_t phase_sites = libuv->site_count;
  libuv->has_pool = find_pool_sites(libuv);
  if (!libuv->has_pool) libuv->site_count = phase_sites;
  return libuv;
}

static void free_libuv(void *libuv) {
  g_free(libuv);
}

const struct libuv *libuv_of_image(struct image *image) {
  const struct libuv *libuv = image_attachment(image, examine, NULL, free_libuv);
  return libuv->image ? libuv : NULL;
}

enum phase libuv_phase_at(const struct libuv *libuv, uint64_t address) {
  for (size_t index = 0; index < libuv->call_count; index++)
    if (libuv->calls[index].return_address == address) return libuv->calls[index].phase;
  return PHASE_UNKNOWN;
}
