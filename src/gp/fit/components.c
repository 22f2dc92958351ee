#include "gp/fit/components.h"

#include <gsl/gsl_eigen.h>
#include <math.h>

PrincipalComponents compute_principal_components(Pool *pool, const Matrix *covariance)
{
    const size_t count = covariance->size1;
    SCOPED_POOL(scratch);
    double *fractions = NEW(pool, double, count);
    const double total = cblas_dasum((int)count, covariance->data, (int)covariance->tda + 1);
    Matrix *scaled = matrix_copy(scratch, covariance);
    gsl_matrix_scale(scaled, 1 / total);

    Matrix *vectors = matrix_new(scratch, count, count);
    gsl_vector_view values = gsl_vector_view_array(fractions, count);
    gsl_eigen_symmv_workspace *workspace = gsl_eigen_symmv_alloc(count);
    if (!workspace)
        exit_out_of_memory();
    gsl_eigen_symmv(scaled, &values.vector, vectors, workspace);
    gsl_eigen_symmv_free(workspace);
    gsl_eigen_symmv_sort(&values.vector, vectors, GSL_EIGEN_SORT_VAL_DESC);

    /* An eigenvector's sign is arbitrary. Make its first moment in time positive. */
    Matrix *loadings = matrix_new(pool, count, count);
    for (size_t c = 0; c < count; c++) {
        double moment = 0;
        for (size_t t = 0; t < count; t++)
            moment += (double)(t + 1) * AT(vectors, t, c);
        fractions[c] = fmax(fractions[c], 0);
        for (size_t t = 0; t < count; t++)
            AT(loadings, c, t) = copysign(sqrt(fractions[c] * total), moment) * AT(vectors, t, c);
    }
    return (PrincipalComponents){loadings, fractions};
}
