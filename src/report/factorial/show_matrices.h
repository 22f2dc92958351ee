/* Reports on the matrices of the orthonormal model, and on the correlations between terms. */
#pragma once

#include "context/call.h"
#include "plot/figure.h"

[[nodiscard]] bool show_phi_matrix(Call *call);
[[nodiscard]] bool show_model_matrix(Call *call);
[[nodiscard]] bool show_basis_change(Call *call);
[[nodiscard]] bool show_inverse_basis_change(Call *call);
[[nodiscard]] bool show_design_generator(Call *call);
[[nodiscard]] bool show_prior_covariance(Call *call);
[[nodiscard]] bool show_posterior_covariance(Call *call);
[[nodiscard]] bool show_fourier_coefficients(Call *call);

/* For a regular fraction, lists the aliases with interactions of up to `order` factors. */
[[nodiscard]] bool show_aliases(Call *call, size_t order);
[[nodiscard]] bool draw_aliases(Call *call, Figure *figure);
