// libuv-sites FILE...       prints what the site finder makes of each file.
// libuv-sites --compare PID fails unless a program has sites, and each is in memory as it is in the file.
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "collector/libuv/sites.h"
#include "collector/proc/proc.h"

static const char *compare(struct proc *proc) {
  size_t count;
  const struct mapping *mappings = proc_mappings(proc, &count);
  for (size_t index = 0; index < count; index++) {
    uint64_t bias;
    struct image *image =
        mappings[index].executable ? proc_image_at(proc, mappings[index].start, &bias) : NULL;
    const struct libuv *libuv = image ? libuv_of_image(image) : NULL;
    if (!libuv || !libuv->site_count) continue;
    for (const struct site *site = libuv->sites; site < libuv->sites + libuv->site_count; site++) {
      uint8_t bytes[sizeof site->bytes];
      if (!proc_read(proc, site->address + bias, bytes, site->size)) return "a site cannot be read";
      if (memcmp(bytes, site->bytes, site->size) != 0) return "a site has been changed";
    }
    return NULL;
  }
  return "no site was found in the program";
}

static void print_sites(const struct libuv *libuv) {
  static const char *const kinds[] = {"phase",  "callback", "epilogue", "return",
                                      "submit", "started",  "finished", "called-back"};
  printf("libuv %s counts=%d phases=%d pool=%d size=%#" PRIx64 "\n", libuv->version, libuv->counts_iterations,
         libuv->has_phases, libuv->has_pool, libuv->pool_size);
  for (const struct site *site = libuv->sites; site < libuv->sites + libuv->site_count; site++)
    printf("%#" PRIx64 " %s %s\n", site->address, kinds[site->kind],
           site->phase < PHASE_COUNT ? phase_name(site->phase) : "");
}

int main(int argc, char **argv) {
  if (argc == 3 && strcmp(argv[1], "--compare") == 0) {
    g_autoptr(proc_t) proc = proc_open(atoi(argv[2]), NULL);
    const char *fault = proc ? compare(proc) : "the program cannot be opened";
    if (fault) puts(fault);
    return fault != NULL;
  }
  for (int file = 1; file < argc; file++) {
    struct image *image = image_open(open(argv[file], O_RDONLY));
    if (!image) return 1;
    if (libuv_of_image(image)) print_sites(libuv_of_image(image));
    image_close(image);
  }
  return 0;
}
