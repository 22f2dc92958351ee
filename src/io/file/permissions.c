#include "io/file/permissions.h"

#include <acl/libacl.h>
#include <errno.h>
#include <linux/limits.h>
#include <sys/acl.h>
#include <sys/xattr.h>
#include <unistd.h>

/* ACL_READ, ACL_WRITE and ACL_EXECUTE have the values of one octal digit of a mode. */
static mode_t get_rights(acl_entry_t entry)
{
    acl_permset_t set;
    mode_t rights = 0;
    acl_get_permset(entry, &set);
    for (acl_perm_t right = ACL_EXECUTE; right <= ACL_READ; right <<= 1)
        rights |= acl_get_perm(set, right) == 1 ? right : 0;
    return rights;
}

static void set_rights(acl_entry_t entry, mode_t rights)
{
    acl_permset_t set;
    acl_get_permset(entry, &set);
    acl_clear_perms(set);
    acl_add_perm(set, rights);
}

static bool has_qualifier(acl_entry_t entry, id_t id)
{
    id_t *qualifier = acl_get_qualifier(entry);
    const bool same = qualifier && *qualifier == id;
    acl_free(qualifier);
    return same;
}

static bool add_named_entry(acl_t *acl, acl_tag_t tag, id_t id, mode_t rights)
{
    acl_entry_t entry;
    if (acl_create_entry(acl, &entry) != 0 || acl_set_tag_type(entry, tag) != 0 ||
        acl_set_qualifier(entry, &id) != 0)
        return false;
    set_rights(entry, rights);
    return true;
}

/* Rewrites the ACL of `old` so that it grants the same access on a file owned as `new` is. */
static bool transfer_ownership_entries(acl_t *acl, const struct stat *old, const struct stat *new)
{
    const bool owner_changed = new->st_uid != old->st_uid,
               group_changed = new->st_gid != old->st_gid;
    const mode_t mask = old->st_mode >> 3 & 7; /* the group bits show the mask, if there is one */
    mode_t old_group_rights = 0;
    acl_entry_t entry;
    for (int which = ACL_FIRST_ENTRY; acl_get_entry(*acl, which, &entry) == 1;
         which = ACL_NEXT_ENTRY) {
        acl_tag_t tag;
        acl_get_tag_type(entry, &tag);
        /* Linux ignores an ACL whose mask is empty, and then treats the old group as others. */
        if (tag == ACL_OTHER && group_changed)
            set_rights(entry, get_rights(entry) & old_group_rights);
        if (tag != ACL_USER && tag != ACL_GROUP && tag != ACL_GROUP_OBJ)
            continue;
        /* The mask is recalculated below, so its limit moves into the entries. */
        const mode_t rights = get_rights(entry) & mask;
        const bool is_old_group =
            group_changed &&
            (tag == ACL_GROUP_OBJ || (tag == ACL_GROUP && has_qualifier(entry, old->st_gid)));
        const bool is_old_owner =
            owner_changed && tag == ACL_USER && has_qualifier(entry, old->st_uid);
        old_group_rights |= is_old_group ? rights : 0;
        set_rights(entry, is_old_group ? 0 : rights);
        if (is_old_owner || (is_old_group && tag == ACL_GROUP))
            acl_delete_entry(*acl, entry);
    }
    return (!owner_changed || add_named_entry(acl, ACL_USER, old->st_uid, old->st_mode >> 6 & 7)) &&
           (!group_changed || add_named_entry(acl, ACL_GROUP, old->st_gid, old_group_rights)) &&
           acl_calc_mask(acl) == 0;
}

/* For a file system without POSIX ACLs. NFSv4 has ACLs of its own, in an extended attribute. */
static bool copy_mode(int file, const char *old_path, const struct stat *old, bool same_group)
{
    static const char nfs4_name[] = "system.nfs4_acl";
    /* Under another group, members of the old one count as others, and others may be members. */
    const mode_t mode = old->st_mode & 0777, common = mode >> 3 & mode & 7;
    /* A file system without modes refuses this, and gives all its files the same rights. */
    fchmod(file, same_group ? mode : (mode & 0700) | common << 3 | common);
    char nfs4_acl[XATTR_SIZE_MAX];
    const ssize_t size = same_group ? getxattr(old_path, nfs4_name, nfs4_acl, sizeof nfs4_acl) : 0;
    return size <= 0 || fsetxattr(file, nfs4_name, nfs4_acl, (size_t)size, 0) == 0;
}

bool copy_permissions(int file, const char *old_path, const struct stat *old)
{
    struct stat new;
    const bool same_ownership = fchown(file, old->st_uid, old->st_gid) == 0;
    const bool same_group = same_ownership || fchown(file, (uid_t)-1, old->st_gid) == 0;
    /* Without named entries this is just the mode, and setting it removes an inherited ACL. */
    acl_t acl = acl_get_file(old_path, ACL_TYPE_ACCESS);
    const bool copied = acl && fstat(file, &new) == 0 &&
                        (same_ownership || transfer_ownership_entries(&acl, old, &new)) &&
                        acl_set_fd(file, acl) == 0;
    const int cause = errno;
    acl_free(acl);
    errno = cause;
    return copied || (cause == ENOTSUP && copy_mode(file, old_path, old, same_group));
}
