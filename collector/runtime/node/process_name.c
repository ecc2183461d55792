#include "collector/runtime/node/process_name.h"

#include <jansson.h>
#include <unistd.h>

#include "collector/proc/name.h"
#include "collector/proc/procfs.h"
#include "collector/proc/secrets.h"

enum { MANIFEST_SIZE = 256 * 1024, MOST_FOLDERS_UP = 8 };

#define RUNS_TEXT "^(-[ep]+|--eval|--print)(=|$)"
#define TAKES_A_FILE \
  "^(-r|--require|--import|--(experimental-)?loader|--env-file.*|--watch-path|--.*-config)$"
// Scripts whose names say nothing that their package's does not.
#define ENTRY_POINT "^((index|main|server|app|start|cli)(\\.[cm]?[jt]s)?|www)$"

static bool matches(const char *pattern, const char *text) {
  return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static char *string_in(json_t *owned, const char *key) {
  const char *text = json_string_value(json_object_get(owned, key));
  char *masked = text && *text ? secrets_masked_path(text) : NULL;
  json_decref(owned);
  return masked;
}

static char *find_package(struct proc *proc, const char *folder) {
  g_autofree char *path = g_strdup(folder), *text = g_malloc(MANIFEST_SIZE);
  for (int up = 0; up < MOST_FOLDERS_UP; up++) {
    g_autofree char *manifest = g_build_filename(path, "package.json", NULL);
    int fd = proc_open_file(proc, manifest);
    ssize_t size = fd < 0 ? 0 : read(fd, text, MANIFEST_SIZE);
    if (fd >= 0) close(fd);
    const char *start = size > 0 ? memchr(text, '{', (size_t)size) : NULL;  // after any byte order mark
    char *name = start ? string_in(json_loadb(start, (size_t)(text + size - start), 0, NULL), "name") : NULL;
    char *slash = strrchr(path, '/');
    if (name || !slash) return name;
    *slash = 0;
  }
  return NULL;
}

// The first word that Node could run. Any other may be a secret.
static char *find_script(struct proc *proc, char *const *words, const char *folder) {
  static const char *const endings[] = {"", ".js", "/index.js", "/package.json"};
  for (size_t index = 1; words[index] && !matches(RUNS_TEXT, words[index]); index++) {
    if (words[index][0] == '-' || matches(TAKES_A_FILE, words[index - 1])) continue;
    for (size_t ending = 0; ending < G_N_ELEMENTS(endings); ending++) {
      g_autofree char *typed = g_strconcat(words[index], endings[ending], NULL),
                      *path = g_canonicalize_filename(typed, folder);
      int fd = proc_open_file(proc, path);
      if (fd >= 0) close(fd);
      // It may have changed folder since, or been deployed anew.
      if (fd >= 0 || matches("\\.[cm]?[jt]s$", words[index])) return g_steal_pointer(&path);
    }
  }
  return NULL;
}

static char *name_by_script(struct proc *proc) {
  g_auto(GStrv) words = procfs_arguments(proc_pid(proc));
  g_autofree char *link = procfs_link("%d/cwd", proc_pid(proc));
  const char *working = link && *link == '/' ? link : "/";
  g_autofree char *script = words[0] ? find_script(proc, words, working) : NULL;
  g_autofree char *folder = script ? g_path_get_dirname(script) : g_strdup(working);
  g_autofree char *package = find_package(proc, folder);
  g_autofree char *file = g_path_get_basename(!script                                     ? ""
                                              : g_str_has_suffix(script, "/package.json") ? folder
                                                                                          : script);
  g_autofree char *own = script ? secrets_masked_path(file) : name_of_program(words);
  // One PM2 serves many packages, whichever folder it was started in.
  if (!package || g_str_equal(own, "PM2")) return g_steal_pointer(&own);
  bool says_no_more = matches(ENTRY_POINT, own) || g_str_equal(own, package) ||
                      (script && g_str_has_suffix(script, "/package.json"));
  return g_strjoin(" ", package, says_no_more ? NULL : own, NULL);
}

// PM2 gives the workers of a cluster their variables as one piece of JSON.
static char *name_by_pm2(char **environment) {
  const char *all = g_environ_getenv(environment, "pm2_env"), *name = g_environ_getenv(environment, "name");
  if (name && g_environ_getenv(environment, "pm_id")) return secrets_masked_path(name);
  return all ? string_in(json_loads(all, 0, NULL), "name") : NULL;
}

// Node takes this out of the environment that a worker's own children inherit.
static const char *worker_number(char **environment) {
  const char *number = g_environ_getenv(environment, "NODE_UNIQUE_ID");
  return number && matches("^\\d{1,9}\\z", number) ? number : NULL;
}

static bool is_worker(pid_t pid) {
  g_auto(GStrv) environment = name_environment(pid);
  return worker_number(environment) != NULL;
}

char *node_process_name(struct proc *proc) {
  g_auto(GStrv) environment = name_environment(proc_pid(proc));
  g_autofree char *name = name_by_pm2(environment);
  if (!name) name = name_by_script(proc);
  const char *number = worker_number(environment);
  g_autofree char *worker = number ? g_strconcat("worker ", number, NULL) : NULL;
  return name_finish(proc, name, worker ? worker : name_primary(proc_pid(proc), is_worker));
}
