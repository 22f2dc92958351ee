#include "factorial/model/polytope.h"

#include <math.h>

constexpr size_t MAX_VERTICES = 4096;
constexpr double INCIDENCE_TOLERANCE = 1e-11;

typedef struct {
    Polytope polytope;
    double *normals, *limits, *vertices;
    FaceMask *incidences;
} PolytopeBuilder;

static FaceMask add_half_space(PolytopeBuilder *builder, const double *normal, double limit)
{
    const size_t n = builder->polytope.factor_count, index = builder->polytope.half_space_count++;
    memcpy(builder->normals + index * n, normal, n * sizeof *normal);
    builder->limits[index] = limit;
    return (FaceMask)1 << index;
}

static FaceMask add_bound(PolytopeBuilder *builder, size_t factor, double sign, double bound)
{
    double normal[MAX_FACTORS] = {};
    normal[factor] = sign;
    return add_half_space(builder, normal, sign * bound);
}

/* Starts from the simplex of the components' lower bounds, or from a point without a mixture. */
static void initialize_simplex(PolytopeBuilder *builder, const LinearModel *model,
                               CodedRegion coded)
{
    const size_t n = model->factor_count;
    size_t count = 0;
    double corner[MAX_FACTORS] = {}, remainder = 1;
    FaceMask all = 0;
    for (size_t f = 0; f < n; f++)
        if (model_get_factor_kind(model, f) == FACTOR_COMPONENT) {
            remainder -= corner[f] = coded.low[f];
            all |= add_bound(builder, f, -1, coded.low[f]);
        }
    for (size_t f = 0; f < n; f++)
        if (model_get_factor_kind(model, f) == FACTOR_COMPONENT) {
            memcpy(builder->vertices + count * n, corner, n * sizeof *corner);
            builder->vertices[count * n + f] += remainder;
            builder->incidences[count] = all & ~((FaceMask)1 << count);
            count++;
        }
    builder->polytope.vertex_count = MAX(count, 1);
    builder->polytope.dimension = builder->polytope.vertex_count - 1;
}

/* Takes the product of the polytope with [-1, 1] along `factor`. */
static bool extrude_polytope(PolytopeBuilder *builder, size_t factor)
{
    const size_t n = builder->polytope.factor_count, count = builder->polytope.vertex_count;
    if (2 * count > MAX_VERTICES)
        return false;
    const FaceMask low = add_bound(builder, factor, -1, -1),
                   high = add_bound(builder, factor, 1, 1);
    memcpy(builder->vertices + count * n, builder->vertices, count * n * sizeof(double));
    for (size_t v = 0; v < count; v++) {
        builder->vertices[v * n + factor] = -1;
        builder->vertices[(count + v) * n + factor] = 1;
        builder->incidences[count + v] = builder->incidences[v] | high;
        builder->incidences[v] |= low;
    }
    builder->polytope.vertex_count *= 2;
    builder->polytope.dimension++;
    return true;
}

/* Two vertices are adjacent if their smallest common face has no third vertex. */
static bool are_adjacent(const Polytope *polytope, size_t u, size_t v)
{
    const FaceMask common = polytope->incidences[u] & polytope->incidences[v];
    if ((size_t)__builtin_popcountll(common) + 1 < polytope->dimension)
        return false;
    for (size_t w = 0; w < polytope->vertex_count; w++)
        if (w != u && w != v && (polytope->incidences[w] & common) == common)
            return false;
    return true;
}

/* One step of the double description method, for the half-space added last, with mask `bit`. */
static bool cut_polytope(PolytopeBuilder *builder, FaceMask bit)
{
    Polytope *polytope = &builder->polytope;
    const size_t n = polytope->factor_count, count = polytope->vertex_count,
                 index = polytope->half_space_count - 1;
    double slacks[MAX_VERTICES], *vertices = builder->vertices;
    for (size_t v = 0; v < count; v++) {
        slacks[v] = builder->limits[index] -
                    cblas_ddot((int)n, builder->normals + index * n, 1, vertices + v * n, 1);
        slacks[v] = fabs(slacks[v]) < INCIDENCE_TOLERANCE ? 0 : slacks[v];
    }
    size_t total = count, kept = 0;
    for (size_t u = 0; u < count; u++)
        for (size_t v = 0; slacks[u] < 0 && v < count; v++) {
            if (slacks[v] <= 0 || !are_adjacent(polytope, u, v))
                continue;
            if (total == MAX_VERTICES)
                return false;
            const double t = slacks[v] / (slacks[v] - slacks[u]);
            for (size_t f = 0; f < n; f++)
                vertices[total * n + f] =
                    vertices[v * n + f] + t * (vertices[u * n + f] - vertices[v * n + f]);
            slacks[total] = 0;
            builder->incidences[total++] = builder->incidences[u] & builder->incidences[v];
        }
    for (size_t v = 0; v < total; v++)
        if (slacks[v] >= 0) {
            memmove(vertices + kept * n, vertices + v * n, n * sizeof *vertices);
            builder->incidences[kept++] = builder->incidences[v] | (slacks[v] == 0 ? bit : 0);
        }
    polytope->vertex_count = kept;
    return kept > 0;
}

const Polytope *polytope_new(Pool *pool, const LinearModel *model, const bool *is_included)
{
    const CodedRegion coded = region_compute_coded(pool, model);
    const size_t n = model->factor_count;
    size_t half_space_count = coded.row_count;
    for (size_t f = 0; f < n; f++)
        half_space_count += is_included[f] ? 2 : 0;
    if (half_space_count > MAX_HALF_SPACES)
        return nullptr;
    PolytopeBuilder builder = {.normals = NEW(pool, double, half_space_count * n),
                               .limits = NEW(pool, double, half_space_count),
                               .vertices = NEW(pool, double, MAX_VERTICES * n),
                               .incidences = NEW(pool, FaceMask, MAX_VERTICES)};
    builder.polytope = (Polytope){.factor_count = n,
                                  .normals = builder.normals,
                                  .limits = builder.limits,
                                  .vertices = builder.vertices,
                                  .incidences = builder.incidences};
    initialize_simplex(&builder, model, coded);
    for (size_t f = 0; f < n; f++)
        if (is_included[f] &&
            !(model_get_factor_kind(model, f) == FACTOR_COMPONENT
                  ? cut_polytope(&builder, add_bound(&builder, f, 1, coded.high[f]))
                  : extrude_polytope(&builder, f)))
            return nullptr;
    for (size_t row = 0; row < coded.row_count; row++)
        if (!cut_polytope(&builder, add_half_space(&builder, coded.coefficients + row * n,
                                                   coded.limits[row])))
            return nullptr;
    return COPY(pool, Polytope, &builder.polytope, 1);
}

size_t polytope_find_apex(const Polytope *polytope, FaceMask face)
{
    size_t vertex = 0;
    while ((polytope->incidences[vertex] & face) != face)
        vertex++;
    return vertex;
}

size_t polytope_list_opposite_facets(const Polytope *polytope, FaceMask face, size_t apex,
                                     FaceMask facets[MAX_HALF_SPACES])
{
    FaceMask sections[MAX_HALF_SPACES] = {}; /* by half-space; 0 if it does not touch the face */
    for (size_t v = 0; v < polytope->vertex_count; v++) {
        const FaceMask incidence = polytope->incidences[v];
        if ((incidence & face) != face)
            continue;
        for (FaceMask rest = incidence & ~face; rest; rest &= rest - 1) {
            FaceMask *section = &sections[__builtin_ctzll(rest)];
            *section = *section ? *section & incidence : incidence;
        }
    }
    size_t count = 0;
    for (size_t i = 0; i < polytope->half_space_count; i++) {
        bool is_listed = (sections[i] & ~polytope->incidences[apex]) != 0;
        for (size_t j = 0; is_listed && j < polytope->half_space_count; j++)
            is_listed = !sections[j] || (sections[j] & ~sections[i]) ||
                        (sections[j] == sections[i] && j >= i);
        if (is_listed)
            facets[count++] = sections[i];
    }
    return count;
}
