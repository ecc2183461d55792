#include "collector/runtime/node/serving/request.h"

#include <string.h>

#include "collector/runtime/node/serving/express.h"
#include "collector/runtime/node/serving/known.h"
#include "collector/runtime/node/v8/property.h"
#include "collector/runtime/route.h"

#define MAX_WRAPPERS 4
#define MAX_METHOD_UNITS 16
#define MAX_PATH_UNITS 512
#define NEXT_DETAILS "@NextInternalRequestMeta"

static struct v8_object method_of(struct v8_heap *heap, const struct http_request *request) {
  return v8_exists(request->headers) ? v8_property(heap, request->headers, ":method")
                                     : v8_property(heap, request->message, "method");
}

bool http_request_in(struct v8_heap *heap, struct v8_object object, struct v8_object next_argument,
                     struct http_request *request) {
  *request = (struct http_request){V8_NOTHING, V8_NOTHING, V8_NOTHING};
  for (int i = 0; i < MAX_WRAPPERS; i++) {
    const struct known *known = known_object(heap, object);
    if (known->role == KNOWN_HTTP1_MESSAGE || known->role == KNOWN_HTTP2_REQUEST) {
      request->message = object;
      if (known->role == KNOWN_HTTP2_REQUEST) request->headers = v8_property(heap, object, "@headers");
      break;
    }
    if (known->role != KNOWN_WRAPPER && known->role != KNOWN_HTTP2_STREAM) return false;
    struct v8_object pattern = known->route ? known_follow(heap, object, known->route) : V8_NOTHING;
    if (v8_string_length(heap, pattern)) request->pattern = pattern;
    object = known_follow(heap, object, known->path);
    if (known->role == KNOWN_HTTP2_STREAM && object.type != heap->layout->object_type) {
      request->headers = next_argument;
      break;
    }
  }
  // The response that a client has received is an IncomingMessage too, with no method.
  return v8_string_length(heap, method_of(heap, request)) > 0;
}

bool http_request_same(const struct http_request *a, const struct http_request *b) {
  return v8_exists(a->headers) ? a->headers.address == b->headers.address
                               : a->message.address == b->message.address;
}

bool http_request_is_open(struct v8_heap *heap, const struct http_request *request) {
  if (v8_exists(request->headers))
    return !v8_is_true(heap, known_follow(heap, request->message, "@state closed"));
  struct v8_object response = known_follow(heap, request->message, "socket _httpMessage");
  return v8_property(heap, response, "req").address == request->message.address &&
         !v8_is_true(heap, v8_property(heap, response, "finished"));
}

bool http_request_is_routed(struct v8_heap *heap, const struct http_request *request) {
  return v8_exists(request->pattern) || v8_has_property(heap, request->message, "route") ||
         v8_has_property(heap, request->message, NEXT_DETAILS);
}

// Routers cut their own part off `url`, and keep the whole as `originalUrl`.
static char *route_from_path(struct v8_heap *heap, const struct http_request *request) {
  struct v8_object target = v8_property(heap, request->message, "originalUrl");
  if (!v8_string_length(heap, target))
    target = v8_exists(request->headers) ? v8_property(heap, request->headers, ":path")
                                         : v8_property(heap, request->message, "url");
  g_autofree char *text = v8_string_text(heap, target, 0, MAX_PATH_UNITS);
  return text ? route_from_target(text) : NULL;
}

// Next.js comes first, since it may be serving a catch-all route of another framework.
static char *route_of(struct v8_heap *heap, const struct http_request *request) {
  struct v8_object page = known_follow(heap, request->message, NEXT_DETAILS " match definition pathname");
  char *route =
      v8_string_text(heap, v8_string_length(heap, page) ? page : request->pattern, 0, MAX_PATH_UNITS);
  if (!route) route = express_route(heap, request->message);
  return route ? route : route_from_path(heap, request);
}

struct request http_request_describe(struct v8_heap *heap, const struct http_request *request,
                                     GStringChunk *strings) {
  g_autofree char *method = v8_string_text(heap, method_of(heap, request), 0, MAX_METHOD_UNITS + 1);
  if (!method || strlen(method) > MAX_METHOD_UNITS || method[strspn(method, G_CSET_A_2_Z "-")])
    return (struct request){0};
  g_autofree char *route = route_of(heap, request);
  if (!route) return (struct request){0};
  return (struct request){g_string_chunk_insert(strings, method), g_string_chunk_insert(strings, route)};
}
