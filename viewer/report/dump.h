// One instant of each loop and pool, as plain text.
#pragma once

#include "viewer/report/overview.h"

void dump_append(GString *text, const struct overview *overview);
