/* Commands that show the matrices of the orthonormal model, and the aliases. */
#include "command/common/commands.h"
#include "report/factorial/show_matrices.h"

#define EXAMPLE_PREFIX "model factorial; factors A:3 B:3; terms full; orthogonal; "

const Command show_phi_command = {
    .name = "show Phi",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "the characters at the runs",
    .details = "The runs are those of the design, or else of the data, or else the full factorial.",
    .example = EXAMPLE_PREFIX "show Phi",
    .run = show_phi_matrix,
};

const Command show_x_command = {
    .name = "show X",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "the real model matrix, in sum-to-zero coding",
    .example = EXAMPLE_PREFIX "show X",
    .run = show_model_matrix,
};

const Command show_m_command = {
    .name = "show M",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "the matrix from Fourier coefficients w to effects u",
    .example = EXAMPLE_PREFIX "show M",
    .run = show_basis_change,
};

const Command show_m_inverse_command = {
    .name = "show Minv",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "the matrix from effects u to Fourier coefficients w",
    .example = EXAMPLE_PREFIX "show Minv",
    .run = show_inverse_basis_change,
};

const Command show_h_command = {
    .name = "show H",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "the design's generator matrix and defining relation",
    .example = "model factorial; factors A:2 B:2 C:2; orthogonal; show H",
    .run = show_design_generator,
};

const Command show_s0_command = {
    .name = "show S0",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "the prior covariance of u",
    .example = EXAMPLE_PREFIX "prior sd=2; show S0",
    .run = show_prior_covariance,
};

const Command show_sn_command = {
    .name = "show SN",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "the covariance of u after the data and the design",
    .example = EXAMPLE_PREFIX "show SN",
    .run = show_posterior_covariance,
};

const Command show_w_command = {
    .name = "show w",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "the Fourier coefficients w, beside the effects u",
    .example = "model factorial; load wool transform=log; prior flat; show w",
    .run = show_fourier_coefficients,
};

static bool run_show_aliases(Call *call)
{
    return show_aliases(call, option_get_count(call, "order", 2));
}

static const Option alias_options[] = {
    {"order", VALUE_COUNT, "for a regular fraction, with interactions up to this order (2)",
     nullptr},
    {},
};

const Command show_aliases_command = {
    .name = "show aliases",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .summary = "which terms the runs confound, wholly or in part",
    .details = "Looks at the data, the runs handed out and the design together, and at two-factor "
               "interactions even if they are not in the model.",
    .example = "model factorial; load cast-fatigue; show aliases",
    .options = alias_options,
    .run = run_show_aliases,
};

const Command plot_aliases_command = {
    .name = "plot aliases",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .summary = "a map of the correlations between terms",
    .example = "model factorial; load cast-fatigue; plot aliases",
    .draw = draw_aliases,
};
