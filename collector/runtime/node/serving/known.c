#include "collector/runtime/node/serving/known.h"

#include <string.h>

#include "collector/runtime/node/v8/closure.h"
#include "collector/runtime/node/v8/property.h"

#define MAX_STEP_BYTES 48

// The first row that fits counts.
static const struct known KNOWN[] = {
    {.role = KNOWN_NOT},
    {KNOWN_HTTP1_MESSAGE, {"httpVersionMajor", "rawHeaders"}, NULL, NULL},
    {KNOWN_WRAPPER, {"_sent100", "req"}, "req", NULL},  // ServerResponse
    {KNOWN_HTTP2_REQUEST, {"@rawHeaders", "@stream"}, NULL, NULL},
    {KNOWN_WRAPPER, {"@trailers", "@stream"}, "@stream @request", NULL},  // Http2ServerResponse
    {KNOWN_HTTP2_STREAM, {"@protocol", "@authority"}, "@request", NULL},
    {KNOWN_WRAPPER, {"@fastify.reply.serializer", "request"}, "request", NULL},
    {KNOWN_WRAPPER, {"@fastify.context", "raw"}, "raw", "@fastify.context config url"},
    {KNOWN_WRAPPER, {"originalUrl", "ctx"}, "ctx", NULL},                  // Koa's request
    {KNOWN_WRAPPER, {"originalUrl", "response"}, "req", "_matchedRoute"},  // Koa's context
    {KNOWN_WRAPPER, {"_req", "method"}, "_req", NULL},                     // Next.js
    {KNOWN_RENDER, {"pingedTasks", "onError"}, NULL, NULL},
    {KNOWN_SUBSCRIBER, {"isStopped", "destination"}, NULL, NULL},
    {KNOWN_DEFERRED, {"promise", "resolve"}, "resolve", NULL},
    {KNOWN_OPERATION, {"resolve", "reject"}, "resolve", NULL},
    {KNOWN_OPERATION, {"callback", "callback"}, "callback", NULL},
};

static int classify(struct v8_heap *heap, struct v8_object object) {
  for (int i = 1; i < (int)G_N_ELEMENTS(KNOWN); i++)
    if (v8_has_property(heap, object, KNOWN[i].marks[0]) && v8_has_property(heap, object, KNOWN[i].marks[1]))
      return i;
  return 0;
}

const struct known *known_object(struct v8_heap *heap, struct v8_object object) {
  return &KNOWN[object.type == heap->layout->object_type ? v8_classify(heap, object, classify) : 0];
}

struct v8_object known_follow(struct v8_heap *heap, struct v8_object object, const char *path) {
  while (*path && v8_exists(object)) {
    char step[MAX_STEP_BYTES];
    size_t length = strcspn(path, " ");
    g_strlcpy(step, path, MIN(length + 1, sizeof step));
    path += length + (path[length] == ' ');
    if (step[0] == '&')
      object = v8_bound_receiver(heap, object);
    else if (step[0] == '$')
      object = v8_variable(heap, v8_closure_context(heap, object), step + 1);
    else
      object = v8_property(heap, object, step);
  }
  return object;
}
