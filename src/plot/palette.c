#include "plot/palette.h"

#include "plot/figure.h"

#include <math.h>

typedef struct {
    const char *hex;
    uint8_t xterm, on_dark, on_light;
    const char *marker, *ascii_marker;
} PaletteEntry;

static _Atomic TerminalBackground terminal_background;

static const PaletteEntry *get_palette_entry(int colour)
{
    static const PaletteEntry faint = {"#999999", 244, 236, 254, "·", "."};
    static const PaletteEntry colours[] = {
        {"#0072b2", 32, 17, 153, "●", "o"},  {"#d55e00", 166, 52, 223, "▲", "x"},
        {"#009e73", 36, 22, 158, "■", "+"},  {"#cc79a7", 169, 53, 225, "◆", "*"},
        {"#e69f00", 178, 58, 230, "▼", "v"}, {"#56b4e9", 74, 23, 195, "○", "%"},
        {"#000000", 0, 239, 251, "□", "@"},
    };
    return colour <= COLOUR_FAINT ? &faint : &colours[(size_t)colour % COUNT_OF(colours)];
}

const char *palette_get_hex(int colour)
{
    return get_palette_entry(colour)->hex;
}

TextStyle palette_get_style(int colour)
{
    return (TextStyle){.colour = get_palette_entry(colour)->xterm};
}

void palette_set_background(TerminalBackground background)
{
    terminal_background = background;
}

uint8_t palette_get_tint(int colour)
{
    const TerminalBackground background = terminal_background;
    return background == BACKGROUND_DARK    ? get_palette_entry(colour)->on_dark
           : background == BACKGROUND_LIGHT ? get_palette_entry(colour)->on_light
                                            : 0;
}

const char *palette_get_marker(int colour)
{
    return select_glyph(get_palette_entry(colour)->marker, get_palette_entry(colour)->ascii_marker);
}

const char heat_palette_definition[] =
    "defined (0 '#440154', 1 '#414487', 2 '#2a788e', 3 '#22a884', "
    "4 '#7ad151', 5 '#fde725')";

/* Maps `level` to one of `bin_count` bins. Bin 0 is only for levels up to 0.01, so that small
 * values differ from zero. */
static size_t quantize_level(double level, size_t bin_count)
{
    return (size_t)ceil(fmin(fmax(level - 0.01, 0), 1) * (double)(bin_count - 1));
}

void palette_draw_heat_cell(CanvasRegion region, int x, int y, double level, bool coloured)
{
    static const uint8_t viridis[] = {53, 54, 60, 24, 30, 36, 71, 113, 148, 220};
    static const char *const blocks[] = {"·", "░", "▒", "▓", "█"};
    static const char *const ascii_shades[] = {".", ":", "+", "%", "#"};
    const size_t bin = quantize_level(level, COUNT_OF(blocks));
    const TextStyle style = {.colour = viridis[quantize_level(level, COUNT_OF(viridis))]};
    region_draw_text(region, x, y, style,
                     select_glyph(coloured ? "█" : blocks[bin], ascii_shades[bin]));
}
