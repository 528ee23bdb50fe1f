/* Plays a network's table of instructions. No heap, and no array on the stack. */
#ifndef MIRRORRIG_MACHINE_H
#define MIRRORRIG_MACHINE_H

#include <stdint.h>

enum {
  MR_IDENTITY, MR_ADD, MR_SUB, MR_MUL, MR_DIV, MR_MIN, MR_MAX, MR_GREATER, MR_LESS, MR_WHERE,
  MR_ABS, MR_SIGN, MR_SQRT, MR_EXP, MR_LOG, MR_TANH, MR_SIGMOID, MR_PRODUCT, MR_DENSE,
  MR_LISTED = 128 /* beside one of those: each jump says where in mirrorrig_row_starts its rows are listed */
};

/* An address below this is in mirrorrig_memory, and any other in mirrorrig_constants. */
#define MIRRORRIG_CONSTANTS_AT 8192

/* An operand moves by its step from column to column, and by its jump, modulo 2^16, from row to row.
 * Results lie side by side from `out` on: one for each row and column, or for a product one a row.
 * MR_DENSE is a product of `a` with 16-bit weights: `b` says where those begin, in fours, and `b_jump`
 * is the address of what one count is worth in each row. */
typedef struct {
  uint8_t operation, rows;
  int8_t a_step, b_step;
  uint16_t columns, out, a, b, a_jump, b_jump;
} mirrorrig_instruction;

extern float mirrorrig_memory[];
extern int32_t mirrorrig_fixed_point[];
extern const float mirrorrig_constants[];
extern const uint16_t mirrorrig_row_starts[];
extern const int32_t mirrorrig_weights[]; /* two to a word */

void mirrorrig_play(const mirrorrig_instruction *first, const mirrorrig_instruction *end);

#endif
