#include "command/common/commands.h"

const Command *const command_table[] = {
#define COMMAND(name) &(name),
#include "command/common/list.def"
#undef COMMAND
};

const size_t command_count = COUNT_OF(command_table);
