// The parts of the JSON report that the comparison uses too.
#pragma once

#include "viewer/json.h"
#include "viewer/report/overview.h"

void json_frame(struct json *json, const char *key, const struct frame *frame);  // NULL is null
