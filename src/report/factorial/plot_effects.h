/* The plots of the factorial model. */
#pragma once

#include "context/call.h"
#include "plot/figure.h"
#include "workflow/factorial/reported_effects.h"

typedef enum {
    RESIDUALS_BY_FITTED,
    RESIDUALS_BY_ORDER,
    RESIDUALS_BY_NORMAL_SCORE,
} ResidualAxis;

[[nodiscard]] bool draw_effects(Call *call, Figure *figure);

/* In a mixed model, draws only `stratum` unless that is STRATUM_COUNT. */
[[nodiscard]] bool draw_half_normal(Call *call, Figure *figure, Stratum stratum);
[[nodiscard]] bool draw_factorial_residuals(Call *call, Figure *figure, ResidualAxis axis);
[[nodiscard]] bool draw_term_sds(Call *call, Figure *figure);
[[nodiscard]] bool draw_run_levels(Call *call, Figure *figure);

/* `names` holds two factors, one term, or nothing for the term with the largest mean square. */
[[nodiscard]] bool draw_interactions(Call *call, Figure *figure, const char *const *names,
                                     size_t name_count);

/* Draws one row per effect, with its 95% interval. */
void draw_effect_rows(Call *call, Figure *figure, const EffectPosterior *posterior,
                      ReportedEffects effects, bool mark_significant);

/* Returns the effects except the general mean, in order; if there are too many, those with the
 * largest |mean| / SD. */
ReportedEffects select_effects_to_draw(Pool *pool, ReportedEffects all);

/* Returns the `count` values i + shift. */
double *make_positions(Pool *pool, size_t count, double shift);

/* Adds a faint line from (x0, y0) to (x1, y1). */
void add_reference_line(Figure *figure, const char *label, double x0, double y0, double x1,
                        double y1);
