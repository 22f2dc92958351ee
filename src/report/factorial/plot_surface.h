/* Plots over the region of the numeric factors. */
#pragma once

#include "plot/figure.h"
#include "workflow/factorial/surface_slice.h"

typedef struct {
    SurfaceQuantity quantity;
    size_t factor_count, factors[3]; /* the axes; none for the default */
    const uint8_t *fixed;            /* a run; ANY_LEVEL where the setting is left to the plot */
} SurfaceView;

[[nodiscard]] bool draw_contours(Call *call, Figure *figure, SurfaceView view);
[[nodiscard]] bool draw_profiles(Call *call, Figure *figure, SurfaceView view);

/* The distribution of the relative prediction variance over the region. */
[[nodiscard]] bool draw_design_space_fraction(Call *call, Figure *figure);
