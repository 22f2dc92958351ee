/* Writes a command's output files and plots, with overwrite protection. */
#pragma once

#include "io/file/file.h"
#include "io/table/csv_writer.h"
#include "session/command.h"

/* The output type, which determines the files it may overwrite without confirmation. Empty and
 * identical files always qualify, as do non-data files written by this session. */
typedef enum {
    OUTPUT_SHEET,   /* CSV whose last column is to be filled in: overwrites a blank sheet */
    OUTPUT_DERIVED, /* CSV of computed results: overwrites a file with the same header */
    OUTPUT_DATA,    /* CSV of measurements: overwrites a file whose lines it all contains */
    /* a script, report or image with a checksum: overwrites one that is unmodified */
    OUTPUT_CHECKSUMMED,
    OUTPUT_STUDY, /* overwrites a study whose observations and issued designs are not lost */
} OutputKind;

#define OVERWRITE_OPTION {"overwrite", VALUE_BOOL, "replace the file whatever it holds", nullptr}

/* Only overwrite=, for a command's `shared_options`. */
extern const Option output_options[];

/* Writes `path` atomically. A file that `kind` does not cover is overwritten only with
 * overwrite=yes or confirmation. Call it after every step that can fail. */
[[nodiscard]] bool call_write_file(Call *call, const char *path, OutputKind kind, const char *bytes,
                                   size_t size);

/* The same, but sets *version to that of the new file, and does not record it as an output. */
[[nodiscard]] bool call_replace_file(Call *call, const char *path, OutputKind kind,
                                     const char *bytes, size_t size, FileVersion *version);

/* Writes `csv` with call_write_file and reports `count` rows, each called a `unit`. */
[[nodiscard]] bool call_write_table(Call *call, const char *path, OutputKind kind,
                                    const CsvWriter *csv, size_t count, const char *unit);

/* Appends a comment, delimited by `opening` and `closing`, with the checksum of `text`. */
void append_checksum_comment(StringBuffer *text, const char *opening, const char *closing);

/* The same for a PNG image, with a text chunk. */
void append_png_checksum(StringBuffer *png);

/* to=, width=, height= and overwrite=, which every plot command accepts. */
extern const Option plot_options[];

/* Sends `figure` to the terminal, a window or a file. */
[[nodiscard]] bool output_figure(Call *call, const Figure *figure);
