/* Tests file replacement: concurrent writers and permissions. */
#include "support/test_session.h"

#include "io/file/file.h"
#include "io/study_file/study_file.h"

#include <acl/libacl.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_text(const char *path, const char *text)
{
    SUCCEEDS(file_write(path, text, strlen(text), &error));
}

static bool wait_for_success(pid_t child)
{
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status) == 0;
}

TEST(replacement, a_stale_version_is_refused)
{
    FileVersion first = get_file_version("file"), second = first;
    SUCCEEDS(write_file_if_unchanged("file", "one", 3, &first, &error));
    ck_assert(first == get_file_version("file"));
    ck_assert(!write_file_if_unchanged("file", "two", 3, &second, &error));
    ck_assert(strstr(error.message, "changed by someone else"));
    write_text("file", "six");
    ck_assert(!write_file_if_unchanged("file", "two", 3, &first, &error));
    ck_assert_str_eq(file_read(pool, "file", 9, nullptr, &error), "six");
}

/* Forks writers that each add one observation and then save to `target` concurrently. Returns the
 * number of successful saves. */
static size_t run_concurrent_saves(const char *observe_format, const char *target)
{
    pid_t children[4];
    int barrier[2]; /* reads EOF once every writer has opened the study */
    ck_assert(pipe(barrier) == 0);
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = fork()) != 0)
            continue;
        Session *session = create_test_session(1);
        const bool saved =
            try_test_command(session, "open s.json; %s%zu", observe_format, 100 + i) &&
            close(barrier[1]) == 0 && read(barrier[0], &(char){}, 1) == 0 &&
            try_test_command(session, "save %s", target);
        _exit(!saved);
    }
    close(barrier[0]);
    close(barrier[1]);
    size_t success_count = 0;
    for (size_t i = 0; i < COUNT_OF(children); i++)
        success_count += wait_for_success(children[i]);
    return success_count;
}

TEST(replacement, every_successful_concurrent_save_is_in_the_file)
{
    for (size_t trial = 0; trial < 24; trial++) {
        const bool gp = trial % 2;
        const char *target = trial % 4 < 2 ? "s.json" : "new.json";
        unlink("new.json");
        run_test_command(create_test_session(1), "%s; save s.json overwrite=yes",
                         gp ? "grid 0:4:1" : "model factorial; factors A:2 B:2");
        const size_t success_count =
            run_concurrent_saves(gp ? "observe a@1:" : "observe 11:", target);
        Study study;
        SUCCEEDS(study_read(pool, target, &study, nullptr, &error));
        ck_assert_uint_eq(success_count, 1);
        ck_assert_uint_eq(study.gp.data->count + study.factorial.data.runs.count, 1);
    }
}

/* Sets the ACL of `path`. Returns false if the file system does not support ACLs. */
static bool set_acl(const char *path, acl_type_t type, const char *text)
{
    acl_t acl = acl_from_text(text);
    ck_assert(acl);
    const bool supported = acl_set_file(path, type, acl) == 0;
    acl_free(acl);
    return supported;
}

static const char *get_acl_text(const char *path)
{
    acl_t acl = acl_get_file(path, ACL_TYPE_ACCESS);
    char *text = acl_to_any_text(acl, nullptr, ',', TEXT_ABBREVIATE | TEXT_NUMERIC_IDS);
    const char *copy = pool_copy_string(pool, text);
    acl_free(text);
    acl_free(acl);
    return copy;
}

TEST(replacement, the_acl_is_kept_and_a_default_acl_is_not_inherited)
{
    static const char *const acls[] = {"u::rw-,u:4001:rw-,g::---,m::rw-,o::---",
                                       "u::rw-,g::r--,o::---",
                                       "u::rw-,g::rw-,g:4002:---,m::r--,o::r--"};
    static const char *const commands[] = {"save", "export data", "export script"};
    Session *session = create_test_session(1);
    run_test_command(session, "load theoph");
    ck_assert(mkdir("shared", 0700) == 0);
    if (!set_acl("shared", ACL_TYPE_DEFAULT, "u::rwx,u:4003:rwx,g::rwx,m::rwx,o::r-x"))
        return;
    write_text("shared/file", "old");
    for (size_t a = 0; a < COUNT_OF(acls); a++)
        for (size_t c = 0; c < COUNT_OF(commands); c++) {
            ck_assert(set_acl("shared/file", ACL_TYPE_ACCESS, acls[a]));
            run_test_command(session, "%s shared/file overwrite=yes", commands[c]);
            ck_assert_str_eq(get_acl_text("shared/file"), acls[a]);
        }
}

/* Requires root, to change the UID and GID of the test file and the child process. */
TEST(replacement, ownership_change_grants_no_new_permissions)
{
    constexpr id_t owner = 4000;
    constexpr id_t writer = 4001;
    write_text("file", "old");
    if (chown("file", owner, owner) != 0 ||
        !set_acl("file", ACL_TYPE_ACCESS, "u::rw-,u:4001:rw-,u:4002:rwx,g::r--,m::rw-,o::---"))
        return;
    struct stat status;
    write_text("file", "by root");
    ck_assert(stat("file", &status) == 0 && status.st_uid == owner && status.st_gid == owner);
    ck_assert(chmod(".", 0777) == 0);
    const pid_t child = fork();
    if (child == 0)
        _exit(setgroups(0, nullptr) != 0 || setgid(writer) != 0 || setuid(writer) != 0 ||
              !file_write("file", "new", 3, &error));
    ck_assert(wait_for_success(child));
    ck_assert_str_eq(get_acl_text("file"),
                     "u::rw-,u:4000:rw-,u:4001:rw-,u:4002:rw-,g::---,g:4000:r--,m::rw-,o::---");
}
