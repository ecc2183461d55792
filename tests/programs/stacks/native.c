// Usage: native spin|sleep|clock|signal|deep. Stays for good in one place.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile unsigned long state = 1;
static const char *mode;

static inline __attribute__((always_inline)) void mix(void) {
  while (state) state = state * 6364136223846793005ul | 1;  // mixes
}

APART static void on_signal(int number) {
  (void)number;
  while (state) pause();  // handles
}

// Leaves return addresses behind in the part of the stack that settle() will take and not overwrite.
APART static int litter(int depth) {
  if (depth) state += (unsigned long)litter(depth - 1);
  return depth ? (int)state : puts("ready") + fflush(stdout);
}

APART static void settle(size_t size) {
  char scratch[size];
  __asm__ volatile("" : : "r"(scratch) : "memory");
  struct timespec now;
  if (strcmp(mode, "spin") == 0) mix();  // inlines
  if (strcmp(mode, "clock") == 0)
    for (;;) clock_gettime(CLOCK_MONOTONIC, &now);  // reads
  if (strcmp(mode, "signal") == 0) raise(SIGUSR1);
  while (state) sleep(100);  // sleeps
}

APART static void descend(int depth) {
  if (depth) descend(depth - 1);
  litter(20);
  settle(512 + strlen(mode));  // settles
  state++;
}

int main(int argc, char **argv) {
  mode = argv[argc - 1];
  signal(SIGUSR1, on_signal);
  descend(strcmp(mode, "deep") == 0 ? 2000 : 0);  // descends
  return 1;
}
