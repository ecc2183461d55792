// What the reports say of findings, stacks and the profile.
#include "tests/unit/report_fixture.h"

TestSuite(report_words, .fini = end);

Test(report_words, a_finding_names_its_route_who_waited_and_its_parts) {
  process.name = "shop";
  begin();
  struct frame list = awaiting(own_frame("listOrders", 5)), other = own_frame("toReply", 25);
  for (int i = 0; i < 8; i++) {
    struct episode stall = stall_in(list, i * 1000, 450);
    stall.package = "sequelize";
    stall.waiting = 24 + i;
    stall.request = trace_write_request(writer, &(struct request){"GET", "/shops/:shop/count"});
    trace_write_episode(writer, &stall, NULL, 0);
    const struct part parts[] = {{"cpu", NULL, "sequelize", stall.culprit, MS(51)},
                                 {"cpu", "parseRow", "pg", stall.culprit, MS(24)},
                                 {"gc", "Scavenge", NULL, stall.culprit, MS(8)},
                                 {"gc", NULL, "pg", stall.culprit, MS(7)},
                                 {"json", "JSON.stringify", NULL, trace_write_frame(writer, &other), MS(10)}};
    trace_write_parts(writer, stall.id, parts, G_N_ELEMENTS(parts));
  }
  finish_at(9000);
  says(
      "1. cpu in listOrders /srv/app.js:5, awaiting sequelize "
      "8 stalls in the poll phase, 3.60s in all, serving GET /shops/:shop/count. Up to 31 connections "
      "waited. "
      "51% sequelize, 24% pg (parseRow), 15% garbage collection, 10% JSON.stringify in toReply (app.js:25) "
      "Where: shop (pid 10) main");
}

Test(report_words, a_route_or_trigger_is_claimed_only_for_the_stalls_that_had_it) {
  begin();
  const char *routes[] = {"/a", "/a", "/b", NULL};
  for (int i = 0; i < 4; i++) {
    struct episode stall = stall_in(own_frame("copy", 5), i * 1000, 100);
    stall.request = routes[i] ? trace_write_request(writer, &(struct request){"GET", routes[i]}) : 0;
    if (!routes[i]) stall.trigger = "a timer", stall.phase = PHASE_TIMERS, stall.duration_ns = MS(400);
    write_episode(stall);
  }
  finish_at(4000);
  says(
      "4 stalls, mostly in the timers phase, 700ms in all, 3 of them serving GET /a (2) and GET /b (1), "
      "1 of them for a timer.");
}

Test(report_words, the_stall_that_had_not_ended_is_the_one_named) {
  g_setenv("TZ", "UTC", true);
  begin();
  write_episode(stall_in(own_frame("f", 5), 0, 900));
  struct episode last = stall_in(own_frame("f", 5), 2000, 100);
  last.ongoing = true;
  write_episode(last);
  finish_at(2100);
  says("The one that began at 00:00:02.000 had not ended");
  says("Longest: 900ms at 00:00:00.000");
}

Test(report_words, a_watched_stall_is_marked_as_an_estimate) {
  begin();
  write_stretch(STRETCH_WATCHED, 1000, 2000);
  write_episode(stall_in(own_frame("traced", 5), 100, 300));
  write_episode(stall_in(own_frame("watched", 25), 1100, 200));
  finish_at(2000);
  says("1 stall of 300ms");
  says("1 stall of about 200ms");
}

Test(report_words, python_does_not_stall_in_an_idle_phase) {
  process.runtime = "python 3.11.2";
  begin();
  struct episode stall = stall_in(own_frame("handler", 5), 0, 100);
  stall.phase = PHASE_IDLE;
  stall.task = "Task-7";
  write_episode(stall);
  finish_at(100);
  says("1 stall of 100ms while running tasks, in task Task-7.");
  g_autofree char *line = report_episode_line(trace, 1);
  cr_assert(!strstr(line, "idle"), "%s", line);
}

Test(report_words, a_deep_stack_keeps_the_applications_frames_and_folds_the_rest) {
  begin();
  struct frame frames[200], top = awaiting(own_frame("route", 45));
  for (int i = 0; i < 200; i++)
    frames[i] = i < 60    ? runtime_frame("v8")
                : i < 70  ? package_frame("walk", "pg")
                : i < 150 ? own_frame("recurse", 15)
                          : runtime_frame("start");
  frames[199] = top;
  struct episode stall = stall_in(frames[70], 0, 100);
  stall.stack = trace_write_stack(writer, frames, 200);
  write_episode(stall);
  finish_at(100);
  says(
      "Stack: v8 /usr/bin/node (59 frames of the runtime) walk /srv/node_modules/index.js:3 (8 frames of pg) "
      "walk /srv/node_modules/index.js:3 > recurse /srv/app.js:15 (78 "
      "frames) "
      "> recurse /srv/app.js:15 (49 frames of the runtime) > route /srv/app.js:45 (awaiting)");
}

Test(report_words, a_stack_says_when_it_has_no_application_or_is_minified) {
  begin();
  write_episode(stall_in(runtime_frame("Scavenge"), 0, 100));
  struct frame minified = {FRAME_JS, true, "t", "/srv/main.js", 1, 48211, .minified = true};
  write_episode(stall_in(minified, 200, 60));
  finish_at(300);
  says("Scavenge /usr/bin/node No frame of the application");
  says("> t /srv/main.js:1:48211 This code is minified; a source map");
}

Test(report_words, time_goes_once_to_the_innermost_function_of_the_application) {
  begin();
  write_ticks(0, 2000, SEGMENT_POLL, 5);
  int64_t request = trace_write_request(writer, &(struct request){"GET", "/prices"});
  struct frame route = own_frame("route", 45), intl = runtime_frame("NumberFormat");
  write_samples(
      45, (struct profile_sample){.stack = STACK(intl, own_frame("format", 12), route, route), request});
  write_samples(15, (struct profile_sample){.stack = STACK(own_frame("format", 13), route), request});
  write_samples(30, (struct profile_sample){
                        .stack = STACK(package_frame("int32", "pg"), package_frame("parse", "pg"))});
  write_samples(10, (struct profile_sample){.stack = STACK(runtime_frame("Scavenge")), .cause = CAUSE_GC});
  finish_at(2000);
  says(
      "60% 600ms format /srv/app.js:12, mostly in NumberFormat 30% 300ms parse /srv/node_modules/index.js:3, "
      "of pg "
      "10% 100ms (no frame of the application or of a package), mostly in Scavenge");
  says("60% 600ms GET /prices 40% 400ms (none");
  says("60% 600ms (application) 30% 300ms pg 10% 100ms (garbage collection)");
  json_auto_t *report = json_report();
  size_t index, found = 0;
  json_t *function;
  json_array_foreach(first_of(report, "loops", "profile"), index, function) {
    const char *name;
    json_int_t self_ns, total_ns;
    json_unpack(function, "{ss sI sI}", "function", &name, "self_ns", &self_ns, "total_ns", &total_ns);
    found += g_str_equal(name, "format") && self_ns == MS(150) && total_ns == MS(600);
    found += g_str_equal(name, "route") && self_ns == 0 && total_ns == MS(600);
  }
  cr_assert_eq(found, 2);
}

Test(report_words, a_long_template_loses_its_arguments) {
  begin();
  write_episode(stall_in(runtime_frame("std::_Rb_tree<int, std::pair<int const, Clause*>, std::less<int>, "
                                       "std::allocator<Clause*> >::erase"),
                         0, 100));
  finish_at(100);
  says("Stack: std::_Rb_tree<...>::erase /usr/bin/node");
}

Test(report_words, a_fault_of_a_whole_process_is_not_its_pools) {
  begin();
  write_episode((struct episode){0, EPISODE_FAULT, process.id, 0, 0, MS(900), .phase = PHASE_UNKNOWN,
                                 .cause = "descriptor-limit"});
  const struct vital_reading { int64_t ms, descriptors; } readings[] = {{0, 20}, {500, 100}, {900, 60}};
  for (size_t i = 0; i < G_N_ELEMENTS(readings); i++) {
    struct vitals vitals = {MS(readings[i].ms)};
    for (int vital = 0; vital < VITAL_COUNT; vital++) vitals.value[vital] = UNMEASURED;
    vitals.value[VITAL_DESCRIPTORS] = readings[i].descriptors;
    vitals.value[VITAL_DESCRIPTOR_LIMIT] = 100;
    trace_write_vitals(writer, process.id, &vitals);
  }
  finish_at(1000);
  says("1 spell of 900ms. Where: pid 10 When:");
  says("Vitals - pid 10: descriptors rose from 20 to 60, peak 100, limit 100.");
}
