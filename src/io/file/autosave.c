#include "io/file/autosave.h"

#include "io/file/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_SUMMARY_LENGTH = 400;
constexpr int STALE_AGE_SECONDS = 600; /* an empty directory older than this is removed */

static const char prefix[] = "work-";

struct Autosave {
    Pool *pool;
    const char *directory, *study_path;
    int lock_fd; /* the lock file also stores the summary */
};

static Autosave *lock_directory(const char *directory, int open_flags, int lock_flags)
{
    Pool *pool = pool_new();
    const int lock_fd = open(pool_format(pool, "%s/lock", directory),
                             O_RDWR | O_CLOEXEC | O_NOFOLLOW | open_flags, 0600);
    struct stat status;
    if (lock_fd >= 0 && flock(lock_fd, LOCK_EX | lock_flags) == 0 && fstat(lock_fd, &status) == 0 &&
        status.st_uid == geteuid() && status.st_nlink) {
        Autosave *autosave = NEW(pool, Autosave, 1);
        *autosave = (Autosave){pool, pool_copy_string(pool, directory),
                               pool_format(pool, "%s/study.json", directory), lock_fd};
        return autosave;
    }
    if (lock_fd >= 0)
        close(lock_fd);
    pool_free(pool);
    return nullptr;
}

Autosave *autosave_create(Error *error)
{
    SCOPED_POOL(pool);
    const char *state = get_state_directory(pool, true);
    char *directory = state ? pool_format(pool, "%s/%sXXXXXX", state, prefix) : nullptr;
    Autosave *autosave =
        directory && mkdtemp(directory) ? lock_directory(directory, O_CREAT, 0) : nullptr;
    if (!autosave)
        error_set(error, "cannot write in %s: %s", state ? state : "the home directory",
                  state ? strerror(errno) : "HOME is not set");
    return autosave;
}

Autosave *autosave_acquire_lock(const char *directory, Error *error)
{
    Autosave *autosave = lock_directory(directory, 0, LOCK_NB);
    if (!autosave)
        error_set(error, "cannot lock autosave directory %s; another process may be using it",
                  directory);
    return autosave;
}

const char *autosave_get_directory(const Autosave *autosave)
{
    return autosave->directory;
}

const char *autosave_get_study_path(const Autosave *autosave)
{
    return autosave->study_path;
}

bool autosave_write(Autosave *autosave, const char *summary, const char *bytes, size_t size,
                    Error *error)
{
    /* Create the file with mode 0600 first, as file_write preserves existing permissions. */
    const int fd = open(autosave->study_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    if (!file_write(autosave->study_path, bytes, size, error))
        return false;
    return pwrite(autosave->lock_fd, summary, strlen(summary) + 1, 0) >= 0 ||
           FAIL(error, "cannot write in %s: %s", autosave->directory, strerror(errno));
}

void autosave_release_lock(Autosave *autosave)
{
    if (!autosave)
        return;
    close(autosave->lock_fd);
    pool_free(autosave->pool);
}

void autosave_remove(Autosave *autosave)
{
    DIR *directory = autosave ? opendir(autosave->directory) : nullptr;
    if (directory) {
        for (const struct dirent *entry; (entry = readdir(directory));)
            unlinkat(dirfd(directory), entry->d_name, 0);
        closedir(directory);
        rmdir(autosave->directory);
    }
    autosave_release_lock(autosave);
}

static bool read_orphan(Pool *pool, const char *directory, AutosaveEntry *entry)
{
    Autosave *autosave = lock_directory(directory, 0, LOCK_NB);
    if (!autosave)
        return false;
    struct stat status;
    char summary[MAX_SUMMARY_LENGTH + 1] = "";
    const bool has_study = stat(autosave->study_path, &status) == 0 && status.st_size > 0;
    if (has_study) {
        const bool has_summary = pread(autosave->lock_fd, summary, MAX_SUMMARY_LENGTH, 0) > 0;
        *entry = (AutosaveEntry){
            directory, pool_copy_string(pool, has_summary ? summary : "a study"), status.st_mtime};
    }
    if (!has_study && stat(directory, &status) == 0 &&
        time(nullptr) - status.st_mtime > STALE_AGE_SECONDS)
        autosave_remove(autosave);
    else
        autosave_release_lock(autosave);
    return has_study;
}

static int compare_newest_first(const void *left, const void *right)
{
    const AutosaveEntry *a = left, *b = right;
    return a->modified_time != b->modified_time ? (a->modified_time < b->modified_time ? 1 : -1)
                                                : strcmp(a->directory, b->directory);
}

AutosaveEntry *autosave_list_orphans(Pool *pool, size_t *count)
{
    const char *state = get_state_directory(pool, false);
    DIR *stream = state ? opendir(state) : nullptr;
    AutosaveEntry *orphans = NEW(pool, AutosaveEntry, 1);
    *count = 0;
    if (!stream)
        return orphans;
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
            read_orphan(pool, pool_format(pool, "%s/%s", state, entry->d_name), &orphans[*count]))
            orphans = RESIZE(pool, AutosaveEntry, orphans, ++*count + 1);
    closedir(stream);
    qsort(orphans, *count, sizeof *orphans, compare_newest_first);
    return orphans;
}
