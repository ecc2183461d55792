#include "tests/unit/diagnose_fixture.h"

#define HANDLER " < handle@/srv/app.js:12" IN_LOOP
#define GC "Scavenger::Process < v8::internal::Heap::CollectGarbage < "
#define ORM "build@/srv/node_modules/sequelize/model.js:31 < findAll@/srv/node_modules/sequelize/model.js:52"
#define AWAITED \
  IN_LOOP " < await findAll@/srv/node_modules/sequelize/model.js:51 < await listOrders@/srv/db.js:5"

// It takes the evidence. With no `advice` that is not checked, and "" expects none.
static void expect_verdict(struct evidence evidence, const char *wanted, const char *advice) {
  int64_t duration_ns = MAX(evidence_accounted_ns(&evidence), evidence.samples * 5 * MS);
  g_auto(scoped_verdict) verdict = verdict_on_span(&evidence, NODE_SETTING, duration_ns);
  expect_summary(&verdict, wanted);
  if (advice)
    cr_expect(advice[0] ? verdict.advice && strstr(verdict.advice, advice) : !verdict.advice, "%s: %s",
              wanted, verdict.advice);
  evidence_clear(&evidence);
}

Test(verdict, each_cause_that_shows_in_a_sample) {
  static const struct {
    struct seen seen;
    const char *wanted, *advice;
  } cases[] = {
      {{20, "isPrime@/srv/app.js:3" HANDLER}, "cpu in isPrime:3", "Move this computing to a Worker"},
      {{20, "v8::internal::JsonParser::ParseJson < Builtins_JsonParse" HANDLER},
       "json in handle:12 (JSON.parse)",
       "smaller documents"},
      {{20, "(regular expression) < Builtins_RegExpPrototypeTest" HANDLER, {.subject = "(a+)+$"}},
       "regex in handle:12 (regular expression /(a+)+$/)",
       "backtrack"},
      {{20,
        "(regular expression) < Builtins_RegExpPrototypeTest" HANDLER,
        {.subject = "^\\d+$"},
        .calls_change = true},
       "regex in handle:12 (regular expression /^\\d+$/)",
       "very many"},
      {{20, "PKCS5_PBKDF2_HMAC < pbkdf2Sync@node:internal/crypto/pbkdf2:72" HANDLER},
       "crypto in handle:12 (pbkdf2Sync)",
       "Use crypto.pbkdf2,"},
      {{20, "EVP_DigestUpdate < update@node:internal/crypto/hash:130" HANDLER},
       "crypto in handle:12 (hash.update)",
       "less data"},
      {{20,
        "EVP_PKEY_new < createPublicKey@node:internal/crypto/keys:6 < "
        "exports@/srv/node_modules/jsonwebtoken/verify.js:9" HANDLER},
       "crypto in handle:12 (createPublicKey, in jsonwebtoken)",
       "build it once"},
      {{20,
        "EVP_DigestSign < ossl_statem_accept < node::crypto::TLSWrap::OnStreamRead < uv__io_poll < uv_run"},
       "crypto (TLS handshake)",
       "Keep connections alive"},
      {{20,
        "X509_free < node::crypto::SecureContext::SetCert < createSecureContext@node:_tls_common:9" HANDLER},
       "crypto in handle:12 (building a TLS secure context)",
       "tls.createSecureContext"},
      {{20,
        "deflate < processChunkSync@node:zlib:4 < zlibBufferSync@node:zlib:17 < "
        "gzipSync@node:zlib:29" HANDLER},
       "zlib in handle:12 (gzipSync)",
       "Use zlib.gzip,"},
      {{20, GC "Builtins_CEntry" HANDLER},
       "gc in handle:12 (garbage collection for 100% of the time)",
       "Keep less"},
      {{20, "setUp@/srv/node_modules/pdf/index.js:1 < _compile@node:internal/modules/cjs/loader:5" HANDLER},
       "module-load in handle:12 (require or import, in pdf)",
       "start-up"},
      {{20, "read < node::fs::Read < readFileSync@node:fs:4" HANDLER,
        ASLEEP_IN(CALL_FILE, "read", "/srv/prices")},
       "sync-fs in handle:12 (readFileSync: read on /srv/prices)",
       "fs/promises"},
      {{20, "recv < query" HANDLER, ASLEEP_IN(CALL_NETWORK, "recvfrom", "10.0.0.7:5432")},
       "sync-net in handle:12 (query: recvfrom on 10.0.0.7:5432)",
       "does not block"},
      {{20, "epoll_pwait < node::SyncProcessRunner::Run < execSync@node:child_process:9" HANDLER,
        ASLEEP_IN(CALL_WAIT, "epoll_pwait", NULL, "git pull")},
       "child-process in handle:12 (execSync: git pull)",
       "execFile"},
      {{20, "fork < uv_spawn < spawn@node:child_process:7" HANDLER},
       "child-process in handle:12 (spawn)",
       "start fewer"},
      {{20, "write" HANDLER, ASLEEP_IN(CALL_WRITE, "write", "a pipe (descriptor 1)")},
       "blocked-write in handle:12 (write on a pipe (descriptor 1))",
       "back-pressure"},
      {{20, "futex < v8::internal::FutexEmulation::WaitSync" HANDLER, ASLEEP_IN(CALL_WAIT, "futex")},
       "wait in handle:12 (Atomics.wait)",
       "waitAsync"},
      {{20, "scan@/srv/app.js:3" HANDLER, ASLEEP_IN(CALL_PAGE_FAULT)},
       "paging in scan:3 (waiting for a page of memory to be read from disk)",
       "enough memory"},
      {{20, "v8::internal::ValueDeserializer::ReadObject < node::worker::Message::Deserialize < uv_run"},
       "cpu (copying a message from another thread (deserializing it))",
       "smaller messages"},
      {{20, "_propagate@node:async_hooks:3 < promiseInitHook@node:internal/async_hooks:31" HANDLER,
        .callbacks_change = true},
       "cpu in handle:12 (async hooks)",
       "AsyncLocalStorage"},
      {{20, "abort < v8::internal::V8::FatalProcessOutOfMemory < " GC "Builtins_CEntry" HANDLER},
       "heap-limit in handle:12 (aborting, out of heap)",
       "max-old-space-size"},
      {{20, "retry@/srv/app.js:3" IN_LOOP, .callbacks_change = true},
       "microtasks in retry:3 (a chain of queued callbacks that does not yield to the loop)",
       "setImmediate"},
      {{20, "notify@/srv/app.js:3" IN_LOOP, .callbacks_change = true, .chains_change = true},
       "many-callbacks in notify:3 (short callbacks, one after another in the same tick)",
       "several ticks"},
      {{20,
        "onPart@/srv/app.js:3" IN_LOOP,
        {.phase = PHASE_POLL},
        .callbacks_change = true,
        .chains_change = true},
       "many-callbacks in onPart:3 (short callbacks, one after another in the same tick)",
       "One source"},
      {{20, "mystery" HANDLER, {.state = THREAD_ASLEEP}}, "unknown in handle:12", ""},
      {{20, "llhttp_execute < uv__io_poll < uv_run"}, "cpu", ""},
  };
  for (size_t index = 0; index < G_N_ELEMENTS(cases); index++)
    expect_verdict(NODE_EVIDENCE(cases[index].seen), cases[index].wanted, cases[index].advice);
  expect_verdict((struct evidence){0}, "unknown (no sample could be taken)", "");
}

Test(verdict, a_c_program_gets_advice_for_c) {
  struct evidence evidence =
      evidence_of(native_runtime.rulebook,
                  (struct seen[]){{20, "deflate@/usr/lib/libz.so.1 < pack@/srv/main.c:7 < uv_run"}, {0}});
  g_auto(scoped_verdict) verdict =
      verdict_on_span(&evidence, &(struct setting){native_runtime.rulebook, 50 * MS, true}, 100 * MS);
  expect_summary(&verdict, "zlib in pack:7 (deflate)");
  cr_expect(strstr(verdict.advice, "uv_queue_work"));
  evidence_clear(&evidence);
}

static struct evidence scheduled(const char *stack, int64_t running_ms, enum thread_state other,
                                 int64_t other_ms, int64_t throttled_ms) {
  struct evidence evidence = NODE_EVIDENCE({(int)running_ms / 5, stack});
  evidence.state_ns[THREAD_RUNNING] = running_ms * MS;
  evidence.state_ns[other] = other_ms * MS;
  evidence.throttled_ns = throttled_ms * MS;
  return evidence;
}

Test(verdict, the_scheduler_clears_only_code_that_would_not_have_stalled) {
  const char *stack = "rank@/srv/app.js:3" HANDLER;
  expect_verdict(scheduled(stack, 20, THREAD_STOPPED, 300, 0), "stopped (stopped by a signal or a debugger)",
                 "SIGSTOP");
  expect_verdict(scheduled(stack, 20, THREAD_RUNNABLE, 180, 0),
                 "cpu-starved (waiting for a CPU for 90% of the time)", "free CPU");
  expect_verdict(scheduled(stack, 150, THREAD_RUNNABLE, 850, 0),
                 "cpu in rank:3 (waiting for a CPU for 85% of the time)", "Worker");
  expect_verdict(scheduled(stack, 60, THREAD_RUNNABLE, 540, 500),
                 "cpu-starved (waiting for a CPU for 90% of the time; its cgroup was throttled for 500ms)",
                 "CPU limit");
  expect_verdict(scheduled(stack, 200, THREAD_RUNNABLE, 200, 190),
                 "cpu in rank:3 (waiting for a CPU for 50% of the time; its cgroup was throttled for 190ms)",
                 NULL);
  expect_verdict(
      scheduled(GC "rank@/srv/app.js:3" HANDLER, 25, THREAD_RUNNABLE, 75, 0),
      "gc in rank:3 (garbage collection for 99% of the time; waiting for a CPU for 75% of the time)", NULL);
}

Test(verdict, garbage_is_counted_with_its_maker_unless_it_dwarfs_it) {
  expect_verdict(
      NODE_EVIDENCE({8, "JsonParser::ParseJson" HANDLER}, {12, GC "JsonParser::ParseJson" HANDLER}),
      "json in handle:12 (JSON.parse)", NULL);
  expect_verdict(
      NODE_EVIDENCE({2, "JsonParser::ParseJson" HANDLER}, {14, GC "JsonParser::ParseJson" HANDLER}),
      "gc in handle:12 (garbage collection for 87% of the time)", NULL);
}

Test(culprit, is_the_line_with_most_samples) {
  expect_verdict(NODE_EVIDENCE({6, "sum@/srv/app.js:3" HANDLER}, {9, "sum@/srv/app.js:4" HANDLER},
                               {5, "other@/srv/app.js:23" HANDLER}),
                 "cpu in sum:4", NULL);
}

Test(culprit, tells_apart_functions_of_one_name_by_their_place) {
  expect_verdict(NODE_EVIDENCE({4, "f@/srv/app.js:21" HANDLER}, {4, "f@/srv/app.js:31" HANDLER},
                               {7, "g@/srv/app.js:41" HANDLER}),
                 "cpu in g:41", NULL);
}

Test(culprit, is_their_caller_when_the_time_is_spread_over_many_functions) {
  expect_verdict(NODE_EVIDENCE({4, "a@/srv/app.js:21 < render@/srv/app.js:71" HANDLER},
                               {4, "b@/srv/app.js:31 < render@/srv/app.js:71" HANDLER},
                               {4, "c@/srv/app.js:41 < render@/srv/app.js:71" HANDLER},
                               {4, "d@/srv/app.js:51 < render@/srv/app.js:72" HANDLER},
                               {4, "JsonStringifier::Stringify" HANDLER}),
                 "cpu in render:71", NULL);
}

Test(culprit, is_the_entry_of_the_package_at_work_when_the_application_is_absent) {
  expect_verdict(
      NODE_EVIDENCE({5,
                     "int32@/srv/node_modules/pg/a.js:1 < parseRow@/srv/node_modules/pg/a.js:21 < "
                     "onData@/srv/node_modules/pg/a.js:51 < use@/srv/node_modules/express/b.js:1" IN_LOOP},
                    {6,
                     "date@/srv/node_modules/pg/a.js:11 < parseRow@/srv/node_modules/pg/a.js:22 < "
                     "onData@/srv/node_modules/pg/a.js:51" IN_LOOP},
                    {3, "onData@/srv/node_modules/pg/a.js:51" IN_LOOP}),
      "cpu in onData:51 (parseRow, in pg)", "Give pg less");
}

Test(culprit, is_not_the_function_that_runs_the_loop) {
  expect_verdict(NODE_EVIDENCE({20, "uv__run_timers < uv_run < main@/srv/main.c:9", {.run_frame = 1}}), "cpu",
                 NULL);
}

Test(culprit, is_not_what_delivered_the_data) {
  expect_verdict(NODE_EVIDENCE({20,
                                "index@/srv/node_modules/indexer/a.js:1 < done@node:fs:1 < "
                                "node::MakeCallback < node::crypto::TLSWrap::ClearOut < uv_run"}),
                 "cpu in index:1 (index, in indexer)", NULL);
}

Test(culprit, may_be_awaiting_and_then_has_its_request_and_parts) {
  struct sample_facts serving = {.request = {"GET", "/shops/:shop"}};
  struct evidence evidence = NODE_EVIDENCE(
      {11, ORM AWAITED, serving},
      {5, "JsonParser::ParseJson < parse@/srv/node_modules/pg/a.js:1" AWAITED, serving}, {4, GC ORM AWAITED});
  g_auto(scoped_verdict) verdict = verdict_on_span(&evidence, NODE_SETTING, 100 * MS);
  expect_summary(&verdict, "cpu in listOrders:5 (build, in sequelize)");
  cr_expect(verdict.culprit->awaiting);
  cr_expect_str_eq(verdict.package, "sequelize");
  cr_expect_str_eq(verdict.request.route, "/shops/:shop");
  cr_expect_null(strstr(verdict.advice, "setImmediate"));
  g_autoptr(GString) parts = g_string_new(NULL);
  for (const struct verdict_part *part = verdict.parts; part < verdict.parts + verdict.part_count; part++)
    g_string_append_printf(parts, "%.0f %s %s;", 100 * part->share, cause_name(part->cause),
                           part->package ? part->package : "-");
  cr_expect_str_eq(parts->str, "55 cpu sequelize;25 json pg;20 gc -;", "%s", parts->str);
  evidence_clear(&evidence);
}

Test(culprit, takes_no_request_from_the_callback_next_to_it) {
  struct evidence evidence = NODE_EVIDENCE({18, "sweep@/srv/app.js:3" IN_LOOP, {.trigger = "a timer"}},
                                           {2, "reply@/srv/app.js:23" IN_LOOP, {.request = {"GET", "/"}}});
  g_auto(scoped_verdict) verdict = verdict_on_span(&evidence, NODE_SETTING, 100 * MS);
  cr_expect_null(verdict.request.route);
  cr_expect_str_eq(verdict.trigger, "a timer");
  evidence_clear(&evidence);
}

Test(verdict, shows_a_stack_that_is_like_the_others) {
  struct evidence evidence = NODE_EVIDENCE(
      {1, "Parser::ParseFunction < Compile < a@/srv/node_modules/p/a.js:1" HANDLER},
      {1, GC "b@/srv/node_modules/p/a.js:11" HANDLER}, {1, "b@/srv/node_modules/p/a.js:12" HANDLER},
      {1, "b@/srv/node_modules/p/a.js:13" HANDLER}, {1, "b@/srv/node_modules/p/a.js:14" HANDLER});
  g_auto(scoped_verdict) verdict = verdict_on_span(&evidence, NODE_SETTING, 100 * MS);
  cr_expect_str_eq(verdict.typical->frames[0]->frame.function, "b");
  evidence_clear(&evidence);
}

Test(verdict, tells_no_worker_to_use_a_worker) {
  struct evidence evidence = NODE_EVIDENCE({20, "blur@/srv/app.js:3" IN_LOOP});
  g_auto(scoped_verdict) verdict =
      verdict_on_span(&evidence, &(struct setting){&node_rulebook, 50 * MS, false}, 100 * MS);
  cr_expect_null(strstr(verdict.advice, "to a Worker"));
  evidence_clear(&evidence);
}

// A second of running, of which only these samples were outside the kernel.
static struct evidence blind_to_kernel(struct evidence evidence) {
  evidence.blind_to_kernel = true;
  evidence_add_interval(&evidence, &(struct interval){0, 1000 * MS, {[THREAD_RUNNING] = 1000 * MS}});
  return evidence;
}

Test(verdict, unseen_time_in_the_kernel_goes_only_to_file_operations_that_fill_the_samples) {
#define READING(count)                           \
  {                                              \
    count, "readFileSync@node:fs:463" HANDLER, { \
      .call.subject = "/srv/prices"              \
    }                                            \
  }
#define COMPUTING(count) \
  { count, "add@/srv/app.js:3" HANDLER }
  expect_verdict(blind_to_kernel(NODE_EVIDENCE(READING(8), COMPUTING(2))),
                 "sync-fs in handle:12 (readFileSync: /srv/prices)", "fs/promises");
  struct evidence doubtful[] = {NODE_EVIDENCE(READING(4)), NODE_EVIDENCE(READING(6), COMPUTING(4)),
                                NODE_EVIDENCE(COMPUTING(10))};
  for (size_t i = 0; i < G_N_ELEMENTS(doubtful); i++) {
    struct evidence evidence = blind_to_kernel(doubtful[i]);
    g_auto(scoped_verdict) verdict = verdict_on_span(&evidence, NODE_SETTING, 1000 * MS);
    cr_expect_eq(verdict.cause, CAUSE_UNKNOWN, "%s", summary(&verdict));
    evidence_clear(&evidence);
  }
}
