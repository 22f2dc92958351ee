/* Conversions between runs, in natural units, and points, in coded units. */
#include "factorial/model/linear_model.h"

#include "base/hash.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

double model_code_setting(const LinearModel *model, size_t factor, double setting)
{
    const FactorRange range = model->region->ranges[factor];
    if (range.kind == FACTOR_COMPONENT)
        return setting / model->region->mixture_total;
    const double coded =
        ((setting - range.low) - (range.high - setting)) / (range.high - range.low);
    return fabs(coded) < 1e-13 ? 0 : coded; /* a decimal midpoint is inexact in binary */
}

double model_decode_setting(const LinearModel *model, size_t factor, double coded)
{
    const FactorRange range = model->region->ranges[factor];
    return range.kind == FACTOR_COMPONENT
               ? coded * model->region->mixture_total
               : ((1 - coded) * range.low + (1 + coded) * range.high) / 2;
}

double range_round_setting(FactorRange range, double setting)
{
    constexpr int DIGITS = 12;
    const double scale = fmax(fabs(range.low), fabs(range.high));
    if (setting == range.low || setting == range.high || !isfinite(setting))
        return setting;
    if (fabs(setting) < scale * 1e-11)
        return 0;
    char text[48];
    const int lost_digits = (int)fmax(floor(log10(scale)) - floor(log10(fabs(setting))), 0);
    snprintf(text, sizeof text, "%.*g", DIGITS - lost_digits, setting);
    return strtod(text, nullptr);
}

void model_decode_run(const LinearModel *model, const uint8_t *run, double *point)
{
    double sum = 0;
    for (size_t f = 0; f < model->factor_count; f++) {
        const FactorKind kind = model_get_factor_kind(model, f);
        point[f] = kind == FACTOR_CATEGORICAL
                       ? run[f]
                       : model_code_setting(model, f, run_get_setting(run, model->factor_count, f));
        sum += kind == FACTOR_COMPONENT ? point[f] : 0;
    }
    for (size_t f = 0; sum > 0 && fabs(sum - 1) > 1e-14 && f < model->factor_count; f++)
        if (model_get_factor_kind(model, f) == FACTOR_COMPONENT)
            point[f] /= sum;
}

void model_encode_point(const LinearModel *model, const double *point, uint8_t *run)
{
    memset(run, 0, model->run_size);
    for (size_t f = 0; f < model->factor_count; f++)
        if (model_get_factor_kind(model, f) == FACTOR_CATEGORICAL)
            run[f] = (uint8_t)point[f];
        else
            run_set_setting(run, model->factor_count, f,
                            range_round_setting(model->region->ranges[f],
                                                model_decode_setting(model, f, point[f])));
}

uint16_t model_get_cell(const LinearModel *model, size_t factor, double coordinate)
{
    if (model_get_factor_kind(model, factor) == FACTOR_CATEGORICAL)
        return (uint16_t)coordinate;
    const FactorRange range = model->region->ranges[factor];
    const double fraction =
        (model_decode_setting(model, factor, coordinate) - range.low) / (range.high - range.low);
    return (uint16_t)lround(fmin(fmax(fraction, 0), 1) * (SETTING_CELL_COUNT - 1));
}

uint64_t model_hash_region(uint64_t hash, const LinearModel *model)
{
    const Region *region = model->region;
    if (!region)
        return hash;
    for (size_t f = 0; f < model->factor_count; f++) {
        const FactorRange range = region->ranges[f];
        const double numbers[] = {range.kind, range.low, range.high, range.step,
                                  region->mixture_total};
        hash = hash_bytes(hash, numbers, sizeof numbers);
    }
    return hash_bytes(hash, region->constraints,
                      region->constraint_count * sizeof *region->constraints);
}
