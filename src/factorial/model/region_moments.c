#include "factorial/model/region_moments.h"

#include "base/hash.h"
#include "base/random.h"
#include "factorial/model/columns.h"
#include "factorial/model/point_space.h"
#include "factorial/model/polytope.h"

#include <math.h>

constexpr size_t MAX_STORED_INTEGRALS = 8'000'000; /* faces times monomials */
constexpr size_t MAX_FACES = 40'000;
constexpr size_t MAX_SAMPLES = 50'000;
constexpr size_t MAX_SAMPLED_PRODUCTS = 200'000'000;

typedef struct {
    size_t degree;
    uint8_t factors[2 * MAX_TERM_ORDER];   /* ascending */
    uint32_t divisors[2 * MAX_TERM_ORDER]; /* index of the monomial without each factor */
} Monomial;

/* Monomials in the coupled factors: the components and the factors of constraints. Divisors precede
 * their multiples, so the constant is first. */
typedef struct {
    Pool *pool;
    const LinearModel *model;
    bool is_coupled[MAX_FACTORS];
    InternTable table;
    Monomial *items;
} MonomialSet;

static uint32_t add_monomial(MonomialSet *set, const uint8_t *factors, size_t degree)
{
    const size_t found = intern_find(&set->table, factors, degree);
    if (found != NOT_FOUND)
        return (uint32_t)found;
    Monomial monomial = {.degree = degree};
    memcpy(monomial.factors, factors, degree);
    for (size_t i = 0; i < degree; i++) {
        uint8_t divisor[2 * MAX_TERM_ORDER];
        memcpy(divisor, factors, i);
        memcpy(divisor + i, factors + i + 1, degree - i - 1);
        monomial.divisors[i] = add_monomial(set, divisor, degree - 1);
    }
    const size_t index = intern_add(&set->table, COPY(set->pool, uint8_t, factors, degree), degree);
    if (!(index & (index + 1)))
        set->items = RESIZE(set->pool, Monomial, set->items, 2 * index + 1);
    set->items[index] = monomial;
    return (uint32_t)index;
}

static MonomialSet create_monomial_set(Pool *pool, const LinearModel *model)
{
    MonomialSet set = {pool, model, .table = {.pool = pool}};
    for (size_t f = 0; f < model->factor_count; f++) {
        set.is_coupled[f] = model_get_factor_kind(model, f) == FACTOR_COMPONENT;
        for (size_t c = 0; c < model->region->constraint_count; c++)
            set.is_coupled[f] |= model->region->constraints[c].coefficients[f] != 0;
    }
    add_monomial(&set, (const uint8_t[1]){}, 0);
    return set;
}

typedef struct {
    const MonomialSet *set;
    const Polytope *polytope;
    InternTable faces;
    FaceMask *keys;
    const double **integrals; /* by face, then by monomial */
    Matrix *normals;          /* an orthonormal basis of the current face's normal space */
} FaceIntegrator;

/* Stores the unit normal of `facet` within `face` as row `rank` of the normals, and returns the
 * distance from `apex` to the facet. */
static double compute_height(FaceIntegrator *integrator, size_t rank, FaceMask face, FaceMask facet,
                             const double *apex)
{
    const Polytope *polytope = integrator->polytope;
    const int n = (int)polytope->factor_count;
    const size_t index = (size_t)__builtin_ctzll(facet & ~face);
    double *normal = &AT(integrator->normals, rank, 0);
    cblas_dcopy(n, polytope->normals + index * polytope->factor_count, 1, normal, 1);
    const double slack = polytope->limits[index] - cblas_ddot(n, normal, 1, apex, 1);
    for (size_t k = 0; k < rank; k++) {
        const double *other = &AT(integrator->normals, k, 0);
        cblas_daxpy(n, -cblas_ddot(n, normal, 1, other, 1), other, 1, normal, 1);
    }
    const double norm = cblas_dnrm2(n, normal, 1);
    cblas_dscal(n, 1 / norm, normal, 1);
    return slack / norm;
}

/* Lasserre's recursion for a monomial m on a face F with vertex v: (dim F + deg m) int_F m =
 * sum over facets G of distance(v, G) int_G m + int_F v . grad m. Returns nullptr at a limit. */
static const double *integrate_face(FaceIntegrator *integrator, FaceMask face, size_t dimension)
{
    const size_t found = intern_find(&integrator->faces, &face, sizeof face);
    if (found != NOT_FOUND)
        return integrator->integrals[found];
    const Polytope *polytope = integrator->polytope;
    const size_t count = integrator->set->table.count, index = integrator->faces.count;
    if (index == MAX_FACES || index * count > MAX_STORED_INTEGRALS)
        return nullptr;
    integrator->keys[index] = face;
    intern_add(&integrator->faces, &integrator->keys[index], sizeof face);
    double *integrals = NEW(integrator->set->pool, double, count);
    const size_t vertex = polytope_find_apex(polytope, face);
    const double *apex = polytope->vertices + vertex * polytope->factor_count;
    FaceMask facets[MAX_HALF_SPACES];
    const size_t facet_count =
        dimension ? polytope_list_opposite_facets(polytope, face, vertex, facets) : 0;
    for (size_t i = 0; i < facet_count; i++) {
        const double height =
            compute_height(integrator, polytope->dimension - dimension + 1, face, facets[i], apex);
        const double *base = integrate_face(integrator, facets[i], dimension - 1);
        if (!base)
            return nullptr;
        cblas_daxpy((int)count, height, base, 1, integrals, 1);
    }
    integrals[0] = dimension ? integrals[0] / (double)dimension : 1;
    for (size_t m = 1; m < count; m++) {
        const Monomial *monomial = &integrator->set->items[m];
        for (size_t i = 0; i < monomial->degree; i++)
            integrals[m] += apex[monomial->factors[i]] * integrals[monomial->divisors[i]];
        integrals[m] /= (double)(dimension + monomial->degree);
    }
    return integrator->integrals[index] = integrals;
}

static const double *integrate_exactly(const MonomialSet *set)
{
    const LinearModel *model = set->model;
    const Polytope *polytope = polytope_new(set->pool, model, set->is_coupled);
    if (!polytope)
        return nullptr;
    FaceIntegrator integrator = {
        set,
        polytope,
        {.pool = set->pool},
        NEW(set->pool, FaceMask, MAX_FACES),
        NEW(set->pool, const double *, MAX_FACES),
        matrix_new(set->pool, polytope->dimension + 1, model->factor_count)};
    for (size_t f = 0; f < model->factor_count; f++) /* row 0 is the normal of the mixture's sum */
        if (model_get_factor_kind(model, f) == FACTOR_COMPONENT)
            AT(integrator.normals, 0, f) = 1 / sqrt((double)model->region->component_count);
    return integrate_face(&integrator, 0, polytope->dimension);
}

static const double *integrate_by_sampling(const MonomialSet *set)
{
    constexpr size_t BURN_IN_SWEEPS = 100;
    const size_t count = set->table.count;
    const PointSpace *space = point_space_new(set->pool, set->model);
    const gsl_rng *rng = random_new_stream(set->pool, 0, 0, 0);
    double *sums = NEW(set->pool, double, count), *values = NEW(set->pool, double, count);
    double *point = COPY(set->pool, double, space->interior, space->factor_count);
    const size_t sample_count =
        MAX(MIN(MAX_SAMPLES, MAX_SAMPLED_PRODUCTS / count), 4 * set->model->parameter_count);
    values[0] = 1;
    for (size_t sample = 0; sample < sample_count; sample++) {
        space_randomize_point(space, rng, (const bool[MAX_FACTORS]){}, sample ? 1 : BURN_IN_SWEEPS,
                              point);
        for (size_t m = 1; m < count; m++)
            values[m] = point[set->items[m].factors[0]] * values[set->items[m].divisors[0]];
        cblas_daxpy((int)count, 1, values, 1, sums, 1);
    }
    return sums;
}

/* Returns the integral of each monomial, up to a common factor. */
static const double *integrate_monomials(const MonomialSet *set)
{
    const double *integrals = integrate_exactly(set);
    return integrals ? integrals : integrate_by_sampling(set);
}

/* Splits the product of columns `a` and `b` into a monomial in the coupled factors, whose index is
 * stored, and the other factors, whose mean is returned. */
static double split_product(MonomialSet *set, const ModelColumns *columns, const ModelColumn *a,
                            const ModelColumn *b, uint32_t *monomial)
{
    uint8_t coupled[2 * MAX_TERM_ORDER] = {};
    size_t degree = 0;
    double mean = 1;
    for (size_t i = 0, j = 0; mean != 0 && (i < a->order || j < b->order);) {
        const uint8_t factor = j == b->order || (i < a->order && a->factors[i] < b->factors[j])
                                   ? a->factors[i]
                                   : b->factors[j];
        size_t exponent = 0;
        for (; i < a->order && a->factors[i] == factor; i++)
            exponent++;
        for (; j < b->order && b->factors[j] == factor; j++)
            exponent++;
        const size_t first = columns->first_slots[factor];
        if (set->is_coupled[factor]) {
            memset(coupled + degree, factor, exponent);
            degree += exponent;
        } else if (exponent % 2) {
            mean = 0;
        } else if (model_get_factor_kind(set->model, factor) == FACTOR_CONTINUOUS) {
            mean /= (double)exponent + 1;
        } else {
            mean *= model_get_basis(set->model, factor)
                        ->moments[a->slots[i - 1] - first][b->slots[j - 1] - first];
        }
    }
    *monomial = mean == 0 ? 0 : add_monomial(set, coupled, degree);
    return mean;
}

Matrix *region_compute_moments(Pool *pool, const LinearModel *model)
{
    SCOPED_POOL(scratch);
    const size_t p = model->parameter_count;
    const ModelColumns *columns = model_list_columns(scratch, model);
    MonomialSet set = create_monomial_set(scratch, model);
    Matrix *moments = matrix_new(pool, p, p);
    uint32_t *monomials = NEW(scratch, uint32_t, p * p);
    for (size_t a = 0; a < p; a++)
        for (size_t b = 0; b <= a; b++)
            AT(moments, a, b) = split_product(&set, columns, &columns->items[a], &columns->items[b],
                                              &monomials[a * p + b]);
    const double *integrals = integrate_monomials(&set);
    for (size_t a = 0; a < p; a++)
        for (size_t b = 0; b <= a; b++) {
            AT(moments, a, b) *= integrals[monomials[a * p + b]] / integrals[0];
            AT(moments, b, a) = AT(moments, a, b);
        }
    return moments;
}

void region_compute_centroid(const LinearModel *model, double *point)
{
    SCOPED_POOL(scratch);
    MonomialSet set = create_monomial_set(scratch, model);
    uint32_t monomials[MAX_FACTORS] = {};
    for (size_t f = 0; f < model->factor_count; f++)
        if (set.is_coupled[f])
            monomials[f] = add_monomial(&set, &(uint8_t){(uint8_t)f}, 1);
    const double *integrals = integrate_monomials(&set);
    for (size_t f = 0; f < model->factor_count; f++)
        point[f] = set.is_coupled[f] ? integrals[monomials[f]] / integrals[0] : 0;
}
