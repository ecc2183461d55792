// Python's advice, where it depends on more than the rule. Each piece must be one that the user can follow,
// so none asks for a change inside a dependency, and none for a thread where the work would hold the GIL.
#include "collector/runtime/native/native.h"
#include "collector/runtime/python/rules.h"

static const struct {
  const char *package, *instead;
} CLIENTS[] = {
    {"requests", "httpx.AsyncClient or aiohttp"},
    {"urllib3", "httpx.AsyncClient or aiohttp"},
    {"httpx", "httpx.AsyncClient"},
    {"psycopg2", "asyncpg or psycopg's AsyncConnection"},
    {"psycopg", "psycopg.AsyncConnection"},
    {"pymysql", "aiomysql"},
    {"MySQLdb", "aiomysql"},
    {"sqlalchemy", "sqlalchemy.ext.asyncio"},
    {"redis", "redis.asyncio"},
    {"pymongo", "pymongo.AsyncMongoClient"},
    {"botocore", "aiobotocore"},
    {"boto3", "aioboto3"},
};

static char *for_blocking_package(const struct circumstances *circumstances) {
  for (size_t i = 0; circumstances->cause == CAUSE_SYNC_NET && i < G_N_ELEMENTS(CLIENTS); i++)
    if (g_str_equal(circumstances->package, CLIENTS[i].package))
      return g_strdup_printf("This call of %s blocks: use %s, or make it with await asyncio.to_thread(...).",
                             circumstances->package, CLIENTS[i].instead);
  return g_strdup_printf("This call of %s blocks: make it with await asyncio.to_thread(...).",
                         circumstances->package);
}

static char *for_computing(const struct circumstances *circumstances) {
  if (circumstances->package)
    return g_strdup_printf(
        "Give %s less to do at once, such as a page of rows at a time, or call it in a ProcessPoolExecutor.",
        circumstances->package);
  return g_strdup(
      circumstances->has_culprit
          ? "Move this computing to a ProcessPoolExecutor, or cut it into slices with await asyncio.sleep(0)."
          : "");
}

static char *for_crypto(const struct circumstances *circumstances) {
  bool frees_gil = holds_any(circumstances->operation, "pbkdf2|scrypt") ||
                   holds_any(circumstances->package, "bcrypt|argon2") ||
                   (holds_any(circumstances->operation, "hashlib.") && !circumstances->repeated);
  return frees_gil ? g_strdup("Hash with await asyncio.to_thread(...): this hashing lets go of the GIL.")
                   : for_computing(circumstances);
}

char *python_advise(const struct circumstances *circumstances) {
  const struct rule *rule = circumstances->rule;
  bool rule_advises = rule && rule->advice && rule->cause == circumstances->cause;
  switch (circumstances->cause) {
  case CAUSE_CPU:
    return for_computing(circumstances);
  case CAUSE_CRYPTO:
    return rule_advises ? NULL : for_crypto(circumstances);
  case CAUSE_REGEX:
    return circumstances->package ? for_computing(circumstances)
           : rule_advises         ? NULL
                                  : native_regex_advice(circumstances);
  case CAUSE_WAIT:
    if (rule && holds_any(rule->label, "GIL")) return NULL;
    __attribute__((fallthrough));
  case CAUSE_SYNC_FS:
  case CAUSE_CHILD_PROCESS:
  case CAUSE_SYNC_NET:
    if (!circumstances->package) return NULL;
    return circumstances->has_culprit ? for_blocking_package(circumstances) : g_strdup("");
  case CAUSE_WRITE_BACKLOG:
    return g_strdup("After each write, await the writer's drain(), or close the connection.");
  default:
    return NULL;
  }
}
