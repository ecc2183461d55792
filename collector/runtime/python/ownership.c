#include "collector/runtime/python/ownership.h"

#include <string.h>

#define MAX_ARGUMENTS 64

static const char *const DEPENDENCY_FOLDERS[] = {"/site-packages/", "/dist-packages/"};
// The first is frozen modules and code given to exec.
static const char *const RUNTIME_FILES[] = {"<*>", "*/lib/python3.*/*", "*/lib64/python3.*/*",
                                            "*/python3*.zip/*", NULL};
// They are the main module, but are there to run somebody else's code.
static const char *const LAUNCHERS[] = {"uvicorn",
                                        "gunicorn",
                                        "hypercorn",
                                        "daphne",
                                        "granian",
                                        "fastapi",
                                        "litestar",
                                        "sanic",
                                        "quart",
                                        "aiohttp",
                                        "adev",
                                        "chainlit",
                                        "pytest",
                                        "coverage",
                                        "debugpy",
                                        "ddtrace-run",
                                        "opentelemetry-instrument",
                                        NULL};

// Where the path names the package that it lies in, or NULL.
static const char *package_in(const char *path, size_t *length) {
  for (size_t i = 0; i < G_N_ELEMENTS(DEPENDENCY_FOLDERS); i++) {
    const char *folder = g_strrstr(path, DEPENDENCY_FOLDERS[i]);
    if (!folder) continue;
    *length = strcspn(folder + strlen(DEPENDENCY_FOLDERS[i]), "./");
    return folder + strlen(DEPENDENCY_FOLDERS[i]);
  }
  return NULL;
}

// The command that a package installed, such as venv/bin/uvicorn, or NULL.
static const char *command_in(const char *path) {
  const char *name = g_strrstr(path, "bin/");
  return name && (name == path || name[-1] == '/') && !strpbrk(name + strlen("bin/"), "./")
             ? name + strlen("bin/")
             : NULL;
}

static const char *package_named(const struct python_ownership *ownership, const char *name, size_t length) {
  g_autofree char *module = g_strndup(name, length);
  if (g_strv_contains(LAUNCHERS, module)) return NULL;
  return ownership_package(ownership->process->ownership, g_strdelimit(module, "-", '_'), length).package;
}

// A server is told what to serve as "shop.main:app".
static const char *served_package(const struct python_ownership *ownership, struct python_heap *heap,
                                  uint64_t arguments) {
  for (uint64_t i = 1; i < MIN(python_length(heap, arguments), MAX_ARGUMENTS); i++) {
    g_autofree char *argument = python_text(heap, python_item(heap, arguments, i), PATH_MAX);
    if (argument && g_regex_match_simple("^[A-Za-z_][\\w.]*:[A-Za-z_][\\w.]*(\\(.*\\))?$", argument, 0, 0))
      return package_named(ownership, argument, strcspn(argument, ".:"));
  }
  return NULL;
}

void python_ownership_learn(struct python_ownership *ownership, struct python_heap *heap) {
  if (ownership->settled) return;
  // Unlike /proc's, these arguments outlast a change of title, and multiprocessing hands them to its workers.
  uint64_t arguments =
      python_sys(heap, python_field(heap, heap->runtime, heap->layout->runtime_interpreters), "argv");
  g_autofree char *script = python_text(heap, python_item(heap, arguments, 0), PATH_MAX);
  // It is "-m" or "-c" until the main module has been found.
  if (!script || *script == '-') return;
  ownership->settled = true;
  size_t length;
  const char *name = package_in(script, &length);
  if (!name && (name = command_in(script))) length = strlen(name);
  if (name) ownership->main_package = package_named(ownership, name, length);
  if (name && !ownership->main_package)
    ownership->served_package = served_package(ownership, heap, arguments);
}

// As conda and pyenv have libffi and its kin: in the `lib` folder of Python's own installation.
static bool is_beside_python(const struct python_ownership *ownership, const char *path) {
  const char *python = locator_interpreter_path(ownership->process->locator);
  if (!python || !strstr(path, ".so")) return false;
  g_autofree char *libraries = g_canonicalize_filename("../../lib", python);
  g_autofree char *folder = g_path_get_dirname(path);
  return g_str_equal(folder, libraries);
}

struct owner python_ownership_of(const struct python_ownership *ownership, const char *path) {
  struct ownership *common = ownership->process->ownership;
  const char *declared = ownership_below_declared(common, path), *rest = declared ? declared : path;
  size_t length;
  const char *name = package_in(rest, &length), *command = command_in(rest);
  if (name) return ownership_package(common, name, length);
  if (command && g_strv_contains(LAUNCHERS, command))
    return ownership_package(common, command, strlen(command));
  return (struct owner){.application = !ownership_matches(RUNTIME_FILES, rest) &&
                                       (declared || !is_beside_python(ownership, path))};
}

struct owner python_ownership_settle(const struct python_ownership *ownership, struct owner owner) {
  // Each package's name is kept once.
  bool own = owner.package &&
             (owner.package == ownership->main_package || owner.package == ownership->served_package);
  return own ? (struct owner){.application = true} : owner;
}
