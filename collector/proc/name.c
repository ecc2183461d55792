#include "collector/proc/name.h"

#include <unistd.h>

#include "collector/proc/procfs.h"
#include "collector/proc/secrets.h"

enum { ENVIRONMENT_SIZE = 256 * 1024, CHILDREN_LOOKED_AT = 8, LONGEST_NAME = 64, HOST_SIZE = 65 };

static bool matches(const char *pattern, const char *text) {
  return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static char *file_name(const char *path) {
  g_autofree char *name = g_path_get_basename(path);
  return secrets_masked_path(name);
}

char *name_of_program(char *const *words) {
  if (!words[0]) return g_strdup("");
  // A path may hold spaces. A title stands alone.
  g_autofree char *program =
      g_strndup(words[0], strcspn(words[0], words[1] && words[0][0] == '/' ? "" : " :"));
  return file_name(program);
}

char **name_environment(pid_t pid) {
  g_autofree char *text = g_malloc(ENVIRONMENT_SIZE);
  ssize_t length = procfs_read(text, ENVIRONMENT_SIZE, "%d/environ", pid);
  g_autoptr(GStrvBuilder) pairs = g_strv_builder_new();
  for (const char *pair = text; pair < text + length; pair += strlen(pair) + 1)
    if (*pair) g_strv_builder_add(pairs, pair);
  return g_strv_builder_end(pairs);
}

const char *name_primary(pid_t pid, bool (*is_worker)(pid_t child)) {
  g_autoptr(GArray) children = procfs_thread_children(pid, pid);
  for (guint index = 0; index < MIN(children->len, CHILDREN_LOOKED_AT); index++)
    if (is_worker(g_array_index(children, int, index))) return "primary";
  return NULL;
}

// Container engines write it to this file.
static void append_host(GString *name, struct proc *proc) {
  int fd = procfs_shares_namespace(proc_pid(proc), "uts") ? -1 : proc_open_file(proc, "/etc/hostname");
  if (fd < 0) return;
  char host[HOST_SIZE] = "";
  bool was_read = read(fd, host, sizeof host - 1) > 0;
  close(fd);
  if (was_read && matches("^[\\w.-]+$", g_strstrip(host)) && !g_str_equal(host, g_get_host_name()))
    g_string_append_printf(name, " on %s", host);
}

char *name_finish(struct proc *proc, const char *name, const char *role) {
  g_autofree char *valid = g_utf8_make_valid(name, -1);
  g_autofree char *cut = g_utf8_substring(valid, 0, MIN(g_utf8_strlen(valid, -1), LONGEST_NAME));
  GString *whole = g_string_new(cut);
  if (role) g_string_append_printf(whole, " %s", role);
  append_host(whole, proc);
  return g_string_free(whole, FALSE);
}

static pid_t parent_of(pid_t pid) {
  struct procfs_stat stat = {0};
  procfs_stat(pid, &stat);
  return stat.parent;
}

static bool is_spawned_by_python(char *const *words) {
  return g_strv_contains((const char *const *)words, "--multiprocessing-fork");
}

// A copy of its parent that waits for events is a worker, where one that is about to exec is not.
static bool is_worker(pid_t pid) {
  g_auto(GStrv) words = procfs_arguments(pid), parents = procfs_arguments(parent_of(pid));
  if (!words[0]) return false;
  if (is_spawned_by_python(words) || matches("^\\S+: worker\\b", words[0])) return true;
  if (!g_strv_equal((const char *const *)words, (const char *const *)parents)) return false;
  g_autoptr(GArray) loops = procfs_find_descriptors(pid, PROCFS_EPOLL, 1);
  return loops->len > 0;
}

// A server's "module:attribute", unless it is the value of an option that can look the same.
static const char *find_app(char *const *words) {
  const char *app = NULL;
  for (size_t index = 1; words[index]; index++)
    if (matches("^[A-Za-z_][\\w.]*:[A-Za-z_][\\w.]*(\\(\\))?\\z", words[index]) &&
        (words[index - 1][0] != '-' ||
         matches("^--(reload|factory|preload|no-[a-z-]+|.*=.*)$", words[index - 1])))
      app = words[index];
  return app;
}

static char *name_python(char *const *words) {
  char *const *word = words + 1;
  while (*word && **word == '-' && !matches("^-[A-Za-z]*[cm]$", *word))
    word += matches("^-[WX]$", *word) && word[1] ? 2 : 1;
  if (*word && **word == '-' && g_str_has_suffix(*word, "m")) word++;
  if (!*word || **word == '-') return name_of_program(words);
  g_autofree char *script = file_name(*word);
  const char *app = matches("^(uvicorn|gunicorn|hypercorn|daphne|granian)$", script) ? find_app(word) : NULL;
  return g_strjoin(" ", script, app, NULL);
}

char *name_of_process(struct proc *proc) {
  pid_t pid = proc_pid(proc);
  g_auto(GStrv) own = procfs_arguments(pid);
  g_auto(GStrv) words = is_spawned_by_python(own) ? procfs_arguments(parent_of(pid)) : g_strdupv(own);
  g_autofree char *program = name_of_program(words);
  g_autofree char *script = matches("^(python|pypy)[\\d.]*t?$", program) ? name_python(words) : NULL;
  return name_finish(proc, script ? script : program,
                     is_worker(pid) ? "worker" : name_primary(pid, is_worker));
}
