// Any bytes as an ELF file: its symbols, its unwind data and its debug information.
#include "collector/proc/image.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/runtime/node/v8/layout.h"
#include "collector/stack/cfi.h"
#include "collector/stack/debug_info.h"

// The linker sends target_open_file here, so that a name in the input opens nothing.
int __wrap_proc_open_file(struct proc *proc, const char *path) {
  return -1;
}

static void probe(struct image *image, struct proc *self, uint64_t address) {
  struct symbol symbol;
  uint64_t start, end, stack[64] = {0};
  struct debug_info *info = debug_info_of(image, self, "/srv/program");
  if (debug_info_symbol_at(info, address, &symbol)) g_free(symbol_demangle(symbol.name));
  if (image_function_at(image, address, &start, &end)) g_assert_true(address < end);
  struct source_location locations[MAX_INLINE_DEPTH];
  for (size_t i = debug_info_locate(info, self, address, locations); i-- > 0;)
    g_free(g_strconcat("", locations[i].file, locations[i].function, NULL));
  struct snapshot snapshot = {
      .registers[REGISTER_SP] = 4096, .stack = (uint8_t *)stack, .stack_size = sizeof stack};
  struct registers registers = {.values[REGISTER_SP] = 4096, .known = ALL_REGISTERS};
  cfi_step(image, address, memory_begin(self, &snapshot), &registers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static struct proc *self;
  if (!self) self = proc_open(getpid(), NULL);
  int fd = memfd_create("input", 0);
  g_assert_true(write(fd, data, size) == (ssize_t)size);
  struct image *image = image_open(fd);
  if (!image) return 0;
  struct symbol symbol = {.address = 0x1000};
  image_symbol(image, "main", &symbol);
  for (uint64_t offset = 0; offset < 1024; offset += 61) probe(image, self, symbol.address + offset);
  v8_layout_of(image);
  image_close(image);
  return 0;
}
