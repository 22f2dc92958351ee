#include "report/factorial/show_matrices.h"

#include "factorial/analysis/characters.h"
#include "factorial/model/field.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/generator_report.h"
#include "report/factorial/runs.h"
#include "workflow/factorial/design_context.h"

#include <math.h>

constexpr int MAX_CELLS = 1 << 20;
constexpr size_t MAX_SHOWN_COLUMNS = 40;

/* The order of the root of unity whose powers generate all character values. */
static unsigned get_root_order(const LinearModel *model)
{
    unsigned order = 1;
    for (size_t f = 0; f < model->factor_count; f++) {
        const FiniteField *field = field_get(model->levels[f]);
        const unsigned period = field->prime ? field->prime : field->size, step = order;
        while (order % period)
            order += step;
    }
    return order;
}

/* Omits a real or imaginary part that is negligible relative to `scale`. */
static const char *format_complex(Pool *pool, double complex value, double scale)
{
    const double real = fabs(creal(value)) < 1e-11 * scale ? 0 : creal(value);
    const double imaginary = fabs(cimag(value)) < 1e-11 * scale ? 0 : cimag(value);
    if (imaginary == 0)
        return pool_copy_string(pool, format_number_brief(real).text);
    return pool_format(pool, "%s%s%si", real == 0 ? "" : format_number_brief(real).text,
                       imaginary < 0 || real == 0 ? "" : "+", format_number_brief(imaginary).text);
}

/* Formats a non-real root of unity as a power of z and sets *uses_root; other values as complex
 * numbers. */
static const char *format_entry(Pool *pool, double complex value, unsigned order, bool *uses_root)
{
    if (fabs(cabs(value) - 1) > 1e-9 || fabs(cimag(value)) < 1e-9)
        return format_complex(pool, value, 1);
    const long power = (lround(carg(value) / (2 * M_PI) * order) + order) % order;
    *uses_root = true;
    return power == 1 ? "z" : pool_format(pool, "z^%ld", power);
}

static void report_complex_parts(Call *call, const char *real_key, const char *imaginary_key,
                                 ComplexMatrix matrix)
{
    Matrix *real = matrix_new(call->scratch, matrix.rows, matrix.columns);
    Matrix *imaginary = matrix_new(call->scratch, matrix.rows, matrix.columns);
    for (size_t i = 0; i < matrix.rows * matrix.columns; i++) {
        real->data[i] = creal(matrix.cells[i]);
        imaginary->data[i] = cimag(matrix.cells[i]);
    }
    result_add_matrix(call->result, real_key, nullptr, real, nullptr, nullptr);
    result_add_matrix(call->result, imaginary_key, nullptr, imaginary, nullptr, nullptr);
}

static void report_complex_matrix(Call *call, ComplexMatrix matrix, const char *const *row_names,
                                  const char *const *column_names)
{
    const size_t shown = MIN(matrix.columns, MAX_SHOWN_COLUMNS);
    const char *columns[MAX_SHOWN_COLUMNS + 1] = {""};
    for (size_t j = 0; j < shown; j++)
        columns[j + 1] = column_names[j];
    const unsigned order = get_root_order(call->study->factorial.layout);
    ResultTable *table = result_add_table(call->result, nullptr, columns, shown + 1, 64);
    bool uses_root = false;
    for (size_t i = 0; i < matrix.rows; i++) {
        cell_add_string(table, row_names[i]);
        for (size_t j = 0; j < shown; j++) {
            const double complex value = matrix.cells[i * matrix.columns + j];
            if (order == 2)
                cell_add_number(table, creal(value));
            else
                cell_add_string(table, format_entry(call->scratch, value, order, &uses_root));
        }
    }
    if (shown < matrix.columns)
        result_add_note(call->result, "And %zu more columns.", matrix.columns - shown);
    if (uses_root)
        result_add_note(call->result, "z = exp(2 pi i / %u).", order);
    report_complex_parts(call, "real", "imaginary", matrix);
}

/* Names each frequency by `letter` and its digits, as in f120; above 12 factors, by its nonzero
 * entries. */
static const char **get_frequency_names(Call *call, const char *letter)
{
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *model = study->layout;
    const char **names = NEW(call->scratch, const char *, model->parameter_count);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            uint8_t a[MAX_FACTORS];
            get_parameter_frequency(model, t, j, a);
            StringBuffer name = {.pool = call->scratch};
            buffer_append_format(&name, "%s", letter);
            if (model->factor_count <= 12)
                buffer_append_format(
                    &name, "%s", runs_encode_hex(call->scratch, (Runs){1, a}, model->factor_count));
            for (size_t f = 0; model->factor_count > 12 && f < model->factor_count; f++)
                if (a[f])
                    buffer_append_format(&name, "(%s %d)", study->factors.items[f].name, a[f]);
            names[j] = name.bytes;
        }
    return names;
}

static const char **get_run_names(Call *call, Runs runs)
{
    const size_t factor_count = call->study->factorial.factors.count;
    const char **names = NEW(call->scratch, const char *, runs.count);
    for (size_t r = 0; r < runs.count; r++)
        names[r] = call->study->factorial.layout->region
                       ? pool_format(call->scratch, "%zu", r + 1)
                       : runs_encode_hex(call->scratch, (Runs){1, runs.levels + r * factor_count},
                                         factor_count);
    return names;
}

/* Selects the runs of the design, else of the data, else the full factorial. */
static bool select_matrix_runs(Call *call, Runs *runs, const char **source_name)
{
    const FactorialStudy *study = &call->study->factorial;
    if (!require_factors(study, call->error))
        return false;
    *runs = study->design ? study->design->runs : study->data.runs;
    if (!runs->count && study->layout->region)
        return FAIL(call->error, "there are no runs yet; make a design, or load data");
    *source_name = study->design ? "the design" : runs->count ? "the data" : "the full factorial";
    const size_t count = runs->count ? runs->count : model_count_cells(study->layout);
    if (count > MAX_CELLS / study->layout->parameter_count)
        return FAIL(call->error, "for %s, the matrix has more than %d entries", *source_name,
                    MAX_CELLS);
    if (!runs->count)
        *runs = build_full_factorial(call->scratch, study->layout);
    return true;
}

bool show_phi_matrix(Call *call)
{
    if (!require_categorical(&call->study->factorial, "show Phi", call->error))
        return false;
    Runs runs;
    const char *source_name;
    if (!select_matrix_runs(call, &runs, &source_name))
        return false;
    result_add_heading(call->result,
                       "Phi of %s: a row for each run x, a column for each frequency a",
                       source_name);
    report_complex_matrix(
        call, characters_compute_phi(call->scratch, call->study->factorial.layout, runs),
        get_run_names(call, runs), get_frequency_names(call, ""));
    result_explain(call->result, "Phi[x, a] = chi_a(x) = exp(2 pi i a.x / q); for q = 4, 8, 9 and "
                                 "16, a.x is the trace in GF(q).");
    result_explain(call->result, "The runs are orthogonal just when Phi* Phi = N I.");
    return true;
}

static const char **get_u_names(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    return get_parameter_names(call->scratch, study->factors, study->layout);
}

bool show_model_matrix(Call *call)
{
    Runs runs;
    const char *source_name;
    if (!select_matrix_runs(call, &runs, &source_name))
        return false;
    result_add_matrix(call->result, "matrix",
                      pool_format(call->scratch, "X = Phi M^-1 of %s", source_name),
                      model_compute_matrix(call->scratch, call->study->factorial.layout, runs),
                      get_run_names(call, runs), get_u_names(call));
    return true;
}

static bool show_m_matrix(Call *call, bool inverse)
{
    if (!require_categorical(&call->study->factorial, inverse ? "show Minv" : "show M",
                             call->error))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    if (!require_factors(study, call->error))
        return false;
    const char **u = get_u_names(call), **w = get_frequency_names(call, "f");
    result_add_heading(call->result, inverse ? "M^-1, with w = M^-1 u" : "M, with u = Mw");
    report_complex_matrix(call,
                          characters_compute_basis_change(call->scratch, study->layout, inverse),
                          inverse ? w : u, inverse ? u : w);
    result_explain(call->result, "A level's effect is the sum of f_a chi_a over its term's "
                                 "frequencies, so M has a block for each term.");
    return true;
}

bool show_basis_change(Call *call)
{
    return show_m_matrix(call, false);
}

bool show_inverse_basis_change(Call *call)
{
    return show_m_matrix(call, true);
}

bool show_design_generator(Call *call)
{
    const FactorialDesign *design = call->study->factorial.design;
    if (!design || !design->generator)
        return FAIL(call->error, "the design has no generator matrix; `orthogonal` finds one");
    report_generator(call, design->generator);
    report_defining_relation(call, design->generator, design->runs, false);
    return true;
}

bool show_prior_covariance(Call *call)
{
    const EffectPosterior *posterior = call_get_posterior(call);
    if (!posterior)
        return false;
    const char **names = get_u_names(call);
    result_add_matrix(call->result, "matrix", "S_0, the prior covariance of u; inf is flat",
                      prior_compute_covariance(call->scratch, posterior->prior), names, names);
    return true;
}

bool show_posterior_covariance(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const EffectPosterior *posterior = call_get_posterior(call);
    if (!posterior)
        return false;
    const EffectPosterior *preposterior = compute_preposterior(call->scratch, study, posterior);
    const char **names = get_u_names(call);
    result_add_matrix(
        call->result, "matrix",
        preposterior ? "S_N, the covariance of u once the design is observed"
                     : "S_N, the posterior covariance of u",
        posterior_get_estimable_covariance(call->scratch, preposterior ? preposterior : posterior),
        names, names);
    report_noise_conflict(call, posterior);
    result_explain(call->result, "S_N = (X'X / s + S_0^-1)^-1, with s = %s.",
                   format_number_brief(posterior->noise.variance).text);
    return true;
}

bool show_fourier_coefficients(Call *call)
{
    if (!require_categorical(&call->study->factorial, "show w", call->error))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    const EffectPosterior *posterior = call_get_data_posterior(call);
    Observations sample;
    if (!posterior || !get_transformed_data(call->scratch, study, &sample, call->error))
        return false;
    Pool *pool = call->scratch;
    const size_t p = study->layout->parameter_count;
    const double *u = posterior_get_estimable_mean(pool, posterior);
    double complex *w = characters_convert_effects(pool, study->layout, u);
    double complex *direct = characters_transform_responses(pool, study->layout, sample);
    const char **frequencies = get_frequency_names(call, "f"), **names = get_u_names(call);
    static const char *const columns[] = {"u", "mean", "w", "M^-1 u", "by fast transform"};
    ResultTable *table =
        result_add_table(call->result, nullptr, columns, COUNT_OF(columns) - !direct, 64);
    const double scale = sqrt(posterior->fit->total.sum / (double)sample.runs.count);
    for (size_t j = 0; j < p; j++) {
        cell_add_string(table, names[j]);
        cell_add_number(table, fabs(u[j]) < 1e-11 * scale ? 0 : u[j]);
        cell_add_string(table, frequencies[j]);
        cell_add_string(table, isnan(creal(w[j])) ? nullptr : format_complex(pool, w[j], scale));
        if (direct)
            cell_add_string(table, format_complex(pool, direct[j], scale));
    }
    result_add_numbers(call->result, "u", u, p);
    report_complex_parts(call, "real", "imaginary", (ComplexMatrix){1, p, w});
    if (direct)
        report_complex_parts(call, "transform_real", "transform_imaginary",
                             (ComplexMatrix){1, p, direct});
    result_add_note(call->result,
                    direct
                        ? "The runs are a full factorial or a regular fraction, so one fast "
                          "transform gives the coefficients. It knows no prior and no blocks, and "
                          "gives aliased coefficients their sum."
                        : "The runs are not a full factorial or a regular fraction, equally "
                          "replicated, so no fast transform gives the coefficients.");
    result_explain(call->result, "f_a = the mean of t(x) conj(chi_a(x)) over the %zu runs.",
                   sample.runs.count);
    return true;
}
