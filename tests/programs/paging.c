// Usage: paging FILE   A loop that reads a mapped file whose pages are never in memory. The file must be on a
// disk.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <uv.h>

enum { PAGE = 65536, PAGES = 64, SIZE = PAGE * PAGES, LIFE_MS = 3600 };

static int file;
static char *pages;
static uint64_t end_ms;

static void look_up(uv_timer_t *timer) {
  madvise(pages, SIZE, MADV_DONTNEED);
  posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  for (size_t page = 0; page < PAGES; page++) (void)*(volatile char *)&pages[page * PAGE];
  if (uv_now(timer->loop) > end_ms) uv_timer_stop(timer);
}

int main(int argc, char **argv) {
  static char text[SIZE];
  memset(text, 'x', SIZE);
  file = argc == 2 ? open(argv[1], O_RDWR | O_CREAT | O_EXCL, 0600) : -1;
  if (file < 0 || unlink(argv[1]) || write(file, text, SIZE) != SIZE || fsync(file)) return EXIT_FAILURE;
  pages = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, file, 0);
  madvise(pages, SIZE, MADV_RANDOM);
  uv_timer_t timer;
  uv_timer_init(uv_default_loop(), &timer);
  end_ms = uv_now(timer.loop) + LIFE_MS;
  uv_timer_start(&timer, look_up, 1, 1);
  return uv_run(timer.loop, UV_RUN_DEFAULT);
}
