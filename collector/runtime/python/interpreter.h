// CPython for the stack walker: puts Python's frames among the native ones.
#pragma once

#include "collector/stack/interpreter.h"

// The names of frames that stand for what Python itself is doing.
#define PYTHON_COLLECTING "(garbage collection)"
#define PYTHON_AWAITING_GIL "(waiting for the GIL)"

extern const struct interpreter python_interpreter;
