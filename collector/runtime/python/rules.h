// How each cause shows in a sample of Python, and what to do about it.
#pragma once

#include "collector/diagnose/rules.h"

extern const struct rulebook python_rulebook;

char *python_advise(const struct circumstances *circumstances);
