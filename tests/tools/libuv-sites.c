// libuv-sites FILE...       prints what the site finder makes of each file.
// libuv-sites --compare PID fails unless a program has sites, and each is in memory as it is in the file.
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "collector/libuv/sites.h"

static int open_in_proc(const char *pid, const char *name) {
  g_autofree char *path = g_strdup_printf("/proc/%s/%s", pid, name);
  return open(path, O_RDONLY);
}

// How far the program was moved when it was loaded.
static uint64_t load_bias(const char *pid, struct image *image) {
  GElf_Ehdr header;
  Elf64_auxv_t pair = {0};
  int vector = open_in_proc(pid, "auxv");
  while (read(vector, &pair, sizeof pair) == sizeof pair && pair.a_type != AT_ENTRY) continue;
  close(vector);
  return gelf_getehdr(image_elf(image), &header) ? pair.a_un.a_val - header.e_entry : 0;
}

static const char *compare(const char *pid, struct image *image) {
  const struct libuv *libuv = libuv_of_image(image);
  if (!libuv || !libuv->site_count) return "no site was found in the program";
  uint64_t bias = load_bias(pid, image);
  int memory = open_in_proc(pid, "mem");
  const char *fault = NULL;
  for (const struct site *site = libuv->sites; !fault && site < libuv->sites + libuv->site_count; site++) {
    uint8_t bytes[sizeof site->bytes];
    if (pread(memory, bytes, site->size, (off_t)(site->address + bias)) != site->size)
      fault = "a site cannot be read";
    else if (memcmp(bytes, site->bytes, site->size) != 0)
      fault = "a site has been changed";
  }
  close(memory);
  return fault;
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
    struct image *image = image_open(open_in_proc(argv[2], "exe"));
    const char *fault = image ? compare(argv[2], image) : "the program cannot be opened";
    if (image) image_close(image);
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
