// Changes bytes around the sites of the system's libuv, and has the site finder look at the result.
#include <dlfcn.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <uv.h>

#include "collector/source/site_plans.h"

static char *original;
static gsize original_size;
static uint64_t anchors[2 * LIBUV_MAX_SITES];
static size_t anchor_count;

static void set_up(void) {
  Dl_info library;
  if (!dladdr(dlsym(RTLD_NEXT, "uv_run"), &library) ||
      !g_file_get_contents(library.dli_fname, &original, &original_size, NULL))
    abort();
  struct image *image = image_open(open(library.dli_fname, O_RDONLY));
  const struct libuv *libuv = libuv_of_image(image);
  for (const struct site *site = libuv->sites; site < libuv->sites + libuv->site_count; site++) {
    anchor_count += image_file_offset(image, site->address, &anchors[anchor_count]);
    anchor_count += site->target && image_file_offset(image, site->target, &anchors[anchor_count]);
  }
  image_close(image);
  if (!anchor_count || !uv_version()) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!original) set_up();
  g_autofree char *changed = g_memdup2(original, original_size);
  for (; size >= 3; data += 3, size -= 3)
    changed[(anchors[data[0] / 2 % anchor_count] + data[0] % 2 * 256 + data[1] - 256) % original_size] =
        (char)data[2];
  int fd = memfd_create("libuv", 0);
  if (write(fd, changed, original_size) != (ssize_t)original_size) abort();
  struct image *image = image_open(fd);
  const struct libuv *libuv = image ? libuv_of_image(image) : NULL;
  struct ring_plan plan = {0};
  if (libuv) plan_redirects(libuv, 0, &plan);
  if (libuv) plan_uprobes(libuv, (struct uprobe_place[LIBUV_MAX_SITES]){0});
  // The probe writes a jump or a call over each, and checks these bytes first.
  for (const struct ring_redirect *each = plan.redirects; each < plan.redirects + plan.count; each++) {
    size_t available;
    const uint8_t *bytes = image_bytes(image, each->address, &available);
    if (each->size < 5 || each->size > sizeof each->bytes || available < each->size ||
        memcmp(bytes, each->bytes, each->size) != 0)
      abort();
  }
  if (image) image_close(image);
  return 0;
}
