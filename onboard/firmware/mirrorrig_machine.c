#include "mirrorrig_machine.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The firmware is built for size, and these loops are nearly all of a tick. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("O2")
/* Reordered, the loads of a product would need more registers than there are. */
#define IN_WRITTEN_ORDER __attribute__((optimize("O2", "no-schedule-insns")))
#else
#define IN_WRITTEN_ORDER
#endif

/* Inlined, a loop would no longer keep its numbers in registers. */
#ifdef __GNUC__
#define NOT_INLINED __attribute__((noinline))
#else
#define NOT_INLINED
#endif

#define TWO_TO_THE_32 4294967296.0f
#define FIXED_POINT_RANGE 1073741824.0f
#define FAINTEST_INPUT 1e-20f

static uint64_t sums[4], offset_sum; /* of four rows; and of the inputs, times 2^15 */

static const float *at(uint16_t address)
{
  return address < MIRRORRIG_CONSTANTS_AT ? mirrorrig_memory + address
                                          : mirrorrig_constants + (address - MIRRORRIG_CONSTANTS_AT);
}

/* Scales a layer's inputs to 31 bits, and returns what one count is worth: NaN if any is not finite. */
static float to_fixed_point(const float *inputs, int count)
{
  float largest = FAINTEST_INPUT, gain;
  int64_t total = 0;
  int k;
  for (k = 0; k < count; k++) {
    const float size = fabsf(inputs[k]);
    if (!(size <= largest)) {
      if (!(size <= FLT_MAX)) return NAN;
      largest = size;
    }
  }
  gain = FIXED_POINT_RANGE / largest;
  for (k = 0; k < count; k++) total += mirrorrig_fixed_point[k] = (int32_t)(gain * inputs[k]);
  offset_sum = (uint64_t)total << 15;
  return largest / FIXED_POINT_RANGE;
}

/* A Cortex-M4 multiplies integers and adds them to 64 bits in one cycle, and nothing is rounded. Loads cost
 * more, so a word holds two rows' weights, as 2^16 upper + lower + 2^15, and is multiplied whole. Modulo 2^64,
 * taking out the upper row's sum and the offset then leaves the lower row's exactly. */
NOT_INLINED IN_WRITTEN_ORDER static void sum_four_rows(const int32_t *pairs, const int32_t *end)
{
  const int32_t *input = mirrorrig_fixed_point;
  uint64_t first = 0, second = 0, third = 0, fourth = 0;
#if defined(__GNUC__) && __GNUC__ >= 8
#pragma GCC unroll 8
#endif
  do {
    const int64_t value = *input++;
    int32_t pair = *pairs++;
    first += (uint64_t)(value * pair);
    second += (uint64_t)(value * (pair >> 16));
    pair = *pairs++;
    third += (uint64_t)(value * pair);
    fourth += (uint64_t)(value * (pair >> 16));
  } while (input != end);
  sums[0] = first - (second << 16) - offset_sum;
  sums[1] = second;
  sums[2] = third - (fourth << 16) - offset_sum;
  sums[3] = fourth;
}

static void dense(const mirrorrig_instruction *order)
{
  const float unit = to_fixed_point(at(order->a), order->columns);
  const float *row_units = at(order->b_jump);
  const int32_t *pairs = mirrorrig_weights + 2 * (int32_t)order->b;
  const int rows = order->rows, columns = order->columns;
  float *out = mirrorrig_memory + order->out;
  int row;
  for (row = 0; row < rows; row++) {
    const int lane = row & 3;
    uint32_t low;
    int32_t high;
    if (lane == 0) sum_four_rows(pairs + (row >> 1) * columns, mirrorrig_fixed_point + columns);
    /* By halves, since the processor cannot convert 64 bits. */
    low = (uint32_t)sums[lane];
    high = (int32_t)(uint32_t)(sums[lane] >> 32);
    out[row] = ((float)high * TWO_TO_THE_32 + (float)low) * unit * row_units[row];
  }
}

/* e^x = 2^n e^r, with |r| <= ln(2) / 2 and Taylor's series: good to 3e-7. The C library's expf takes twice as
 * long, which alone would put the policy over its tick. Below e^-87 it is 0, and above e^88 infinite. */
static float exponential(float x)
{
  int32_t biased, bits;
  float n, r, power, series;
  if (!(fabsf(x - 0.5f) <= 87.5f)) return x < 0.0f ? 0.0f : x * INFINITY;
  biased = (int32_t)(1.44269504f * x + 127.5f);
  n = (float)(biased - 127);
  r = (x - n * 0.693359375f) + n * 2.12194440e-4f; /* ln(2) in two parts, of which the first is exact */
  bits = biased << 23;
  memcpy(&power, &bits, sizeof power);
  series = 1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720)));
  return power * (1.0f + r * (1.0f + r * (0.5f + r * series)));
}

/* The sigmoid and tanh are both offset + gain / (1 + e^(pace x)). */
NOT_INLINED static void exponentials(int operation, float *out, const float *end, const float *a, int a_step)
{
  const float pace = operation == MR_TANH ? 2.0f : operation == MR_SIGMOID ? -1.0f : 1.0f;
  const float offset = operation == MR_TANH ? 1.0f : 0.0f, gain = -pace;
  int i = 0;
  do {
    const float e = exponential(pace * a[i]);
    *out++ = operation == MR_EXP ? e : offset + gain / (1.0f + e);
    i += a_step;
  } while (out != end);
}

/* ln(2^n m) = n ln(2) + 2 artanh((m - 1) / (m + 1)), with m near 1, in a quarter of the C library's flash. */
static float logarithm(float x)
{
  const int32_t root_half = 0x3F3504F3;
  int32_t bits, n;
  float m, s, q;
  if (!(x >= FLT_MIN)) return x >= 0.0f ? -INFINITY : NAN;
  if (x > FLT_MAX) return x;
  memcpy(&bits, &x, sizeof bits);
  n = ((bits + (0x3F800000 - root_half)) >> 23) - 127;
  bits -= n * 0x800000;
  memcpy(&m, &bits, sizeof m);
  s = (m - 1.0f) / (m + 1.0f);
  q = s * s;
  return 0.693147181f * (float)n + s * (2.0f + q * (2.0f / 3 + q * (2.0f / 5 + q * (2.0f / 7))));
}

#define EACH(result)                                  \
  do {                                                \
    const float x = a[i], y = b[j];                   \
    (void)y;                                          \
    *out++ = (result);                                \
    i += a_step;                                      \
    j += b_step;                                      \
  } while (out != end);                               \
  break

static void map(const mirrorrig_instruction *order, float *out, const float *a, const float *b)
{
  const int a_step = order->a_step, b_step = order->b_step;
  const float *const end = out + order->columns;
  int i = 0, j = 0;
  /* A NaN passes through the least and the greatest, so that the controller sees it. */
  switch (order->operation & ~MR_LISTED) {
    case MR_IDENTITY: EACH(x);
    case MR_ADD: EACH(x + y);
    case MR_SUB: EACH(x - y);
    case MR_MUL: EACH(x * y);
    case MR_DIV: EACH(x / y);
    case MR_MIN: EACH(x < y || x != x ? x : y);
    case MR_MAX: EACH(x > y || x != x ? x : y);
    case MR_GREATER: EACH(x > y ? 1.0f : 0.0f);
    case MR_LESS: EACH(x < y ? 1.0f : 0.0f);
    case MR_WHERE: /* the other choice is already there */
      for (; out != end; out++, i += a_step, j += b_step) {
        if (a[i] != 0.0f) *out = b[j];
      }
      break;
    case MR_ABS: EACH(fabsf(x));
    case MR_SIGN: EACH(x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x);
    case MR_SQRT: EACH(sqrtf(x));
    case MR_LOG: EACH(logarithm(x));
    default: exponentials(order->operation & ~MR_LISTED, out, end, a, a_step);
  }
}

static float dot(const float *a, int a_step, const float *b, int count)
{
  const float *const end = b + count;
  float sum = 0.0f;
  int i = 0;
  do {
    sum += a[i] * *b++;
    i += a_step;
  } while (b != end);
  return sum;
}

void mirrorrig_play(const mirrorrig_instruction *first, const mirrorrig_instruction *end)
{
  const mirrorrig_instruction *order;
  for (order = first; order != end; order++) {
    float *out = mirrorrig_memory + order->out;
    int row;
    if (order->operation == MR_DENSE) {
      dense(order);
      continue;
    }
    for (row = 0; row < order->rows; row++) {
      const int is_listed = order->operation & MR_LISTED;
      const int a_row = is_listed ? mirrorrig_row_starts[order->a_jump + row] : row * order->a_jump;
      const int b_row = is_listed ? mirrorrig_row_starts[order->b_jump + row] : row * order->b_jump;
      const float *a = at((uint16_t)(order->a + a_row)), *b = at((uint16_t)(order->b + b_row));
      if (order->operation == MR_PRODUCT) {
        out[row] = dot(a, order->a_step, b, order->columns);
      } else {
        map(order, out + row * order->columns, a, b);
      }
    }
  }
}
