#include "collector/proc/secrets.h"

#include <criterion/criterion.h>
#include <glib.h>

static void check(const char *typed, const char *stored) {
  g_auto(GStrv) words = NULL;
  cr_assert(g_shell_parse_argv(typed, NULL, &words, NULL));
  g_autofree char *masked = secrets_masked_command(words);
  cr_expect_str_eq(masked, stored ? stored : typed);
}

Test(secrets, are_masked) {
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

Test(secrets, the_rest_is_kept) {
  check("node --max-old-space-size=4096 auth/server.js -p 8080 http://localhost:3000/a@b", NULL);
  check("app --no-auth --verbose keyboard.js", NULL);
}
