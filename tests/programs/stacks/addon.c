// A Node-API addon that exports one function, which never returns. It declares what it needs of Node's
// header.
#include <stddef.h>
#include <unistd.h>

int napi_create_function(void *env, const char *name, size_t length, void *(*call)(void *, void *),
                         void *data, void **function);

static void *resize_image(void *env, void *call) {
  while (env != call) pause();  // resizes
  return NULL;
}

void *napi_register_module_v1(void *env, void *exports) {
  napi_create_function(env, "", 0, resize_image, NULL, &exports);
  return exports;
}
