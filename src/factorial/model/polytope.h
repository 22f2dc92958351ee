/* The vertices and faces of the region of a subset of the numeric factors. */
#pragma once

#include "factorial/model/region.h"

constexpr size_t MAX_HALF_SPACES = 64;

/* A face, as the set of half-spaces whose boundaries contain it; 0 is the whole polytope. */
typedef uint64_t FaceMask;

/* Normals and vertices have factor_count coordinates, which are 0 outside the subset. */
typedef struct {
    size_t factor_count, dimension;
    size_t half_space_count, vertex_count;
    const double *normals, *limits; /* normal . point <= limit */
    const double *vertices;
    const FaceMask *incidences; /* one per vertex */
} Polytope;

/* `is_included` must cover the components and every factor of a constraint. Returns nullptr if
 * there are too many half-spaces or vertices. */
const Polytope *polytope_new(Pool *pool, const LinearModel *model, const bool *is_included);

/* Returns the first vertex of `face`. */
size_t polytope_find_apex(const Polytope *polytope, FaceMask face);

/* Lists the facets of `face` that do not contain the vertex `apex`, and returns their count. The
 * pyramids from `apex` over them partition the face. */
size_t polytope_list_opposite_facets(const Polytope *polytope, FaceMask face, size_t apex,
                                     FaceMask facets[MAX_HALF_SPACES]);
