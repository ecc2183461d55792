#include "collector/proc/image.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "collector/proc/proc.h"

// A copy of libuv that the test may damage.
static int copy_library(size_t *size) {
  Dl_info library;
  g_autofree char *bytes = NULL;
  cr_assert(dladdr((void *)uv_run, &library) && g_file_get_contents(library.dli_fname, &bytes, size, NULL));
  int fd = memfd_create("library", 0);
  cr_assert_eq(write(fd, bytes, *size), (ssize_t)*size);
  return fd;
}

static bool finds_uv_run(struct image *image) {
  struct symbol symbol, covering;
  uint64_t start, end;
  return image && image_symbol(image, "uv_run", &symbol) &&
         image_function_at(image, symbol.address + 1, &start, &end) && start == symbol.address &&
         end == start + symbol.size && image_symbol_at(image, end - 1, &covering) &&
         g_str_equal(covering.name, "uv_run");
}

Test(image, a_symbol_is_where_the_loader_put_it) {
  g_autoptr(proc_t) self = proc_open(getpid(), NULL);
  g_autoptr(proc_t) again = proc_open(getpid(), NULL);
  uint64_t bias;
  struct symbol symbol;
  struct image *image = proc_image_at(self, (uint64_t)uv_run, &bias);
  cr_assert(finds_uv_run(image));
  cr_expect(image_exported_symbol(image, "uv_run", &symbol) && symbol.address + bias == (uint64_t)uv_run);
  cr_expect_not(image_exported_symbol(image, "malloc", &symbol), "an import is not a definition");
  cr_expect_eq(proc_image_at(again, (uint64_t)uv_run, &bias), image);
}

Test(image, a_file_that_is_cut_short_before_or_while_it_is_read) {
  size_t size;
  close(copy_library(&size));
  for (size_t length = 0; length < size / 2; length = length * 2 + 7) {
    int fd = copy_library(&size);
    struct image *before = image_open(dup(fd));
    cr_assert(before && ftruncate(fd, (off_t)length) == 0);
    struct image *after = image_open(fd);
    cr_expect_not(finds_uv_run(before) || finds_uv_run(after));
    image_close(before);
    image_close(after);
  }
}

Test(image, names_are_demangled_without_parameters) {
  static const char *const cases[][2] = {
      {"_ZN4node11Environment9RunTimersEP10uv_timer_s", "node::Environment::RunTimers"},
      {"_ZN5tokio7runtime4park17h0123456789abcdefE", "tokio::runtime::park"},
      {"uv_run", "uv_run"},
      {"_ZN4node", "_ZN4node"},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autofree char *name = symbol_demangle(cases[i][0]);
    cr_expect_str_eq(name, cases[i][1]);
  }
}

Test(proc, reading_stops_at_a_gap_and_with_the_process) {
  char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), buffer[16];
  munmap(pages + 4096, 4096);
  pages[4095] = 'x';
  pid_t child = fork();
  if (child == 0) _exit(pause());
  g_autoptr(proc_t) proc = proc_open(child, NULL);
  cr_expect(proc_read_some(proc, (uint64_t)pages + 4095, buffer, sizeof buffer) == 1 && buffer[0] == 'x');
  cr_expect_not(proc_read(proc, (uint64_t)pages + 4095, buffer, sizeof buffer));
  kill(child, SIGKILL);
  waitpid(child, NULL, 0);
  cr_expect_not(proc_read(proc, (uint64_t)pages, buffer, 1) || proc_refresh(proc));
  cr_expect_not_null(proc_mapping_at(proc, (uint64_t)pages));
  g_autoptr(GError) error = NULL;
  cr_expect(!proc_open(child, &error) && strstr(error->message, "no such process"));
}
