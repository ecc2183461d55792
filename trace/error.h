// The one error contract: a function that can fail takes a GError ** and returns false or NULL. The message
// is one line that says what was tried, why it failed and what to do.
#pragma once

#include <glib.h>
#include <stdbool.h>

#define LOOPSCOPE_ERROR g_quark_from_static_string("loopscope")

// The codes are the exit statuses that they lead to.
enum error_code { ERROR_FAILED = 1, ERROR_USAGE = 2 };

// Both set *error and are false, so that a caller can `return fail(error, ...)`.
#define fail(error, ...) (g_set_error(error, LOOPSCOPE_ERROR, ERROR_FAILED, __VA_ARGS__), false)
#define fail_usage(error, ...) (g_set_error(error, LOOPSCOPE_ERROR, ERROR_USAGE, __VA_ARGS__), false)
