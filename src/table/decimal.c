#include "table/decimal.h"

#include "kernels/elements.h"

#include <string.h>

enum { DIGITS = 10, MANTISSA_BITS = 23, BIAS = 127 };

static __uint128_t power_of_five(int power)
{
    static const uint32_t small[] = {1,       5,        25,        125,       625,
                                     3125,    15625,    78125,     390625,    1953125,
                                     9765625, 48828125, 244140625, 1220703125};
    __uint128_t result = 1;
    for (; power > 13; power -= 13) result *= small[13];
    return result * small[power];
}

/* The number with the most trailing zeros between the midpoints to the float's two neighbours. It
 * stands for digits / 10^places. */
static uint64_t shortest(uint32_t bits, int *places)
{
    const int exponent = (int)(bits >> MANTISSA_BITS) - BIAS;
    const uint64_t quarters = 4 * (uint64_t)((bits & 0x7fffff) | 0x800000);
    *places = DIGITS - 1 - (exponent * 1233 >> 12); /* 1233 / 4096 is log10(2) */
    const __uint128_t fives = power_of_five(*places) << 8;
    const int shift = MANTISSA_BITS + 2 + 8 - exponent - *places;
    uint64_t low = (uint64_t)((quarters - (bits & 0x7fffff ? 2 : 1)) * fives >> shift),
             high = (uint64_t)(((quarters + 2) * fives - 1) >> shift),
             value = (uint64_t)(quarters * fives >> shift), dropped = 0;
    for (; high / 10 > low / 10; --*places) {
        dropped = value % 10;
        value /= 10, low /= 10, high /= 10;
    }
    return value + (value == low || (dropped >= 5 && value < high));
}

char *kith_put_decimal(char *out, float value)
{
    char text[2 * KITH_DECIMAL_BYTES], *const end = text + KITH_DECIMAL_BYTES, *start = end;
    int places;
    if (!(fabsf(value) >= 1e-30F && fabsf(value) < 1e9F)) return mempcpy(out, "0.0", 3);
    *out = '-';
    out += value < 0;
    uint64_t digits = shortest(kith_bits_of(fabsf(value)), &places);
    memset(text, '0', sizeof text);
    for (; digits; digits /= 10) *--start = (char)('0' + digits % 10);
    const int count = (int)(end - start), whole = count - places;
    if (whole < -5) {
        *out++ = *start++;
        if (count > 1) out = mempcpy(mempcpy(out, ".", 1), start, (size_t)count - 1);
        out = mempcpy(out, "e-", 2);
        if (1 - whole >= 10) *out++ = (char)('0' + (1 - whole) / 10);
        *out++ = (char)('0' + (1 - whole) % 10);
        return out;
    }
    if (whole > 0) out = mempcpy(out, start, (size_t)whole);
    if (whole <= 0) *out++ = '0';
    *out++ = '.';
    return mempcpy(out, start + whole, places > 0 ? (size_t)places : 1);
}

char *kith_put_whole(char *out, int64_t number)
{
    char digits[KITH_DECIMAL_BYTES], *first = digits + sizeof digits;
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    return mempcpy(out, first, (size_t)(digits + sizeof digits - first));
}
