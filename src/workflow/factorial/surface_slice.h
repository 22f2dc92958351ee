/* A quantity to plot over the region, and the point through which a plot slices it. */
#pragma once

#include "workflow/factorial/optimisation.h"

typedef enum {
    QUANTITY_MEAN,
    QUANTITY_VARIANCE, /* of the predicted mean over the noise, after the planned runs */
    QUANTITY_DESIRABILITY,
} SurfaceQuantity;

#define SURFACE_QUANTITIES "mean|variance|desirability"

typedef struct {
    SurfaceQuantity quantity;
    const SurfaceSet *set;
    const double *optimum;     /* nullptr for the variance */
    double point[MAX_FACTORS]; /* the optimum or else the centroid, with the fixed settings */
} SurfaceSlice;

/* `fixed` is a run with ANY_LEVEL for each factor that is not fixed, or nullptr. */
[[nodiscard]] bool prepare_slice(Call *call, SurfaceQuantity quantity, const uint8_t *fixed,
                                 SurfaceSlice *slice);

double slice_evaluate(const SurfaceSlice *slice, const double *point);

/* Writes the change in the point per unit of `factor`. The other components keep the ratios of
 * their excesses over their lower bounds, as in Piepel's (1982) direction. */
void compute_factor_direction(const LinearModel *model, const double *point, size_t factor,
                              double *direction);
