// Each test names a real process, held at its first instruction, with the arguments and environment of some
// server.
#include "collector/runtime/node/process_name.h"

#include <criterion/criterion.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "collector/proc/name.h"

static char *folder;
static const char *const files[][2] = {{"package.json", "\xef\xbb\xbf{\"name\": \"shop-api\"}"},
                                       {"server.js", ""},
                                       {"mailer.js", ""},
                                       {"hook.js", ""},
                                       {"main.js", ""}};

static void make_package(void) {
  folder = g_dir_make_tmp("loopscope-name.XXXXXX", NULL);
  cr_assert_eq(g_chdir(folder), 0);
  for (size_t index = 0; index < G_N_ELEMENTS(files); index++)
    cr_assert(g_file_set_contents(files[index][0], files[index][1], -1, NULL));
}

static void remove_package(void) {
  for (size_t index = 0; index < G_N_ELEMENTS(files); index++) g_unlink(files[index][0]);
  g_rmdir(folder);
  g_free(folder);
}

TestSuite(process_name, .init = make_package, .fini = remove_package);

static void check(char *(*name_of)(struct proc *), const char *variables, const char *command,
                  const char *expected) {
  g_auto(GStrv) words = NULL, environment = g_strsplit(variables, " ", -1);
  cr_assert(g_shell_parse_argv(command, NULL, &words, NULL));
  pid_t pid = fork();
  if (!pid) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execve("/bin/true", words, environment);
    _exit(1);
  }
  int status;
  cr_assert(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
  g_autoptr(proc_t) proc = proc_open(pid, NULL);
  g_autofree char *name = name_of(proc);
  kill(pid, SIGKILL);
  waitpid(pid, NULL, 0);
  cr_expect_str_eq(name, expected);
}

Test(process_name, node_goes_by_its_package_and_script) {
  check(node_process_name, "", "node server.js hunter2", "shop-api");
  check(node_process_name, "", "node .", "shop-api");
  check(node_process_name, "", "node --title hunter2 main", "shop-api");
  check(node_process_name, "", "node -r ./hook.js mailer.js", "shop-api mailer.js");
  check(node_process_name, "", "node /no/package/mailer.js", "mailer.js");
  check(node_process_name, "", "node -e hunter2.js", "shop-api node");
  check(node_process_name, "", "'next-server (v15.1.0)'", "shop-api next-server");
  check(node_process_name, "NODE_UNIQUE_ID=2", "node server.js", "shop-api worker 2");
}

Test(process_name, pm2s_name_comes_first) {
  check(node_process_name, "pm_id=0 name=billing", "'node /srv/server.js'", "billing");
  check(node_process_name, "pm2_env={\"name\":\"billing\"} NODE_UNIQUE_ID=3", "node", "billing worker 3");
  check(node_process_name, "", "'PM2 v7.0.4: God Daemon (/root/.pm2)'", "PM2");
  check(node_process_name, "name=hunter2", "node server.js", "shop-api");
}

Test(process_name, python_goes_by_its_module_or_app) {
  check(name_of_process, "", "python3 -X dev -u /srv/bot.py app:hunter2", "bot.py");
  check(name_of_process, "", "python3.12 -um shop.jobs", "shop.jobs");
  check(name_of_process, "", "python -c hunter2", "python");
  check(name_of_process, "", "python /venv/bin/uvicorn shop.main:app --header key:hunter2",
        "uvicorn shop.main:app");
  check(name_of_process, "", "python -m gunicorn -w 4 --preload shop:app", "gunicorn shop:app");
}

Test(process_name, others_go_by_their_program_or_title) {
  check(name_of_process, "", "'/opt/my tools/relay' hunter2", "relay");
  check(name_of_process, "", "'nginx: worker process'", "nginx worker");
  check(name_of_process, "", "'redis-server *:6379'", "redis-server");
}
