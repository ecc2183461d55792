#include "viewer/report/json_values.h"

#include "trace/format/schema.h"

enum { MOST_FUNCTIONS = 200 };

// False, having put null, if it is not `present`.
static bool open_if(struct json *json, const char *key, char bracket, bool present) {
  if (present)
    json_open(json, key, bracket);
  else
    json_raw(json, key, "null");
  return present;
}

void json_frame_fields(struct json *json, const struct frame *frame) {
  json_text(json, "function", frame->function);
  json_text(json, "file", frame->file);
  json_measure(json, "line", frame->line ? frame->line : UNMEASURED);
  json_measure(json, "column", frame->column ? frame->column : UNMEASURED);
  json_text(json, "kind", frame_kind_names[frame->kind]);
  json_flag(json, "application", frame->application);
  // Stacks are most of a report, so what is seldom true of a frame is left out of the rest.
  if (frame->package) json_text(json, "package", frame->package);
  if (frame->awaiting) json_flag(json, "awaiting", true);
  if (frame->minified) json_flag(json, "minified", true);
}

void json_frame(struct json *json, const char *key, const struct frame *frame) {
  if (!open_if(json, key, '{', frame)) return;
  json_frame_fields(json, frame);
  json_close(json, '}');
}

void json_request_fields(struct json *json, const struct request *request) {
  json_text(json, "method", request ? request->method : NULL);
  json_text(json, "route", request ? request->route : NULL);
}

void json_request(struct json *json, const char *key, const struct request *request) {
  if (!open_if(json, key, '{', request)) return;
  json_request_fields(json, request);
  json_close(json, '}');
}

// A function that is never the culprit, such as a route's handler, still matters if its total is large.
static void put_functions(struct json *json, const struct profile *profile) {
  guint count = 0;
  EACH (struct function_time, function, profile->functions) {
    if (count++ >= MOST_FUNCTIONS && function->total_ns < profile->total_ns / 100) continue;
    json_open_line(json);
    json_frame_fields(json, function->frame);
    json_whole(json, "self_ns", function->self_ns);
    json_whole(json, "total_ns", function->total_ns);
    json_whole(json, "culprit_ns", function->culprit_ns);
    json_close(json, '}');
  }
}

static bool could_sample(const struct overview *overview, const struct profile *profile) {
  return profile->samples > 0 || !overview->coverage.gap[ASPECT_PROFILE];
}

void json_loop_profile(struct json *json, const struct overview *overview, const struct loop_overview *loop) {
  g_auto(scoped_profile) profile = profile_sum(overview->trace, loop->samples);
  if (!open_if(json, "profile", '[', could_sample(overview, &profile))) return;
  put_functions(json, &profile);
  json_close(json, ']');
}

void json_profile(struct json *json, const char *key, const struct overview *overview) {
  const struct profile *profile = &overview->profile;
  if (!open_if(json, key, '{', could_sample(overview, profile))) return;
  json_whole(json, "samples", profile->samples);
  json_whole(json, "total_ns", profile->total_ns);
  json_open(json, "functions", '[');
  put_functions(json, profile);
  json_close(json, ']');
  json_open(json, "requests", '[');
  EACH (struct request_time, served, profile->requests) {
    json_open_line(json);
    json_request_fields(json, served->request);
    json_whole(json, "total_ns", served->time_ns);
    json_close(json, '}');
  }
  json_close(json, ']');
  json_open(json, "packages", '[');
  EACH (struct package_time, package, profile->packages) {
    json_open_line(json);
    json_text(json, "package", package->name);
    json_whole(json, "total_ns", package->time_ns);
    json_close(json, '}');
  }
  json_close(json, ']');
  json_close(json, '}');
}

void json_handles(struct json *json, const struct overview *overview, int64_t loop) {
  int64_t time_ns;
  g_autoptr(GArray) handles = trace_handles(overview->trace, loop, &time_ns);
  json_measure(json, "held_at_ns", time_ns);
  if (!open_if(json, "held", '[', time_ns >= 0)) return;
  EACH (struct handle, handle, handles) {
    json_open_line(json);
    json_text(json, "kind", handle_kind_name(handle->kind));
    json_text(json, "name", handle->name);
    json_whole(json, "count", handle->count);
    json_measure(json, "waiting", handle->waiting);
    json_measure(json, "unsent_bytes", handle->unsent_bytes);
    json_measure(json, "silent_ns", handle->silent_ns);
    json_measure(json, "period_ns", handle->period_ns);
    json_flag(json, "repeats", handle->repeats);
    json_frame(json, "callback", trace_frame(overview->trace, handle->callback));
    json_close(json, '}');
  }
  json_close(json, ']');
}

void json_vitals(struct json *json, const struct overview *overview, int64_t process) {
  struct vital_extremes all[VITAL_COUNT];
  if (!open_if(json, "vitals", '{', trace_vital_extremes(overview->trace, process, overview->range, all)))
    return;
  for (int vital = 0; vital < VITAL_COUNT; vital++) {
    if (!open_if(json, vital_name(vital), '{', all[vital].last >= 0)) continue;
    json_measure(json, "first", all[vital].first);
    json_measure(json, "last", all[vital].last);
    json_measure(json, "max", all[vital].most);
    json_close(json, '}');
  }
  json_close(json, '}');
}
