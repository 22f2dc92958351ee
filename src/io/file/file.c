#include "io/file/file.h"

#include "base/hash.h"
#include "io/file/permissions.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr size_t READ_CHUNK_BYTES = 1 << 16;
constexpr int MAX_SYMLINK_DEPTH = 40;
constexpr int MEGABYTE = 1000000;

bool check_available_memory(size_t bytes, const char *description, Error *error)
{
    if (bytes < MEGABYTE)
        return true;
    void *volatile probe = malloc(bytes); /* pages are never touched, so this is cheap */
    if (!probe)
        return FAIL(error, "%s needs about %zu MB more memory than this program may use",
                    description, bytes / MEGABYTE);
    free(probe);
    return true;
}

static bool fail_with_errno(const char *verb, const char *path, Error *error)
{
    return FAIL(error, "cannot %s %s: %s", verb, path, strerror(errno));
}

/* `size_hint` sets only the initial capacity: pipes have no size. */
static char *read_stream(Pool *pool, FILE *file, const char *path, size_t size_hint, size_t limit,
                         size_t *size, Error *error)
{
    char *bytes = nullptr;
    *size = 0;
    for (size_t capacity = size_hint + READ_CHUNK_BYTES;; capacity *= 2) {
        capacity = MIN(capacity, limit);
        if (!check_available_memory(capacity - *size, path, error))
            return nullptr;
        bytes = RESIZE(pool, char, bytes, capacity + 1);
        *size += fread(bytes + *size, 1, capacity - *size, file);
        if (*size < capacity || capacity == limit)
            break;
    }
    bytes[*size] = '\0';
    return !ferror(file) || fail_with_errno("read", path, error) ? bytes : nullptr;
}

static char *read_file(Pool *pool, const char *path, size_t limit, bool require_all, size_t *size,
                       Error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        fail_with_errno("read", path, error);
        return nullptr;
    }
    struct stat status;
    const size_t size_hint = fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
    size_t length = 0;
    char *bytes = nullptr;
    bool too_long = require_all && size_hint > limit;
    if (!too_long) {
        bytes = read_stream(pool, file, path, size_hint, limit, &length, error);
        too_long = bytes && require_all && length == limit && fgetc(file) != EOF;
    }
    fclose(file);
    if (size)
        *size = length;
    if (too_long)
        error_set(error, "%s is larger than the limit of %.4g MB", path, (double)limit / MEGABYTE);
    return too_long ? nullptr : bytes;
}

char *file_read(Pool *pool, const char *path, size_t limit, size_t *size, Error *error)
{
    return read_file(pool, path, limit, true, size, error);
}

char *file_read_prefix(Pool *pool, const char *path, size_t limit, size_t *size, Error *error)
{
    return read_file(pool, path, limit, false, size, error);
}

/* Returns stdout or stderr if it refers to `file`, else nullptr. */
static FILE *find_standard_stream(const struct stat *file)
{
    FILE *const streams[] = {stdout, stderr};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        struct stat status;
        if (fstat(fileno(streams[i]), &status) == 0 && status.st_dev == file->st_dev &&
            status.st_ino == file->st_ino)
            return streams[i];
    }
    return nullptr;
}

static FileVersion compute_file_version(const struct stat *status)
{
    const uint64_t fields[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                               (uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec};
    return status->st_size ? hash_bytes(0, fields, sizeof fields) : 0;
}

FileVersion get_file_version(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && !find_standard_stream(&status)
               ? compute_file_version(&status)
               : 0;
}

bool is_nonempty_file(const char *path)
{
    return get_file_version(path) != 0;
}

static bool write_all(int file, const char *bytes, size_t size)
{
    while (size) {
        const ssize_t written = write(file, bytes, size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return true;
}

/* Closes `file`, preserving errno if `written` is false. */
static bool close_file(int file, bool written)
{
    const int saved_errno = errno;
    const bool closed = close(file) == 0;
    if (!written)
        errno = saved_errno;
    return written && closed;
}

static bool write_in_place(const char *path, const char *bytes, size_t size)
{
    /* Without O_NONBLOCK, opening a pipe with no reader would block indefinitely. */
    const int file = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return file >= 0 &&
           close_file(file, fcntl(file, F_SETFL, 0) == 0 && write_all(file, bytes, size));
}

/* The prefix of `path` up to and including its last slash. */
static const char *get_parent_directory(Pool *pool, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? pool_format(pool, "%.*s", (int)(slash + 1 - path), path) : "./";
}

/* Unlike realpath, also resolves a dangling symbolic link. */
static const char *resolve_symlinks(Pool *pool, const char *path)
{
    char target[PATH_MAX];
    for (int i = 0; i < MAX_SYMLINK_DEPTH; i++) {
        const ssize_t length = readlink(path, target, sizeof target);
        if (length <= 0)
            break;
        path = pool_format(pool, "%s%.*s", target[0] == '/' ? "" : get_parent_directory(pool, path),
                           (int)length, target);
    }
    return path;
}

static int create_temporary_file(Pool *pool, const char *directory, mode_t mode, const char **name)
{
    for (unsigned attempt = 0;; attempt++) {
        *name = pool_format(pool, "%s.nextrun-%ld-%u.tmp", directory, (long)getpid(), attempt);
        const int file = open(*name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
}

/* Renames under a lock on the target, so that no other writer comes between the comparison and the
 * rename. A missing target is created empty, to have something to lock. Fails with ESTALE if the
 * target does not have the expected `version`. */
static bool rename_if_unchanged(const char *temporary, const char *path, FileVersion version)
{
    for (;;) {
        const int target = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (target < 0)
            return false;
        struct flock lock = {.l_type = F_WRLCK};
        struct stat locked, current;
        /* On a file system without locks, the comparison still narrows the race. */
        if ((fcntl(target, F_OFD_SETLKW, &lock) != 0 && errno == EINTR) ||
            fstat(target, &locked) != 0 || stat(path, &current) != 0)
            return close_file(target, false);
        if (locked.st_ino == current.st_ino) {
            const bool unchanged =
                version == ANY_FILE_VERSION || version == compute_file_version(&current);
            errno = ESTALE;
            return close_file(target, unchanged && rename(temporary, path) == 0);
        }
        close(target); /* it was replaced while this process waited for its lock */
    }
}

static bool replace_atomically(Pool *pool, const char *path, const struct stat *old,
                               const char *bytes, size_t size, FileVersion *version)
{
    const char *directory = get_parent_directory(pool, path), *temporary;
    const int file = create_temporary_file(pool, directory, old ? 0600 : 0666, &temporary);
    if (file < 0)
        return false;
    struct stat written;
    if (!close_file(file, (!old || copy_permissions(file, path, old)) &&
                              write_all(file, bytes, size) && fsync(file) == 0) ||
        stat(temporary, &written) != 0 || !rename_if_unchanged(temporary, path, *version)) {
        const int saved_errno = errno;
        unlink(temporary);
        errno = saved_errno;
        return false;
    }
    *version = compute_file_version(&written);
    const int directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory_fd >= 0) /* sync the directory to make the rename durable */
        close_file(directory_fd, fsync(directory_fd) == 0);
    return true;
}

static bool write_file(Pool *pool, const char *path, const char *bytes, size_t size,
                       FileVersion *version)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT && replace_atomically(pool, resolve_symlinks(pool, path), nullptr,
                                                     bytes, size, version);
    FILE *stream = find_standard_stream(&old);
    if (stream || !S_ISREG(old.st_mode)) {
        *version = 0;
        return stream ? fflush(stream) == 0 && write_all(fileno(stream), bytes, size)
                      : write_in_place(path, bytes, size);
    }
    /* rename(2) would bypass the file's write permission. */
    return access(path, W_OK) == 0 &&
           replace_atomically(pool, resolve_symlinks(pool, path), &old, bytes, size, version);
}

bool write_file_if_unchanged(const char *path, const char *bytes, size_t size, FileVersion *version,
                             Error *error)
{
    SCOPED_POOL(pool);
    return write_file(pool, path, bytes, size, version) ||
           (errno == ESTALE
                ? FAIL(
                      error,
                      "%s was changed by someone else while this command ran, and was not replaced",
                      path)
                : fail_with_errno("write", path, error));
}

bool file_write(const char *path, const char *bytes, size_t size, Error *error)
{
    return write_file_if_unchanged(path, bytes, size, &(FileVersion){ANY_FILE_VERSION}, error);
}

const char *expand_home_path(Pool *pool, const char *path)
{
    const char *home = getenv("HOME");
    return home && *home && strncmp(path, "~/", 2) == 0 ? pool_format(pool, "%s%s", home, path + 1)
                                                        : path;
}

const char *get_share_path(Pool *pool, const char *name)
{
    /* In the build tree, libnextrun.a is in the executable's directory, or in its parent for
     * tests. */
    const char *program = resolve_symlinks(pool, "/proc/self/exe"),
               *directory = get_parent_directory(pool, program);
    const bool in_build_tree = access(pool_format(pool, "%slibnextrun.a", directory), F_OK) == 0 ||
                               access(pool_format(pool, "%s../libnextrun.a", directory), F_OK) == 0;
    if (in_build_tree)
        return pool_format(pool, "%s/%s", SOURCE_SHARE, name);
    /* An installed tree may have been moved, or staged with DESTDIR. */
    const char *relocated = pool_format(pool, "%s../share/nextrun/%s", directory, name);
    return access(relocated, F_OK) == 0 ? relocated
                                        : pool_format(pool, "%s/%s", INSTALLED_SHARE, name);
}

const char *get_state_directory(Pool *pool, bool create)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    char *directory = nullptr;
    if (state && *state == '/')
        directory = pool_format(pool, "%s/nextrun", state);
    else if (home && *home)
        directory = pool_format(pool, "%s/.local/state/nextrun", home);
    for (size_t i = 1; create && directory && directory[i - 1]; i++)
        if (!directory[i] || directory[i] == '/')
            mkdir(pool_format(pool, "%.*s", (int)i, directory), 0700);
    return directory;
}
