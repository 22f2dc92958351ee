/* Reports on an orthogonal design and its generator matrix. */
#pragma once

#include "context/call.h"
#include "factorial/design/orthogonal.h"

/* Formats the resolution `number` as a Roman numeral, or in digits above 8. */
const char *format_roman(Pool *pool, size_t number);

void report_generator(Call *call, const Generator *generator);

/* Reports the resolution, word lengths and defining relation. `runs` determine the signs of
 * two-level words. */
void report_defining_relation(Call *call, const Generator *generator, Runs runs, bool brief);

/* Reports the generator matrix, defining relation, block words and alias sets, if any. */
void report_fraction_structure(Call *call, const OrthogonalDesign *design);

/* Reports the confounded term pairs. Returns true if there are none. */
bool report_confounded(Call *call, const Generator *generator);

void report_optimality(Call *call, const OrthogonalDesign *design, bool is_fixed_size);

/* Reports S_N = (N (M^-1)* M^-1 / s + S_0^-1)^-1, which depends on the runs only through N. */
void report_closed_form(Call *call, const FactorialProblem *problem, size_t run_count);

/* Suggests a smaller Hadamard design, in which two-level main effects are orthogonal in a multiple
 * of four runs. */
void suggest_hadamard_design(Call *call, size_t run_count);

/* Reports the model's effects that are aliased with each other or with terms of up to `order`
 * factors. */
void report_alias_sets(Call *call, const Generator *generator, Runs runs, size_t order,
                       size_t max_rows);
