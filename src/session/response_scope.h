/* Decides which responses of a factorial study a command applies to. */
#pragma once

#include "session/command.h"

/* Whether the call's command takes response=NAME without declaring it. */
bool accepts_response_option(const Call *call);

/* Calls `run` for the response that response= names. Without that option, `terms` and `prior`
 * change every response, and other commands use the current one. */
[[nodiscard]] bool run_in_response_scope(Call *call, Figure *figure,
                                         bool (*run)(Call *call, Figure *figure));
