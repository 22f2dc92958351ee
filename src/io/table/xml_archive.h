/* Streams the XML parts of a zip archive, in bounded time and memory. */
#pragma once

#include "base/monitor.h"
#include "base/text.h"

typedef struct XmlArchive XmlArchive;

/* Element names have no namespace prefix. A callback returns false to stop parsing. `end_element`
 * may be nullptr; its `text` is the character data since the last start tag. */
typedef struct {
    bool (*start_element)(void *context, const char *name, const char **attributes);
    bool (*end_element)(void *context, const char *name, const char *text, size_t length);
} XmlHandlers;

/* The archive is closed with `pool`, and reports all later failures in `error`. `bytes` must
 * outlive it. Its parts may expand to `max_expanded_size` bytes in total. */
[[nodiscard]] XmlArchive *archive_open(Pool *pool, const char *bytes, size_t size,
                                       size_t max_expanded_size, Monitor *monitor, Error *error);

/* True if the path of a part matches the glob `pattern`. */
bool archive_has_part(const XmlArchive *archive, const char *pattern);

/* Returns false if the part is invalid, or if a callback stopped parsing. */
[[nodiscard]] bool archive_parse_part(XmlArchive *archive, const char *path,
                                      const XmlHandlers *handlers, void *context);

/* The value of attribute `name`, with any namespace prefix; "" if it is absent. */
const char *xml_get_attribute(const char **attributes, const char *name);
