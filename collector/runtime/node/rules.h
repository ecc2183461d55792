// How each cause shows in Node's samples, and the advice for it.
#pragma once

#include "collector/diagnose/rules.h"

extern const struct rulebook node_rulebook;

// The rulebook's `advise`.
char *node_advise(const struct circumstances *circumstances);
