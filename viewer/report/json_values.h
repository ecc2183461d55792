// The values that the JSON report and the comparison are built of. Each is null where there is none.
#pragma once

#include "viewer/json.h"
#include "viewer/report/overview.h"

void json_frame(struct json *json, const char *key, const struct frame *frame);
void json_request(struct json *json, const char *key, const struct request *request);
// The same, into the object that is open.
void json_frame_fields(struct json *json, const struct frame *frame);
void json_request_fields(struct json *json, const struct request *request);

void json_profile(struct json *json, const char *key, const struct overview *overview);  // of all the loops
// These add their own keys to the object that is open.
void json_loop_profile(struct json *json, const struct overview *overview, const struct loop_overview *loop);
void json_handles(struct json *json, const struct overview *overview, int64_t loop);
void json_vitals(struct json *json, const struct overview *overview, int64_t process);
