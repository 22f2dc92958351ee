/* The workbench's text styles. Each is legible on light and dark backgrounds, and none conveys
 * information by itself. */
#pragma once

#include "plot/canvas.h"

#define THEME_PLAIN ((TextStyle){})
#define THEME_BOLD ((TextStyle){.bold = true})
#define THEME_DIM ((TextStyle){.colour = 244})
#define THEME_REVERSE ((TextStyle){.reverse = true})
#define THEME_PRIMARY ((TextStyle){.colour = 32})
#define THEME_SECONDARY ((TextStyle){.colour = 166})
#define THEME_HINT ((TextStyle){.colour = 30})
#define THEME_ERROR ((TextStyle){.colour = 166, .bold = true})
#define THEME_PROMPT ((TextStyle){.colour = 32, .bold = true})

static inline int count_columns(const char *text)
{
    return (int)text_get_width(text);
}
