#include "factorial/continuous/form_maximum.h"

#include "factorial/model/columns.h"
#include "factorial/model/polytope.h"

#include <math.h>

constexpr size_t MAX_DIMENSION = 5;
constexpr size_t MAX_WIDTH = 10; /* factors */
constexpr size_t MAX_INITIAL_SIMPLICES = 800;
constexpr size_t MAX_CONTROL_POINTS = 56; /* of a cubic in MAX_DIMENSION variables */
constexpr double RELATIVE_TOLERANCE = 1e-4;

typedef struct {
    double vertices[MAX_DIMENSION + 1][MAX_WIDTH];
} Simplex;

struct Triangulation {
    const ModelColumns *columns;
    size_t dimension, degree, count;
    Simplex *simplices;
};

static bool triangulate_face(Triangulation *triangulation, const Polytope *polytope, FaceMask face,
                             size_t dimension, Simplex *simplex)
{
    const size_t n = polytope->factor_count, apex = polytope_find_apex(polytope, face);
    memcpy(simplex->vertices[dimension], polytope->vertices + apex * n, n * sizeof(double));
    if (!dimension) {
        if (triangulation->count == MAX_INITIAL_SIMPLICES)
            return false;
        triangulation->simplices[triangulation->count++] = *simplex;
        return true;
    }
    FaceMask facets[MAX_HALF_SPACES];
    const size_t count = polytope_list_opposite_facets(polytope, face, apex, facets);
    for (size_t i = 0; i < count; i++)
        if (!triangulate_face(triangulation, polytope, facets[i], dimension - 1, simplex))
            return false;
    return true;
}

/* Copies the simplices for each further level of the categorical `factor`. */
static bool replicate_for_levels(Triangulation *triangulation, size_t factor, size_t level_count)
{
    const size_t count = triangulation->count;
    if (count * level_count > MAX_INITIAL_SIMPLICES)
        return false;
    for (size_t level = 1; level < level_count; level++)
        for (size_t i = 0; i < count; i++) {
            Simplex *copy = &triangulation->simplices[triangulation->count++];
            *copy = triangulation->simplices[i];
            for (size_t v = 0; v <= triangulation->dimension; v++)
                copy->vertices[v][factor] = (double)level;
        }
    return true;
}

const Triangulation *triangulation_new(Pool *pool, const LinearModel *model)
{
    bool is_numeric[MAX_FACTORS];
    size_t numeric_count = 0, degree = 1;
    for (size_t f = 0; f < model->factor_count; f++)
        numeric_count += is_numeric[f] = model_get_factor_kind(model, f) != FACTOR_CATEGORICAL;
    for (const ModelTerm *term = model->terms; term < model->terms + model->term_count; term++)
        degree =
            MAX(degree, term->order - model_count_term_factors(model, term, FACTOR_CATEGORICAL));
    if (model->factor_count > MAX_WIDTH || degree > 3 ||
        numeric_count > MAX_DIMENSION + model_has_mixture(model))
        return nullptr;
    const Polytope *polytope = polytope_new(pool, model, is_numeric);
    if (!polytope)
        return nullptr;
    Triangulation triangulation = {model_list_columns(pool, model), polytope->dimension, degree, 0,
                                   NEW(pool, Simplex, MAX_INITIAL_SIMPLICES)};
    bool is_complete =
        triangulate_face(&triangulation, polytope, 0, polytope->dimension, &(Simplex){});
    for (size_t f = 0; is_complete && f < model->factor_count; f++)
        is_complete = is_numeric[f] || replicate_for_levels(&triangulation, f, model->levels[f]);
    return is_complete ? COPY(pool, Triangulation, &triangulation, 1) : nullptr;
}

/* Computes the blossom of each column at the first `degree` of `arguments`, which are slots: the
 * mean over the assignments of its numeric factors to distinct arguments. */
static void compute_control_point(const Triangulation *triangulation, const double *arguments[3],
                                  double *row)
{
    static constexpr uint8_t PERMUTATIONS[][3] = {{0, 1, 2}, {1, 0, 2}, {0, 2, 1},
                                                  {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    const ModelColumns *columns = triangulation->columns;
    const size_t count = triangulation->degree == 3 ? 6 : triangulation->degree;
    for (size_t j = 0; j < columns->model->parameter_count; j++) {
        const ModelColumn *column = &columns->items[j];
        double sum = 0;
        for (size_t k = 0; k < count; k++) {
            double product = 1;
            for (size_t i = 0, position = 0; i < column->order; i++) {
                const bool is_numeric = column->slots[i] == column->factors[i];
                product *=
                    arguments[is_numeric ? PERMUTATIONS[k][position++] : 0][column->slots[i]];
            }
            sum += product;
        }
        row[j] = sum / (double)count;
    }
}

typedef struct {
    const Triangulation *triangulation;
    const Matrix *form;
    Matrix *rows, *images;
    double work;
} SimplexScorer;

/* Returns the bound on `simplex`, and the form's value at its vertex `vertex`. */
static double bound_simplex(SimplexScorer *scorer, const Simplex *simplex, size_t vertex,
                            double *value)
{
    const Triangulation *triangulation = scorer->triangulation;
    const size_t last = triangulation->dimension, degree = triangulation->degree;
    double slots[MAX_DIMENSION + 1][MAX_WIDTH * MAX_LEVELS + 1];
    for (size_t v = 0; v <= last; v++) {
        memcpy(slots[v], simplex->vertices[v], sizeof simplex->vertices[v]);
        columns_fill_slots(triangulation->columns, slots[v]);
    }
    size_t count = 0, vertex_row = 0;
    for (size_t a = 0; a <= last; a++)
        for (size_t b = a; b <= (degree > 1 ? last : a); b++)
            for (size_t c = b; c <= (degree > 2 ? last : b); c++) {
                vertex_row = a == vertex && c == vertex ? count : vertex_row;
                compute_control_point(triangulation,
                                      (const double *[]){slots[a], slots[b], slots[c]},
                                      &AT(scorer->rows, count++, 0));
            }
    scorer->rows->size1 = scorer->images->size1 = count;
    matrix_multiply("NN", 1, scorer->rows, scorer->form, 0, scorer->images);
    const size_t p = scorer->form->size1;
    double bound = 0;
    for (size_t i = 0; i < count; i++) {
        const double norm =
            cblas_ddot((int)p, &AT(scorer->rows, i, 0), 1, &AT(scorer->images, i, 0), 1);
        bound = fmax(bound, norm);
        if (i == vertex_row)
            *value = norm;
    }
    scorer->work += 600 + (double)(count * p) * (4.0 * (double)(degree * degree) + 0.1 * (double)p);
    return bound;
}

/* Finds the longest edge, with each factor measured relative to its range. */
static void find_longest_edge(const Triangulation *triangulation, const Simplex *simplex,
                              const CodedRegion *coded, size_t ends[2])
{
    double longest = -1;
    for (size_t a = 0; a <= triangulation->dimension; a++)
        for (size_t b = 0; b < a; b++) {
            double length = 0;
            for (size_t f = 0; f < triangulation->columns->model->factor_count; f++) {
                const double change = (simplex->vertices[a][f] - simplex->vertices[b][f]) /
                                      (coded->high[f] - coded->low[f]);
                length += change * change;
            }
            if (length > longest) {
                longest = length;
                ends[0] = a;
                ends[1] = b;
            }
        }
}

static void add_violator(PointList *list, const double *point, size_t n)
{
    for (size_t i = 0; i < list->count; i++)
        if (memcmp(list->points + i * n, point, n * sizeof *point) == 0)
            return;
    if (list->count < list->capacity)
        memcpy(list->points + list->count++ * n, point, n * sizeof *point);
}

/* Each pass bisects the simplices in the upper half of the gap between the bounds. */
double bound_form_maximum(const Triangulation *triangulation, const Matrix *form,
                          double known_value, double max_work, PointList *violators)
{
    SCOPED_POOL(pool);
    const LinearModel *model = triangulation->columns->model;
    const CodedRegion coded = region_compute_coded(pool, model);
    SimplexScorer scorer = {triangulation, form, matrix_new(pool, MAX_CONTROL_POINTS, form->size1),
                            .images = matrix_new(pool, MAX_CONTROL_POINTS, form->size1)};
    size_t count = triangulation->count;
    Simplex *simplices = COPY(pool, Simplex, triangulation->simplices, count);
    double *bounds = NEW(pool, double, count), lower = known_value, value = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v <= (triangulation->degree == 1 ? triangulation->dimension : 0); v++) {
            bounds[i] = bound_simplex(&scorer, &simplices[i], v, &value);
            if (value > known_value)
                add_violator(violators, simplices[i].vertices[v], model->factor_count);
            lower = fmax(lower, value);
        }
    for (;;) {
        const double upper = fmax(bounds[cblas_idamax((int)count, bounds, 1)], lower);
        if (upper <= lower * (1 + RELATIVE_TOLERANCE) || scorer.work > max_work)
            return upper;
        const double threshold = (lower + upper) / 2;
        simplices = RESIZE(pool, Simplex, simplices, 2 * count);
        bounds = RESIZE(pool, double, bounds, 2 * count);
        for (size_t i = count; i-- > 0 && scorer.work <= max_work;) {
            if (bounds[i] < threshold)
                continue;
            size_t ends[2] = {};
            find_longest_edge(triangulation, &simplices[i], &coded, ends);
            Simplex *first = &simplices[i], *second = &simplices[count];
            *second = *first;
            for (size_t f = 0; f < model->factor_count; f++)
                first->vertices[ends[0]][f] = second->vertices[ends[1]][f] =
                    (first->vertices[ends[0]][f] + first->vertices[ends[1]][f]) / 2;
            bounds[i] = bound_simplex(&scorer, first, ends[0], &value);
            bounds[count++] = bound_simplex(&scorer, second, ends[1], &value);
            if (value > (known_value + lower) / 2)
                add_violator(violators, first->vertices[ends[0]], model->factor_count);
            lower = fmax(lower, value);
        }
        scorer.work += 2 * (double)count;
    }
}
