#include "command/common/commands.h"
#include "report/common/strategy_comparison.h"

const Command plot_strategies_command = {
    .name = "plot strategies",
    .models = FOR_BOTH,
    .topic = TOPIC_TEACHING,
    .summary = "draw error against cost for each strategy",
    .details = "Draws what the last `simulate strategies` of this model found.",
    .example = "simulate strategies stages=2 subjects=2 repeats=2; plot strategies",
    .draw = draw_strategies,
};
