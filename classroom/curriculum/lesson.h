// Runs a lesson's programs, and makes its show from them.
#pragma once

#include "classroom/capture/run.h"
#include "classroom/curriculum/curriculum.h"

// Of `options`, these take the folder and where to keep the trace.
bool lesson_prepare(const struct lesson *lesson, struct run_options options, struct show *show,
                    GError **error);
// Runs one program as it now is in the folder, where lesson_prepare put it.
struct playback *lesson_run_program(const struct lesson_run *run, struct run_options options, GError **error);
