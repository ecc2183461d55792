// Where one build of CPython keeps what a stack walk needs. From 3.13 it publishes most of that, and the rest
// comes from a table by version. Offsets are bytes from the start of the structure that they are named for.
#pragma once

#include "collector/proc/image.h"

struct python_layout {
  int32_t minor;            // 12 for Python 3.12
  uint64_t runtime;         // _PyRuntime, in the image
  struct symbol evaluator;  // the function that runs bytecode
  uint8_t return_opcodes[2];

  uint64_t runtime_interpreters;
  uint64_t runtime_gil;  // until 3.11, after which each interpreter points to one
  uint64_t interpreter_next, interpreter_threads, interpreter_sys, interpreter_gil, interpreter_collecting;
  // `thread_call` leads to a record on the C stack for each call of the evaluator, until 3.12.
  uint64_t thread_size, thread_frame, thread_call, call_frame, call_previous;
  uint64_t frame_previous, frame_code, frame_instruction, frame_owner, frame_locals;
  uint64_t code_file, code_name, code_qualified_name, code_lines, code_first_line, code_local_names,
      code_instructions;
  uint64_t generator_frame, tuple_items, type_shared_keys, ascii_text, unicode_text;
};

// The same in every version.
enum { PYTHON_TYPE = 8, PYTHON_SIZE = 16, PYTHON_THREAD_NEXT = 8, PYTHON_THREAD_INTERPRETER = 16 };

// Whether the file holds CPython, of any version.
bool python_lives_in(struct image *image);
// Such as "3.12.4", or "3.10", which exports no more than that. NULL for an older one. The caller frees it.
char *python_version(struct image *image);
// Lives as long as the image. NULL for a version that we do not know, and for a build without the GIL.
const struct python_layout *python_layout_of(struct image *image);
