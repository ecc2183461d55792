// Prints what the site finder makes of each file.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "collector/libuv/sites.h"

int main(int argc, char **argv) {
  static const char *const kinds[] = {"phase",  "callback", "epilogue", "return",
                                      "submit", "started",  "finished", "called-back"};
  for (int file = 1; file < argc; file++) {
    struct image *image = image_open(open(argv[file], O_RDONLY));
    if (!image) return 1;
    const struct libuv *libuv = libuv_of_image(image);
    if (libuv) {
      printf("libuv %s counts=%d phases=%d pool=%d size=%#" PRIx64 "\n", libuv->version,
             libuv->counts_iterations, libuv->has_phases, libuv->has_pool, libuv->pool_size);
      for (const struct site *site = libuv->sites; site < libuv->sites + libuv->site_count; site++)
        printf("%#" PRIx64 " %s %s\n", site->address, kinds[site->kind],
               site->phase < PHASE_COUNT ? phase_name(site->phase) : "");
    }
    image_close(image);
  }
  return 0;
}
