/* Lets a C program name its loops and mark spans and counters of its own. Link with -lloopscope.
 *
 * While nothing records the program these do nothing, in a few nanoseconds. They may be called from any
 * thread, but not from a signal handler. Names are copied: up to 199 bytes, or 63 for a loop. */
#ifndef LOOPSCOPE_H
#define LOOPSCOPE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Names the loop that the calling thread runs, or will run. */
void loopscope_name_loop(const char *name);

/* Spans nest, on each thread: an end closes the latest begin. */
void loopscope_span_begin(const char *name);
void loopscope_span_end(void);

/* Records a counter's present value. */
void loopscope_counter(const char *name, int64_t value);

#ifdef __cplusplus
}
#endif

#endif
