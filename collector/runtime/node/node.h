// Node.js.
#pragma once

#include "collector/runtime/runtime.h"

extern const struct runtime node_runtime;
