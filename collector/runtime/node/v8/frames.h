// Says which JavaScript functions a machine frame of V8's is running.
//
// The snapshot is older than the heap, and a closure that it points to may since have moved and left its
// place to another. So no function is believed on a frame's word alone: it must also own the code or the
// bytecode that the frame is running.
#pragma once

#include "collector/runtime/node/v8/frame_cache.h"
#include "collector/stack/unwind.h"

#define V8_MAX_CALLS 32

// Generated code that is no JavaScript function.
enum v8_foreign { V8_NOT_FOREIGN, V8_REGEXP, V8_WASM };

struct v8_frame {
  size_t count;
  struct v8_call calls[V8_MAX_CALLS];  // innermost first; one with no function could not be read
  enum v8_foreign foreign;
  uint64_t code;  // the header of the compiled code that it runs, or 0
};

struct v8_reader {
  struct v8_heap heap;
  struct locator *locator;
  struct v8_code_hints code_hints;
  uint64_t bytecode_owners[251];  // SharedFunctionInfos, by their bytecode's address
  struct v8_frame_cache *cache;   // made on first use
};

void v8_reader_clear(struct v8_reader *reader);
// Makes reading each of the stack's frames cheaper.
void v8_frames_expect(struct v8_reader *reader, const struct machine_stack *stack);
void v8_frame_read(struct v8_reader *reader, const struct machine_frame *machine, struct v8_frame *frame);
// The source of a regular expression that is among the arguments passed to a frame on the stack.
struct v8_object v8_frame_pattern(struct v8_reader *reader, const struct machine_frame *machine);
