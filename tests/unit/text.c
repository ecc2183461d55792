#include "viewer/text.h"

#include <criterion/criterion.h>
#include <time.h>

Test(text, names_cannot_act_on_a_terminal) {
  g_autofree char *safe = text_safe("a\x1b[2J\n\xff\xc2\x9b\u202e計é\xe8\xa8");
  cr_assert_str_eq(safe, "a\\x1b[2J\\n\\xff\\u009b\\u202e計é\\xe8\\xa8");
  cr_assert_eq(text_width("計e\u0301x"), 4);
}

Test(text, figures) {
  static const struct {
    int64_t ns;
    const char *text;
  } durations[] = {{UNMEASURED, ""},
                   {0, "0"},
                   {62, "62ns"},
                   {1500, "1.50us"},
                   {999700, "1.00ms"},
                   {842000000, "842ms"},
                   {12340000000, "12.3s"},
                   {245 * NS_PER_S, "4m05s"},
                   {7380 * NS_PER_S, "2h03m"}};
  for (size_t i = 0; i < G_N_ELEMENTS(durations); i++)
    cr_assert(g_str_equal(format_duration(durations[i].ns).text, durations[i].text));
  cr_assert(g_str_equal(format_count(1031070).text, "1,031,070") &&
            g_str_equal(format_size(1500000).text, "1.50 MB"));
  cr_assert(g_str_equal(format_percent(0.004).text, "0.4%") &&
            g_str_equal(format_offset(3723450000000, 1).text, "1:02:03.4"));
}

Test(text, quantities_as_people_type_them) {
  int64_t value;
  double share;
  cr_assert(parse_duration("1.5s", &value, NULL) && value == 1500 * NS_PER_MS);
  cr_assert(parse_duration(" 500 MS\r\n", &value, NULL) && value == 500 * NS_PER_MS);
  cr_assert(parse_duration("1h 30min", &value, NULL) && value == 5400 * NS_PER_S);
  cr_assert(parse_duration("20µs", &value, NULL) && value == 20000);
  cr_assert(parse_size("200M", &value, NULL) && value == 200000000);
  cr_assert(parse_size("1.5 GiB", &value, NULL) && value == 1610612736);
  cr_assert(parse_percent("2 %", &share, NULL) && share == 0.02);
  static const char *const bad[] = {"",     "50", "1m30",  "1,5s",      "-1s",
                                    "1e3s", "s",  "1..5s", "5 parsecs", "99999999999d"};
  for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
    g_autoptr(GError) error = NULL;
    cr_assert(!parse_duration(bad[i], &value, &error) && error->code == ERROR_USAGE, "%s", bad[i]);
  }
  cr_assert_not(parse_size("200", &value, NULL) || parse_percent("2", &share, NULL));
}

Test(text, times_in_a_recording) {
  g_setenv("TZ", "CET-1", true);
  tzset();
  // From 23:58:30.5 local time.
  struct recording recording = {.started_realtime_ns = 1798930710500000000, .duration_ns = 600 * NS_PER_S};
  static const struct {
    const char *text;
    int64_t ms;
  } times[] = {{"35s", 35000},
               {"-1m", 540000},
               {"23:59", 29500},
               {"23:58:30", 0},
               {"0:01:00.25", 149750},
               {"09:30", 570000},
               {"2027-01-03 00:00", 89500},
               {"2027-01-02t23:00:00z", 89500}};
  int64_t ns;
  for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
    cr_assert(parse_time(times[i].text, &recording, &ns, NULL) && ns == times[i].ms * NS_PER_MS, "%s",
              times[i].text);
  static const char *const bad[] = {"00:05", "12:00:00", "2027-01-05 00:00", ":", "35"};
  for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
    cr_assert_not(parse_time(bad[i], &recording, &ns, NULL), "%s", bad[i]);
}
