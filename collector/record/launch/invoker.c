#include "collector/record/launch/invoker.h"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <unistd.h>

enum { MAX_GROUPS = 1024 };

struct invoker {
  bool known;
  uid_t uid;
  gid_t gid, groups[MAX_GROUPS];
  int group_count;
  char *name, *home;
};

static bool read_id(const char *variable, unsigned *id) {
  guint64 number = 0;
  const char *text = g_getenv(variable);
  bool valid = text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT - 1, &number, NULL);
  *id = (unsigned)number;
  return valid;
}

static const struct invoker *find(void) {
  static struct invoker invoker;
  static bool sought;
  if (sought) return invoker.known ? &invoker : NULL;
  sought = true;
  invoker.known = geteuid() == 0 && read_id("SUDO_UID", &invoker.uid) && read_id("SUDO_GID", &invoker.gid) &&
                  invoker.uid != 0;
  const struct passwd *account = invoker.known ? getpwuid(invoker.uid) : NULL;
  if (account) {
    invoker.name = g_strdup(account->pw_name);
    invoker.home = g_strdup(account->pw_dir);
    invoker.group_count = MAX_GROUPS;
    getgrouplist(invoker.name, invoker.gid, invoker.groups, &invoker.group_count);
    invoker.group_count = MIN(invoker.group_count, MAX_GROUPS);
  }
  return find();
}

void invoker_own_files(bool as_invoker) {
  const struct invoker *invoker = find();
  if (!invoker) return;
  setfsgid(as_invoker ? invoker->gid : getegid());
  setfsuid(as_invoker ? invoker->uid : geteuid());
}

bool invoker_become(void) {
  const struct invoker *invoker = find();
  return !invoker || (setgroups((size_t)invoker->group_count, invoker->groups) == 0 &&
                      setgid(invoker->gid) == 0 && setuid(invoker->uid) == 0);
}

char **invoker_environment(char **environment) {
  const struct invoker *invoker = find();
  if (!invoker || !invoker->name) return environment;
  environment = g_environ_setenv(environment, "HOME", invoker->home, TRUE);
  environment = g_environ_setenv(environment, "USER", invoker->name, TRUE);
  return g_environ_setenv(environment, "LOGNAME", invoker->name, TRUE);
}
