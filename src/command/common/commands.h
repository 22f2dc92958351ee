/* Declares every command that list.def names. */
#pragma once

#include "session/command_table.h"

#define COMMAND(name) extern const Command name;
#include "command/common/list.def"
#undef COMMAND
