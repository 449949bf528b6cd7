// The pointwise functions for each compute type. Whoever includes this defines FUNCTION.

#define real_t float
#define REAL(name) name##_f32
#define LITERAL(x) x##F
#include "ops/families/pointwise/float_math.tn"

#define real_t double
#define REAL(name) name##_f64
#define LITERAL(x) x
#include "ops/families/pointwise/float_math.tn"

#define real_t float
#define REAL(name) name##_f32
#define LITERAL(x) x##F
#include "ops/families/pointwise/more_math.tn"

#define real_t double
#define REAL(name) name##_f64
#define LITERAL(x) x
#include "ops/families/pointwise/more_math.tn"

#define integer_t int32_t
#define unsigned_t uint32_t
#define INTEGER(name) name##_i32
#include "ops/families/pointwise/integer_math.tn"

#define integer_t int64_t
#define unsigned_t uint64_t
#define INTEGER(name) name##_i64
#include "ops/families/pointwise/integer_math.tn"

#undef FUNCTION
