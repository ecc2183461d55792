#include "collector/runtime/python/request.h"

#include <string.h>

#include "collector/runtime/route.h"

#define MAX_METHOD_CHARACTERS 16
#define MAX_PATH_CHARACTERS 512

static const struct python_frame *frame_at(const GArray *frames, guint index) {
  return &g_array_index(frames, struct python_frame, index);
}

static bool is_in(const struct python_frame *frame, const char *file, const char *function) {
  return frame->code && g_str_has_suffix(frame->code->function, function) &&
         g_str_has_suffix(frame->code->file, file);
}

static void append_text(struct python_heap *heap, GString *route, uint64_t string) {
  g_autofree char *text = python_text(heap, string, MAX_PATH_CHARACTERS);
  if (text) g_string_append(route, text);
}

static char *bare_route(struct python_heap *heap, uint64_t path) {
  g_autofree char *text = python_text(heap, path, MAX_PATH_CHARACTERS);
  return text ? route_from_target(text) : NULL;
}

// Starlette hands a request down through the `handle` of each Mount and of the Route, which each have their
// part of the pattern. NULL unless it has reached a Route.
static char *starlette_route(struct python_heap *heap, const GArray *frames, guint innermost) {
  g_autoptr(GString) route = g_string_new(NULL);
  uint64_t last = 0;
  for (guint i = frames->len; i-- > innermost;) {
    if (!is_in(frame_at(frames, i), "/starlette/routing.py", "handle") &&
        !is_in(frame_at(frames, i), "/fastapi/routing.py", "handle"))
      continue;
    uint64_t self = python_frame_local(heap, frame_at(frames, i), "self");
    if (self == last || !(python_is(heap, self, "Route") || python_is(heap, self, "Mount"))) continue;
    append_text(heap, route, python_attribute(heap, self, "path"));
    last = self;
  }
  return python_is(heap, last, "Route") && route->len ? g_strdup(route->str) : NULL;
}

static char *read_asgi(struct python_heap *heap, const GArray *frames, guint index, uint64_t *method) {
  uint64_t scope = python_frame_local(heap, frame_at(frames, index), "scope");
  if (!python_text_is(heap, python_dict_get(heap, scope, "type"), "http")) return NULL;
  *method = python_dict_get(heap, scope, "method");
  char *route = starlette_route(heap, frames, index);
  return route ? route : bare_route(heap, python_dict_get(heap, scope, "path"));
}

static char *read_aiohttp(struct python_heap *heap, const struct python_frame *frame, uint64_t *method) {
  if (!is_in(frame, "/aiohttp/web_app.py", "_handle")) return NULL;
  uint64_t request = python_frame_local(heap, frame, "request");
  uint64_t resource = python_attribute(
      heap, python_attribute(heap, python_frame_local(heap, frame, "match_info"), "_route"), "_resource");
  *method = python_attribute(heap, request, "_method");
  const char *field = python_is(heap, resource, "DynamicResource") ? "_formatter"
                      : python_is(heap, resource, "PlainResource") ? "_path"
                                                                   : "_prefix";
  char *route = python_text(heap, python_attribute(heap, resource, field), MAX_PATH_CHARACTERS);
  if (route && *route) return route;
  g_free(route);
  // The message is a named tuple that begins with the method and the target.
  return bare_route(heap, python_item(heap, python_attribute(heap, request, "_message"), 1));
}

struct request python_request_find(struct python_heap *heap, const GArray *frames, GStringChunk *strings) {
  for (guint i = 0; i < frames->len; i++) {
    const struct python_frame *frame = frame_at(frames, i);
    if (!frame->generator || !frame->code) continue;
    uint64_t method_object = 0;
    // An ASGI application is a coroutine of three arguments, whose names are the convention.
    bool asgi = python_code_slot(frame->code, "scope") >= 0 && python_code_slot(frame->code, "receive") >= 0;
    g_autofree char *route =
        asgi ? read_asgi(heap, frames, i, &method_object) : read_aiohttp(heap, frame, &method_object);
    g_autofree char *method = route ? python_text(heap, method_object, MAX_METHOD_CHARACTERS) : NULL;
    if (method && *method && !method[strspn(method, G_CSET_A_2_Z "-")])
      return (struct request){g_string_chunk_insert(strings, method), g_string_chunk_insert(strings, route)};
  }
  return (struct request){0};
}
