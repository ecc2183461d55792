#include "collector/proc/secrets.h"

#include <criterion/criterion.h>
#include <glib.h>

static void check(const char *typed, const char *stored) {
  g_auto(GStrv) words = NULL;
  cr_assert(g_shell_parse_argv(typed, NULL, &words, NULL));
  g_autofree char *masked = secrets_masked_command(words);
  cr_expect_str_eq(masked, stored ? stored : typed);
}

Test(secrets, a_command_keeps_only_what_is_known_to_be_harmless) {
  check("app postgres://app:wJ/K7@db https://TOKEN@host", "app ***");
  check("mysql -uroot -pSECRET shop", "mysql -u*** -p*** ***");
  check("docker login -p X registry", "docker login -p ***");
  check("docker login -p 1234", "docker login -p ***");
  check("app --db 'user:pw@tcp(db)/shop' --port 80", "app --db *** --port 80");
  check("curl -s https://hooks.example/services/T0/B0/abc", "curl -s ***");
  check("app correcthorse", "app ***");
  check("app -k start", "app -k ***");
  check("app --pin 1234 --code=123456 -p1234", "app --pin *** --code=*** -p***");
  check("app --key-id --x7Gq9ZpL", "app --key-id ***");
  check("node server.js hunter2 --token=abc", "node server.js *** --token=***");
  check("node -e 'connect(\"pw\")' hunter2", "node -e ***");
  check("node --eval=run hunter2", "node --eval=*** ***");
  check("htpasswd -b users node hunter2", "htpasswd -b ***");
  check("sudo -E app hunter2", "sudo -E ***");
  check("env KEY=abc app QUJD==", "env KEY=*** app ***");
  check("app \xff --token=\xfe", "app *** --token=***");
}

Test(secrets, so_does_what_a_shell_runs) {
  check("/bin/sh -c 'sleep 0.6 && echo refreshed'", "/bin/sh -c sleep 0.6 && echo ***");
  check("bash -lc 'PW=\"a b\" git fetch origin 2>&1 | tee out' pw",
        "bash -lc PW=*** git fetch *** | tee ***");
  check("sh -c 'echo \"a; hunter2\" | login'", "sh -c echo *** | login");
  check("sh -c -- 'sleep 1 ; login hunter2'", "sh -c sleep 1 ; login ***");
  check("sh -c 'sleep 1 # a; hunter2'", "sh -c sleep 1 ***");
  check("sh -c 'cat <<END\na;hunter2\nEND'", "sh -c cat ***");
  check("sh -c 'echo \"a; hunter2'", "sh -c echo ***");
}

Test(secrets, and_a_title) {
  check("'npm run deploy --token hunter2'", "npm run deploy --token ***");
  check("'postgres: app shop 10.0.0.7(5432) idle'", "postgres: ***");
  check("'app login hunter2' left over", "app login ***");
  check("'nginx: worker process'", "nginx: worker process");
  check("'next-server (v15.1.0)'", "next-server (v15.1.0)");
  check("'node /srv/shop/server.js'", "node /srv/shop/server.js");
}

Test(secrets, everyday_commands_stay_whole) {
  check("node --max-old-space-size=4096 --inspect auth/server.js -p 8080", NULL);
  check("node dist/main", NULL);
  check("taskset -c 0 prlimit --nofile=64 sudo -E node dist/main", NULL);
  check("node --enable-source-maps node_modules/.bin/next start", NULL);
  check("node '/srv/mes outils é/app.js' serve", "node /srv/mes outils é/app.js serve");
  check("python3 -u -m http.server 8000", NULL);
  check("timeout 5s git rev-parse --show-toplevel", NULL);
}

static void check_path(const char *given, const char *stored) {
  g_autofree char *masked = secrets_masked_path(given);
  cr_expect_str_eq(masked, stored ? stored : given);
}

Test(secrets, a_path_keeps_plain_names) {
  static const char *const plain[] = {
      "",
      "/",
      "feed-1.fifo",
      "/srv/mes outils é/a - b (1).json",
      "db.example",
      "fe80::1",
      "/usr/lib/x86_64-linux-gnu/libuv.so.1",
      "/var/log/2027-01-05T10:00:00.log",
      "logo@2x.png",
      "node_modules/.pnpm/@babel+core@7.24.0/node_modules/@babel/core/lib/createConfigItemHelper.js"};
  for (size_t index = 0; index < G_N_ELEMENTS(plain); index++) check_path(plain[index], NULL);
  check_path("postgres://app:wJ/K7@db", "postgres://***");
  check_path("/srv/cache/https:/hooks.example/T0/B0/abc", "/srv/cache/https://***");
  check_path("/srv/user:pw@tcp(db)/shop", "/srv/***");
  check_path("hunter2@10.0.0.7", "***");
  check_path("docker login -p X", "***");
  check_path("/srv/page.html?token=abc", "/srv/page.html?***");
  check_path("/srv/sessions/3f2a9c1e-77b0-4d1a-9e55-0c6b1f8a2d47.json", "/srv/sessions/***.json");
  check_path("/srv/ghp_0123456789abcdefghij/a", "/srv/***/a");
}

Test(secrets, random_passwords_reach_no_command_and_no_path) {
  static const char *const forms[] = {"%s",
                                      "-p%s",
                                      "--db=%s",
                                      "postgres://app:%s@db",
                                      "https://%s@host",
                                      "user:%s@tcp(db)/shop",
                                      "https://hooks.example/services/%s"};
  static const char alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/+_-!@#";
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (int round = 0; round < 2000; round++) {
    char password[24] = {0};
    for (int index = g_rand_int_range(random, 8, sizeof password); index--;)
      password[index] = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
    size_t form = (size_t)round % G_N_ELEMENTS(forms);
    g_autofree char *word = g_strdup_printf(forms[form], password);
    g_autofree char *command = secrets_masked_command((char *[]){"node", "app.js", word, NULL});
    cr_assert_null(strstr(command, password + 2), "%s", command);
    g_autofree char *path = secrets_masked_path(word);
    if (form > 0) cr_assert_null(strstr(path, password + 2), "%s", path);
  }
}

Test(secrets, kept_arguments_are_still_masked_by_their_looks) {
  secrets_keep_arguments();
  check("app postgres://app:wJ/K7@db https://TOKEN@host", "app postgres://app:***@db https://***@host");
  check("docker login -p X 'user:pw@tcp(db)'", "docker login -p *** user:***@tcp(db)");
  check("curl https://hooks.example/services/T0/abc", "curl https://hooks.example/***");
  check("app --password hunter2 --port 80", "app --password *** --port 80");
  check("app --db-password='two words' -v", "app --db-password=*** -v");
  check("app --apiKey 'two words'", "app --apiKey ***");
  check("env AWS_SECRET_ACCESS_KEY=abc/def app", "env AWS_SECRET_ACCESS_KEY=*** app");
  check("sh -c 'cd app; TOKEN=abc app --secret \"a b\"'", "sh -c cd app; TOKEN=*** app --secret ***");
  check("app postgres://me:p@ss@db/shop", "app postgres://me:***@db/shop");
  check("curl 'https://shop.example/?access_token=abc'", "curl https://shop.example/?access_token=***");
  check("curl -H 'Authorization: Bearer abc' -u me:pw", "curl -H Authorization: Bearer *** -u me:***");
  check("app '{\"password\": \"abc\"}'", "app {\"password\": ***}");
  check("mysql -uroot -phunter2 shop", "mysql -uroot -p*** shop");
  check("app ghp_0123456789abcdefghij", "app ***");
  check("app \xff --token=\xfe", "app \xff --token=***");
}

Test(secrets, kept_arguments_are_otherwise_whole) {
  secrets_keep_arguments();
  check("node --max-old-space-size=4096 auth/server.js -p 8080 http://localhost:3000/a@b", NULL);
  check("app --no-auth --verbose keyboard.js", NULL);
}
