// Usage: neighbour SECONDS.  Makes system calls, and prints what they took against some arithmetic that it
// does between them, which shows the machine's speed at the time.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { CALLS = 5000, STEPS = 100000 };

static double cpu_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
  double calls_s = 0, steps_s = 0;
  for (volatile unsigned sum = 1; calls_s + steps_s < strtod(argv[1], NULL);) {
    double start_s = cpu_s();
    for (int call = 0; call < CALLS; call++) getppid();
    double middle_s = cpu_s();
    for (unsigned step = 0; step < STEPS; step++) sum = sum * 31 + step;
    calls_s += middle_s - start_s;
    steps_s += cpu_s() - middle_s;
  }
  printf("%f\n", calls_s / steps_s);
}
