/* Binds a parsed statement to a command and validates its arguments. */
#pragma once

#include "session/parse.h"

/* Looks up the command and validates its words and options, without running it. Requires
 * call->study, call->scratch and call->error. */
[[nodiscard]] bool call_bind(Call *call, const Statement *statement);

/* Runs a bound call. A plot is stored in `figure` or, if that is nullptr, sent to its
 * destination. */
[[nodiscard]] bool call_run(Call *call, Figure *figure);

/* Applies the options of `call` that name settings of the current model. */
[[nodiscard]] bool call_assign_settings(Call *call);
