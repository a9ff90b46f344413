/* Fourier encoding: a number as sines and cosines at scales that double, so that the network needs
 * no normalising of it. */
#pragma once

#include <math.h>

/* Writes sin(x / 2^k) for `scales` values of k from first on, and then the cosines. */
static inline void kith_fourier(double x, int first, int scales, float *out)
{
    for (int i = 0; i < scales; i++) {
        const double angle = ldexp(x, -(first + i));
        out[i] = (float)sin(angle);
        out[scales + i] = (float)cos(angle);
    }
}
