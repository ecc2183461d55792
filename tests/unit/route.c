#include "collector/runtime/route.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <string.h>

Test(route, keeps_words_and_hides_what_could_be_a_number_name_or_token) {
  static const char *const cases[][2] = {
      {"/", "/"},
      {"/?token=opensesame", "/"},
      {"/health", "/health"},
      {"/api/v2/order-history/", "/api/v2/order-history/"},
      {"/status/live#top", "/status/live"},
      {"/orders/17/lines/3", "/orders/:id/lines/:id"},
      {"/users/alice/avatar", "/users/:id/avatar"},
      {"/user/alice", "/user/:id"},
      {"/u/alice", "/u/:id"},
      {"/Users/alice/avatar", "/:id/:id/avatar"},
      {"/users//alice", "/users//:id"},
      {"/password-reset/opensesame", "/password-reset/:id"},
      {"/mail/alice@example.com", "/mail/:id"},
      {"/go/3f2504e0-4f89-11d3-9a0c-0305e82c3301", "/go/:id"},
      {"/go/qwrtzpsd", "/go/:id"},
      {"/go/abababababababababab", "/go/:id"},
      {"/go/%61lice", "/go/:id"},
      {"/cart;jsessionid=opensesame", "/cart"},
      {"/static/app.js", "/static/app.js"},
      {"/static/alice.example", "/static/:id"},
      {"/go/go/go/go/go/go/go/go/go/go", "/go/go/go/go/go/go/go/go/*"},
      {"http://alice:opensesame@example.com/cart?x", "/cart"},
      {"http://example.com", "/"},
      {"example.com:443", NULL},
      {"", NULL},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autofree char *route = route_from_target(cases[i][0]);
    cr_expect(g_strcmp0(route, cases[i][1]) == 0, "%s gave %s", cases[i][0], route);
  }
}

Test(route, nothing_of_a_query_or_a_random_token_is_left) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  static const char *const alphabets[] = {"0123456789abcdef", G_CSET_a_2_z,
                                          G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_"};
  for (int round = 0; round < 3000; round++) {
    const char *alphabet = alphabets[round % 3];
    char token[41] = {0};
    for (int i = 0, length = g_rand_int_range(random, 16, 41); i < length; i++)
      token[i] = alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet))];
    g_autofree char *target = g_strdup_printf("/go/%s?next=/secret", token),
                    *route = route_from_target(target);
    cr_assert_str_eq(route, "/go/:id", "%s gave %s", target, route);
  }
}
