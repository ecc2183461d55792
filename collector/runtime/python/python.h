// CPython, with asyncio's own loop or uvloop.
#pragma once

#include "collector/runtime/runtime.h"

extern const struct runtime python_runtime;
