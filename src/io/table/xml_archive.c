#include "io/table/xml_archive.h"

#include <expat.h>
#include <fnmatch.h>
#include <string.h>
#include <zip.h>

constexpr int BLOCK_SIZE = 1 << 16;
constexpr size_t MAX_TOKEN_LENGTH = 1000000; /* bytes in one tag or text node */
constexpr size_t MAX_ELEMENT_DEPTH = 100;

struct XmlArchive {
    zip_t *zip;
    size_t max_expanded_size, expanded_size;
    Monitor *monitor;
    Error *error;
};

typedef struct {
    XML_Parser parser;
    const XmlHandlers *handlers;
    void *context;
    Error *error;
    StringBuffer text;
    size_t depth, bytes_since_tag;
    bool is_stopped;
} XmlStream;

static void discard_zip(void *zip)
{
    zip_discard(zip);
}

XmlArchive *archive_open(Pool *pool, const char *bytes, size_t size, size_t max_expanded_size,
                         Monitor *monitor, Error *error)
{
    zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *source = zip_source_buffer_create(bytes, size, 0, &cause);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : nullptr;
    zip_error_fini(&cause);
    if (!zip) {
        zip_source_free(source);
        error_set(error, "its zip archive is damaged or truncated");
        return nullptr;
    }
    pool_defer(pool, discard_zip, zip);
    return COPY(pool, XmlArchive, (&(XmlArchive){zip, max_expanded_size, 0, monitor, error}), 1);
}

bool archive_has_part(const XmlArchive *archive, const char *pattern)
{
    for (zip_int64_t i = zip_get_num_entries(archive->zip, 0); i-- > 0;) {
        const char *path = zip_get_name(archive->zip, (zip_uint64_t)i, ZIP_FL_ENC_RAW);
        if (path && fnmatch(pattern, path, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static const char *skip_namespace_prefix(const char *name)
{
    for (const char *cursor = name; *cursor; cursor++)
        if (*cursor == ':')
            return cursor + 1;
    return name;
}

const char *xml_get_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2) {
        const char *key = skip_namespace_prefix(*attributes);
        if (*key == *name && strcmp(key, name) == 0 && strncmp(*attributes, "xmlns", 5) != 0)
            return attributes[1];
    }
    return "";
}

static void stop_stream(XmlStream *stream)
{
    stream->is_stopped = true;
    XML_StopParser(stream->parser, XML_FALSE);
}

static void handle_start_tag(void *context, const char *name, const char **attributes)
{
    XmlStream *stream = context;
    stream->text.length = stream->bytes_since_tag = 0;
    if (++stream->depth > MAX_ELEMENT_DEPTH)
        error_set(stream->error, "its XML is nested more than %zu deep", MAX_ELEMENT_DEPTH);
    if (stream->is_stopped || stream->depth > MAX_ELEMENT_DEPTH ||
        !stream->handlers->start_element(stream->context, skip_namespace_prefix(name), attributes))
        stop_stream(stream);
}

static void handle_end_tag(void *context, const char *name)
{
    XmlStream *stream = context;
    const StringBuffer *text = &stream->text;
    stream->depth--;
    if (!stream->is_stopped && stream->handlers->end_element &&
        !stream->handlers->end_element(stream->context, skip_namespace_prefix(name),
                                       text->length ? text->bytes : "", text->length))
        stop_stream(stream);
}

static void handle_text(void *context, const char *text, int length)
{
    buffer_append_bytes(&((XmlStream *)context)->text, text, (size_t)length);
}

/* Workbooks have no DTD, and its entities could expand without bound. */
static void reject_doctype(void *context, const char *, const char *, const char *, int)
{
    XmlStream *stream = context;
    error_set(stream->error, "its XML has a document type declaration");
    stop_stream(stream);
}

static bool feed_stream(XmlArchive *archive, XmlStream *stream, zip_file_t *file,
                        const zip_stat_t *part)
{
    Error *error = archive->error;
    for (size_t offset = 0;;) {
        void *block = XML_GetBuffer(stream->parser, BLOCK_SIZE);
        if (!block)
            return FAIL(error, "there is not enough memory to parse %.60s", part->name);
        const zip_int64_t size = zip_fread(file, block, BLOCK_SIZE);
        if (size < 0 || (offset += (size_t)size) > part->size)
            return FAIL(error, "its part %.60s is damaged", part->name);
        archive->expanded_size += (size_t)size;
        if ((stream->bytes_since_tag += (size_t)size) > MAX_TOKEN_LENGTH)
            return FAIL(error, "its part %.60s has an element longer than the limit of %zu bytes",
                        part->name, MAX_TOKEN_LENGTH);
        if (XML_ParseBuffer(stream->parser, (int)size, !size) != XML_STATUS_OK)
            return !stream->is_stopped && FAIL(error, "its part %.60s is damaged (%s)", part->name,
                                               XML_ErrorString(XML_GetErrorCode(stream->parser)));
        if (!size)
            return true;
        if (!monitor_report_progress(archive->monitor, "reading",
                                     (double)offset / (double)part->size, error))
            return false;
    }
}

bool archive_parse_part(XmlArchive *archive, const char *path, const XmlHandlers *handlers,
                        void *context)
{
    zip_stat_t part;
    if (zip_stat(archive->zip, path, ZIP_FL_NOCASE, &part) != 0)
        return FAIL(archive->error, "it is damaged: its part %.60s is missing", path);
    if (part.size > archive->max_expanded_size - archive->expanded_size)
        return FAIL(archive->error, "it unpacks to more than the limit of %zu MB",
                    archive->max_expanded_size / 1000000);
    zip_file_t *file = zip_fopen_index(archive->zip, part.index, 0);
    if (!file)
        return FAIL(archive->error, "its part %.60s is damaged or encrypted", path);
    SCOPED_POOL(pool);
    XmlStream stream = {XML_ParserCreate(nullptr), handlers, context, archive->error,
                        .text.pool = pool};
    if (!stream.parser)
        exit_out_of_memory();
    XML_SetUserData(stream.parser, &stream);
    XML_SetElementHandler(stream.parser, handle_start_tag, handle_end_tag);
    XML_SetCharacterDataHandler(stream.parser, handle_text);
    XML_SetStartDoctypeDeclHandler(stream.parser, reject_doctype);
    const bool ok = feed_stream(archive, &stream, file, &part);
    XML_ParserFree(stream.parser);
    zip_fclose(file);
    return ok;
}
