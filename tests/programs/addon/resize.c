// A Node addon that queues eight slow jobs as it loads. It declares the little of Node-API that it uses.
#include <stddef.h>
#include <unistd.h>

int napi_create_string_utf8(void *env, const char *text, size_t length, void **result);
int napi_create_async_work(void *env, void *resource, void *name, void (*execute)(void *, void *),
                           void (*complete)(void *, int, void *), void *data, void **result);
int napi_queue_async_work(void *env, void *work);

static void resize_in_pool(void *env, void *data) {
  usleep(200000);
}

void *napi_register_module_v1(void *env, void *exports) {
  void *name, *work;
  napi_create_string_utf8(env, "resize", 6, &name);
  for (int job = 0; job < 8; job++) {
    napi_create_async_work(env, NULL, name, resize_in_pool, NULL, NULL, &work);
    napi_queue_async_work(env, work);
  }
  return exports;
}
