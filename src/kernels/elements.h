/* Arithmetic on single elements, for every back end. It is free of branches and library calls, so
 * that loops over it vectorise. */
#pragma once

#include <math.h>
#include <stdint.h>

#define KITH_INLINE static inline __attribute__((always_inline))

#define KITH_NORM_EPSILON 1e-5F
#define KITH_COSINE_EPSILON 1e-6F

typedef union {
    float value;
    uint32_t bits;
} kith_float_bits;

KITH_INLINE uint32_t kith_bits_of(float value)
{
    return (kith_float_bits){.value = value}.bits;
}

KITH_INLINE float kith_float_of(uint32_t bits)
{
    return (kith_float_bits){.bits = bits}.value;
}

KITH_INLINE float kith_from_bf16(uint16_t half)
{
    return kith_float_of((uint32_t)half << 16);
}

/* To nearest, ties to even. */
KITH_INLINE uint16_t kith_to_bf16(float value)
{
    const uint32_t bits = kith_bits_of(value);
    return (uint16_t)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

/* For finite values. Multiplying moves the exponent's bias, and handles subnormals too. */
KITH_INLINE float kith_from_f16(uint16_t half)
{
    const uint32_t wide = half;
    return kith_float_of((wide & 0x8000) << 16 | (wide & 0x7fff) << 13) * 0x1p112F;
}

/* e^x for x <= 80, to about 1e-6: a power of two times a Taylor polynomial of the remainder. */
KITH_INLINE float kith_exp(float x)
{
    x = x < -80 ? -80 : x;
    const float shifted = x * (float)M_LOG2E + 0x1.8p23F; /* the low bits now hold an integer */
    const float n = (float)(int32_t)(kith_bits_of(shifted) - kith_bits_of(0x1.8p23F));
    const float r = x - n * 0.693359375F + n * 2.12194440e-4F;
    const float tail = 1 / 6.F + r * (1 / 24.F + r * (1 / 120.F + r * (1 / 720.F)));
    return (1 + r * (1 + r * (0.5F + r * tail))) *
           kith_float_of((kith_bits_of(shifted) + 127) << 23);
}

KITH_INLINE float kith_sigmoid(float x)
{
    const float small = kith_exp(-fabsf(x));
    return (x < 0 ? small : 1) / (1 + small);
}

/* Those up to the leaky ReLU are two straight lines. */
typedef enum {
    KITH_IDENTITY,
    KITH_RELU,
    KITH_LEAKY_RELU,
    KITH_ELU,
    KITH_RELU6,
    KITH_SIGMOID,
    KITH_TANH,
    KITH_SOFTPLUS,
    KITH_ACTIVATIONS
} kith_activation;

KITH_INLINE float kith_slope_below_zero(kith_activation activation)
{
    if (activation == KITH_IDENTITY) return 1;
    return activation == KITH_LEAKY_RELU ? 0.01F : 0;
}

/* log(1 + x) for x from 0 to 1, by the series of atanh. */
KITH_INLINE float kith_log1p(float x)
{
    const float s = x / (2 + x), q = s * s;
    return 2 * s * (1 + q * (1 / 3.F + q * (1 / 5.F + q * (1 / 7.F + q * (1 / 9.F + q / 11)))));
}

/* `below` is kith_slope_below_zero's, so that one loop serves all the straight activations. */
KITH_INLINE float kith_activate(kith_activation activation, float below, float x)
{
    switch (activation) {
    case KITH_ELU: below = kith_exp(-fabsf(x)) - 1; return x > 0 ? x : below;
    case KITH_RELU6: x = x > 6 ? 6 : x; return x > 0 ? x : 0;
    case KITH_SIGMOID: return kith_sigmoid(x);
    case KITH_TANH: return 2 * kith_sigmoid(2 * x) - 1;
    case KITH_SOFTPLUS: return (x > 0 ? x : 0) + kith_log1p(kith_exp(-fabsf(x)));
    default: return x > 0 ? x : below * x;
    }
}

KITH_INLINE float kith_activation_slope(kith_activation activation, float below, float x)
{
    const float y = kith_activate(activation, below, x);
    switch (activation) {
    case KITH_ELU: return x > 0 ? 1 : y + 1;
    case KITH_RELU6: return fabsf(x - 3) < 3 ? 1 : 0;
    case KITH_SIGMOID: return y * (1 - y);
    case KITH_TANH: return 1 - y * y;
    case KITH_SOFTPLUS: return kith_sigmoid(x);
    default: return x > 0 ? 1 : below;
    }
}

/* The slope of the leaky ReLU in graph attention, at x. */
KITH_INLINE float kith_attention_slope(float x)
{
    return x > 0 ? 1 : 0.2F;
}

/* Draw i of the stream with this key, in 32-bit arithmetic, which vector units have. */
KITH_INLINE uint32_t kith_draw(uint64_t key, uint32_t i)
{
    uint32_t x = ((uint32_t)key + i) * 0x9e3779b1U;
    x = (x ^ (x >> 15) ^ (uint32_t)(key >> 32)) * 0x85ebca6bU;
    return (x ^ (x >> 13)) * 0xc2b2ae35U;
}

/* In [0, 1). */
KITH_INLINE float kith_draw_uniform(uint64_t key, uint32_t i)
{
    return (float)(int32_t)(kith_draw(key, i) >> 8) * 0x1p-24F;
}

/* Row r draws from the stream kith_random(key, r), so a mask is made again instead of stored. */
typedef struct {
    float rate;
    uint64_t key;
} kith_dropout;

/* Each column has half of a draw. A draw of zero drops at any rate but zero. */
KITH_INLINE uint16_t kith_least_kept_draw(float rate)
{
    return (uint16_t)(rate * 0xffff + 1);
}

/* What dropout multiplies an element by. */
KITH_INLINE float kith_dropout_factor(float rate, uint64_t row_key, uint32_t column)
{
    const uint32_t draw = kith_draw(row_key, column / 2) >> column % 2 * 16 & 0xffff;
    const uint32_t least = rate > 0 ? kith_least_kept_draw(rate) : 0;
    return draw < least ? 0 : 1 / (1 - rate);
}

/* One step's coefficients, with the bias corrections folded in. */
typedef struct {
    float beta1, beta2;
    float rate;    /* learning rate × sqrt(1 - beta2^t) / (1 - beta1^t) */
    float epsilon; /* epsilon × sqrt(1 - beta2^t) */
    float shrink;  /* 1 - learning rate × weight decay */
    float l2;      /* this much of each weight joins its gradient, as in plain Adam */
    /* Below 2^16, and different each step. bf16 moments add it before they are cut short: rounding
     * to nearest would swallow the 0.1% by which the second moment moves. */
    uint32_t dither;
} kith_adamw_step;

KITH_INLINE float kith_adamw_element(const kith_adamw_step *step, float weight, float gradient,
                                     float *mean, float *square)
{
    gradient += step->l2 * weight;
    *mean = step->beta1 * *mean + (1 - step->beta1) * gradient;
    *square = step->beta2 * *square + (1 - step->beta2) * gradient * gradient;
    return step->shrink * weight - step->rate * *mean / (sqrtf(*square) + step->epsilon);
}

KITH_INLINE uint16_t kith_to_bf16_dithered(float value, uint32_t dither)
{
    return (uint16_t)((kith_bits_of(value) + dither) >> 16);
}
