/* The colours of a flame graph. */
#include "formats/palette.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"

/* Hues are in degrees; the rest runs from 0 to 1. */
static const struct colour_family {
    double hue, hue_range, saturation, lightness, lightness_range;
} families[] = {
    [FRAME_PYTHON] = {16, 34, 0.92, 0.63, 0.11},  [FRAME_NATIVE] = {178, 30, 0.58, 0.60, 0.12},
    [FRAME_KERNEL] = {256, 20, 0.62, 0.74, 0.08}, [FRAME_GC] = {112, 0, 0.48, 0.62, 0},
    [FRAME_WAIT] = {222, 0, 0.45, 0.74, 0.08},    [FRAME_MARKER] = {348, 0, 0.85, 0.74, 0},
    [FRAME_THREAD] = {40, 0, 0.12, 0.80, 0.04},   [FRAME_PROCESS] = {40, 0, 0.10, 0.74, 0.04},
};

static uint32_t from_hsl(double hue, double saturation, double lightness)
{
    double reach = saturation * fmin(lightness, 1 - lightness);
    uint32_t colour = 0;
    for (int turn = 12; turn > 0; turn -= 4) { /* red, green, blue */
        double phase = fmod(turn + hue / 30, 12);
        double level = lightness - reach * fmax(-1, fmin(fmin(phase - 3, 9 - phase), 1));
        colour = colour << 8 | (uint32_t)lround(255 * level);
    }
    return colour;
}

static double fraction_of(const char *text, size_t length)
{
    return (double)(hash_bytes(text, length) & UINT16_MAX) / UINT16_MAX;
}

uint32_t palette_frame(enum frame_kind kind, const char *label)
{
    const struct colour_family *family = &families[kind];
    const char *file = strrchr(label, '(') ?: label + strlen(label);
    double hue = family->hue + family->hue_range * fraction_of(file, strcspn(file, ":)"));
    double lightness =
        family->lightness + family->lightness_range * fraction_of(label, file - label);
    return from_hsl(hue, family->saturation, lightness);
}

uint32_t palette_change(double change)
{
    double strength = sqrt(fmin(fabs(change), 1)); /* so that small changes still show */
    return from_hsl(change > 0 ? 4 : 214, 0.9 * fmin(1, 2 * strength), 0.87 - 0.22 * strength);
}
