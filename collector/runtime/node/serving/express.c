// Express keeps no pattern for a mounted router. So that part is rebuilt from the path that it matched and
// the parameters that it took, which each router has among the variables of its `next` function.
#include "collector/runtime/node/serving/express.h"

#include <string.h>

#include "collector/runtime/node/v8/closure.h"
#include "collector/runtime/node/v8/property.h"
#include "collector/runtime/route.h"

#define MAX_PATH_UNITS 512
#define MAX_ROUTERS 8
#define MAX_WRAPPERS 6

// The part of a path that one router is mounted at.
struct mount {
  struct v8_heap *heap;
  GStrv segments;
  GHashTable *named;  // parameters that have their segment, since an inner router may inherit them
  bool unknown;       // a parameter is not one whole segment
};

static char *text_of(struct v8_heap *heap, struct v8_object string) {
  return v8_string_text(heap, string, 0, MAX_PATH_UNITS);
}

// A router calls `done` when none of its routes answers, and through some wrappers that is the outer `next`.
static struct v8_object outer_router(struct v8_heap *heap, struct v8_object router) {
  static const char *const wrapped[] = {"old", "next", "fn", "done"};
  struct v8_object context = v8_closure_context(heap, v8_variable(heap, router, "done"));
  for (int i = 0; i < MAX_WRAPPERS && v8_exists(context); i++) {
    if (v8_variable_word(heap, context, "parentUrl") != V8_NO_WORD) return context;
    struct v8_object inner = V8_NOTHING;
    for (size_t name = 0; name < G_N_ELEMENTS(wrapped) && !v8_exists(inner); name++) {
      inner = v8_closure_context(heap, v8_variable(heap, context, wrapped[name]));
      if (inner.address == context.address) inner = V8_NOTHING;
    }
    context = inner;
  }
  return V8_NOTHING;
}

static void name_segment(struct v8_object name, struct v8_object value, void *context) {
  struct mount *mount = context;
  g_autofree char *key = text_of(mount->heap, name), *text = text_of(mount->heap, value);
  if (!key) return;
  bool inherited = !g_hash_table_add(mount->named, g_strconcat(key, "=", text, NULL));
  for (guint i = g_strv_length(mount->segments); !inherited && text && i-- > 0;) {
    g_autofree char *decoded = g_uri_unescape_string(mount->segments[i], NULL);
    if (g_strcmp0(decoded, text) != 0) continue;
    g_free(mount->segments[i]);
    // No segment has a slash, so one marks those that are done.
    mount->segments[i] = g_strconcat("/:", key, NULL);
    return;
  }
  mount->unknown |= !inherited;
}

static void append_mount(struct mount *mount, GString *route, const char *path, struct v8_object parameters) {
  g_auto(GStrv) segments = g_strsplit(path + (path[0] == '/'), "/", 0);
  mount->segments = segments;
  // A regular expression's groups and Express 4's wildcards have numbers for names.
  mount->unknown = v8_has_elements(mount->heap, parameters);
  v8_each_property(mount->heap, parameters, name_segment, mount);
  for (char **segment = segments; *segment; segment++) {
    if (**segment != '/') g_string_append_c(route, '/');
    g_string_append(
        route, **segment != '/' && (mount->unknown || route_segment_is_value(*segment)) ? ":id" : *segment);
  }
}

static bool append_mounts(struct v8_heap *heap, GString *route, struct v8_object innermost) {
  struct v8_object routers[MAX_ROUTERS];
  size_t count = 0;
  for (struct v8_object router = innermost; v8_string_length(heap, v8_variable(heap, router, "parentUrl"));) {
    if (count == MAX_ROUTERS) return false;
    routers[count++] = router;
    router = outer_router(heap, router);
    if (!v8_exists(router)) return false;
  }
  if (count == 0) return true;
  g_autoptr(GHashTable) named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  struct mount mount = {.heap = heap, .named = named};
  for (size_t matched = 0; count-- > 0;) {
    g_autofree char *base = text_of(heap, v8_variable(heap, routers[count], "parentUrl"));
    if (!base || strlen(base) < matched) return false;
    append_mount(&mount, route, base + matched, v8_variable(heap, routers[count], "parentParams"));
    matched = strlen(base);
  }
  return true;
}

// A request keeps its `route` when that has passed it on.
static bool is_running(struct v8_heap *heap, struct v8_object router, struct v8_object route) {
  uint64_t next = v8_variable_word(heap, router, "idx");
  struct v8_object layer =
      v8_list_element(heap, v8_variable(heap, router, "stack"), v8_small_integer(next) - 1);
  return v8_is_small_integer(next) && v8_property(heap, layer, "route").address == route.address;
}

char *express_route(struct v8_heap *heap, struct v8_object request) {
  struct v8_object route = v8_property(heap, request, "route");
  g_autofree char *pattern = text_of(heap, v8_property(heap, route, "path"));
  if (!pattern) return NULL;
  bool mounted = v8_string_length(heap, v8_property(heap, request, "baseUrl")) > 0;
  if (!mounted && v8_recall(heap, V8_NOTE_ROUTE, route.address, 0) != V8_NO_NOTE)
    return g_steal_pointer(&pattern);
  struct v8_object router = v8_closure_context(heap, v8_property(heap, request, "next"));
  // A minifier has renamed its variables. With nothing mounted, they are not needed.
  if (v8_variable_word(heap, router, "parentUrl") == V8_NO_WORD)
    return mounted ? NULL : g_steal_pointer(&pattern);
  g_autoptr(GString) whole = g_string_new(NULL);
  if (!is_running(heap, router, route) || !append_mounts(heap, whole, router)) return NULL;
  if (whole->len == 0) v8_note(heap, V8_NOTE_ROUTE, route.address, 0, true);
  return g_strconcat(whole->str, whole->len && strcmp(pattern, "/") == 0 ? "" : pattern, NULL);
}
