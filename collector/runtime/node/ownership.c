#include "collector/runtime/node/ownership.h"

#include <string.h>

#include "collector/runtime/node/main_script.h"

// Each holds one folder for each package. The last two are Debian's.
static const char *const DEPENDENCY_FOLDERS[] = {"node_modules/", "usr/share/nodejs/", "-linux-gnu/nodejs/"};
static const char *const RUNTIME_FILES[] = {"node:*", "\\[*]-wrapper", "*/include/node/*", NULL};
static const char *const YARN_FILES[] = {
    "*/.pnp.cjs",     "*/.pnp.js", "*/.pnp.loader.mjs", "*/.yarn/releases/*", "*/.yarn/plugins/*",
    "*/.yarn/sdks/*", NULL};
// Their script is the one that Node is given, but they are there to run somebody else's code.
static const char *const LAUNCHERS[] = {"next",
                                        "nuxt",
                                        "nuxi",
                                        "@nuxt/cli",
                                        "astro",
                                        "vite",
                                        "gatsby",
                                        "@remix-run/serve",
                                        "@react-router/serve",
                                        "@nestjs/cli",
                                        "fastify-cli",
                                        "micro",
                                        "@strapi/strapi",
                                        "moleculer",
                                        "egg-cluster",
                                        "@google-cloud/functions-framework",
                                        "aws-lambda-ric",
                                        "tsx",
                                        "ts-node",
                                        "ts-node-dev",
                                        "@babel/node",
                                        "jiti",
                                        "vite-node",
                                        "pm2",
                                        "nodemon",
                                        "jest",
                                        "jest-worker",
                                        "mocha",
                                        "vitest",
                                        "tinypool",
                                        "ava",
                                        NULL};

struct node_ownership {
  const struct interpreted_process *process;
  bool main_sought;
  char *main_package;  // its folder, if the application is installed as a dependency would be
};

struct node_ownership *node_ownership_new(const struct interpreted_process *process) {
  struct node_ownership *ownership = g_new0(struct node_ownership, 1);
  ownership->process = process;
  return ownership;
}

void node_ownership_free(struct node_ownership *ownership) {
  g_free(ownership->main_package);
  g_free(ownership);
}

// Where the path names the innermost package that it lies in, or NULL.
static const char *package_in(const char *path, size_t *length) {
  const char *name = NULL;
  for (size_t i = 0; i < G_N_ELEMENTS(DEPENDENCY_FOLDERS); i++) {
    const char *folder = DEPENDENCY_FOLDERS[i];
    for (const char *at = path; (at = strstr(at, folder)); at++)
      if ((at == path || at[-1] == '/' || folder[0] == '-') && (!name || at >= name))
        name = at + strlen(folder);
  }
  if (!name) return NULL;
  *length = strcspn(name, "/");
  if (name[0] == '@' && name[*length]) *length += 1 + strcspn(name + *length + 1, "/");
  return name;
}

// Sought on first need, since a process that has only just started has not read its arguments yet.
static const char *main_package(struct node_ownership *ownership) {
  if (ownership->main_sought) return ownership->main_package;
  ownership->main_sought = true;
  g_autofree char *script = node_main_script(ownership->process);
  size_t length;
  const char *name = script ? package_in(script, &length) : NULL;
  if (!name) return NULL;
  script[(size_t)(name - script) + length] = '\0';
  if (!g_strv_contains(LAUNCHERS, name)) ownership->main_package = g_steal_pointer(&script);
  return ownership->main_package;
}

struct owner node_ownership_of(struct node_ownership *ownership, const char *path) {
  struct ownership *common = ownership->process->ownership;
  if (!path) return (struct owner){0};
  const char *declared = ownership_below_declared(common, path);
  size_t length;
  const char *name = package_in(declared ? declared : path, &length);
  if (name) {
    const char *below = main_package(ownership) ? path_below(ownership->main_package, path) : NULL;
    return below && below >= name ? (struct owner){.application = true}
                                  : ownership_package(common, name, length);
  }
  if (!declared && ownership_matches(YARN_FILES, path))
    return ownership_package(common, "yarn", strlen("yarn"));
  return (struct owner){.application = declared || !ownership_matches(RUNTIME_FILES, path)};
}

struct owner node_ownership_of_source(struct node_ownership *ownership, struct owner script,
                                      const struct original_position *original) {
  struct owner source = node_ownership_of(ownership, original->file);
  if (source.package || ownership_below_declared(ownership->process->ownership, original->file))
    return source;
  // A package's map may name its sources as they were where it was built.
  if (!script.application) return script;
  return (struct owner){.application = source.application && !original->ignored};
}
