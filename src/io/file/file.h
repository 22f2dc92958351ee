/* Whole-file reads and atomic file replacement. */
#pragma once

#include "base/pool.h"

#include <stdint.h>

/* Returns the NUL-terminated contents, or nullptr if `path` is unreadable or exceeds `limit` bytes.
 * `size` may be nullptr. */
[[nodiscard]] char *file_read(Pool *pool, const char *path, size_t limit, size_t *size,
                              Error *error);

/* Like file_read, but truncates the contents at `limit` bytes. */
[[nodiscard]] char *file_read_prefix(Pool *pool, const char *path, size_t limit, size_t *size,
                                     Error *error);

/* Replaces `path` atomically: any failure, including a full disk, leaves the old file intact.
 * Preserves permissions and follows symbolic links; devices, pipes and /dev/stdout are written in
 * place. */
[[nodiscard]] bool file_write(const char *path, const char *bytes, size_t size, Error *error);

/* Changes whenever a file is modified or replaced. 0 if is_nonempty_file is false. */
typedef uint64_t FileVersion;

constexpr FileVersion ANY_FILE_VERSION = UINT64_MAX;

FileVersion get_file_version(const char *path);

/* As file_write, but an atomic compare-and-swap: fails unless the file still has `*version`, which
 * on success becomes that of the new file. */
[[nodiscard]] bool write_file_if_unchanged(const char *path, const char *bytes, size_t size,
                                           FileVersion *version, Error *error);

/* True if `path` is a non-empty regular file other than stdout or stderr. */
bool is_nonempty_file(const char *path);

/* Replaces a leading "~/" in `path` with the home directory. */
const char *expand_home_path(Pool *pool, const char *path);

/* The path of the bundled resource `name`, such as "data" or "lessons", installed or in the source
 * tree. */
const char *get_share_path(Pool *pool, const char *name);

/* Returns $XDG_STATE_HOME/nextrun or ~/.local/state/nextrun, or nullptr if HOME is unset. A failure
 * to create it is detected on first use. */
const char *get_state_directory(Pool *pool, bool create);

/* Fails, naming `description`, unless `bytes` more can be allocated. Call it before reading large
 * input, because a failed pool allocation exits the program. */
[[nodiscard]] bool check_available_memory(size_t bytes, const char *description, Error *error);
