#include <criterion/criterion.h>

#include "trace/format/rows.h"
#include "trace/histogram.h"

static struct block block, scratch;

static int64_t any_value(GRand *dice, int bits) {
  uint64_t value = (uint64_t)g_rand_int(dice) << 32 | g_rand_int(dice);
  return bits ? (int64_t)value >> (64 - bits) : 0;
}

Test(trace_codec, any_rows_come_back_as_they_were) {
  g_autoptr(GRand) dice = g_rand_new_with_seed(1);
  g_autoptr(GByteArray) bytes = g_byte_array_new();
  static const int series[] = {SERIES_TICKS, SERIES_WORK, SERIES_WORK + 1, SERIES_DEPTHS};
  for (int round = 0; round < 200; round++) {
    const struct layout *layout = series_layout(series[round % 4]);
    size_t width = layout->columns,
           count = round < 8 ? (round < 4 ? 1 : BLOCK_ROWS) : g_rand_int_range(dice, 2, 600);
    g_autofree int64_t *rows = g_new0(int64_t, count * width);
    for (size_t column = 0; column < width; column++) {
      int bits = g_rand_int_range(dice, 0, round % 4 ? 65 : 56);
      for (size_t i = 0; i < count; i++)
        rows[i * width + column] = any_value(dice, g_rand_int(dice) % 9 ? bits / 4 : bits);
    }
    for (int64_t *row = rows; round % 4 == 0 && row < rows + count * width; row += width) {
      row[ROW_END] = row[ROW_START];
      for (int segment = 0; segment < SEGMENT_COUNT; segment++) row[ROW_END] += row[segment_column(segment)];
    }
    block_pack(&scratch, layout, rows, count, bytes);
    cr_assert(block_open(&block, layout, bytes->data, bytes->len));
    cr_assert_eq(block.count, count);
    int first = g_rand_int_range(dice, 0, layout->columns);
    cr_assert_eq(block_column(&block, first)[count - 1], rows[(count - 1) * width + first]);
    g_autofree int64_t *again = g_new(int64_t, count * width);
    for (size_t i = 0; i < count; i++) block_row(&block, i, again + i * width);
    cr_assert(memcmp(again, rows, count * width * sizeof *rows) == 0, "round %d", round);
    cr_assert_not(block_open(&block, layout, bytes->data, g_rand_int_range(dice, 0, (int)bytes->len)));
  }
}

static int compare(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void assert_near(int64_t found, int64_t exact) {
  cr_assert(llabs(found - exact) <= exact / 16 + 1, "%ld is not near %ld", found, exact);
}

// The least lag that is exceeded for no more than `time`.
static int64_t exact_lag(const int64_t *delays, int count, int64_t time) {
  int64_t low = 0, high = delays[count - 1];
  while (low < high) {
    int64_t middle = (low + high) / 2, above = 0;
    for (int i = 0; i < count; i++) above += MAX(delays[i] - middle, 0);
    if (above > time)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

Test(trace_codec, percentiles_are_within_a_sixteenth) {
  g_autoptr(GRand) dice = g_rand_new_with_seed(2);
  g_autoptr(GByteArray) bytes = g_byte_array_new();
  for (int round = 0; round < 300; round++) {
    int count = g_rand_int_range(dice, 1, 2000), bits = g_rand_int_range(dice, 8, 40);
    g_autofree int64_t *values = g_new(int64_t, count);
    struct histogram written = {0}, read = {0};
    for (int i = 0; i < count; i++)
      histogram_add(&written, values[i] = llabs(any_value(dice, g_rand_int_range(dice, 1, bits))));
    histogram_pack(&written, bytes);
    cr_assert(histogram_merge(&read, bytes->data, bytes->len));
    cr_assert(memcmp(&read, &written, sizeof read) == 0);
    qsort(values, count, sizeof *values, compare);
    struct percentiles plain = histogram_percentiles(&read);
    assert_near(plain.p50, values[(count + 1) / 2 - 1]);
    assert_near(plain.p99, values[(count * 99 + 99) / 100 - 1]);
    cr_assert_eq(plain.max, values[count - 1]);
    int64_t observed = read.sum + (int64_t)((double)read.sum * g_rand_double(dice) * 2) + 1;
    struct percentiles lag = histogram_lag(&read, observed);
    assert_near(lag.p50, exact_lag(values, count, observed / 2));
    assert_near(lag.p99, exact_lag(values, count, observed / 100));
  }
}

Test(trace_codec, one_stall_counts_for_as_long_as_it_lasted) {
  struct histogram delays = {0};
  cr_assert_eq(histogram_lag(&delays, 0).p50, UNMEASURED);
  cr_assert_eq(histogram_percentiles(&delays).max, UNMEASURED);
  for (int i = 0; i < 30000; i++) histogram_add(&delays, 30 * NS_PER_US);
  histogram_add(&delays, 842 * NS_PER_MS);
  struct percentiles lag = histogram_lag(&delays, 5 * NS_PER_S);
  cr_assert(lag.p50 == 0 && lag.p99 == 792 * NS_PER_MS && lag.max == 842 * NS_PER_MS);
  cr_assert_eq(histogram_time_above(&delays, 100 * NS_PER_MS), 742 * NS_PER_MS);
}
