// V8 for the stack walker: puts JavaScript's frames among the native ones, and adds those that await them.
#pragma once

#include "collector/stack/interpreter.h"

extern const struct interpreter node_interpreter;
