/* Giving a replacement file the access rights of the file that it replaces. */
#pragma once

#include <sys/stat.h>

/* Copies the owner, group, mode and ACL of the file at `old_path` to the descriptor `file`. If the
 * owner or group cannot be set, they keep their rights through named ACL entries, and the new group
 * gains none. Returns false, with errno set, if the rights cannot be applied. */
[[nodiscard]] bool copy_permissions(int file, const char *old_path, const struct stat *old);
