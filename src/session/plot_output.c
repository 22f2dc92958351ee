
#include "context/result_items.h"
#include "plot/gnuplot.h"
#include "plot/text_plot.h"
#include "report/common/render.h"
#include "session/output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DESTINATION_NAMES "text|sixel|window"

typedef enum {
    PLOT_TO_TEXT,
    PLOT_TO_SIXEL,
    PLOT_TO_WINDOW,
} PlotDestination;

constexpr int MIN_PIXELS = 200;
constexpr int MAX_PIXELS = 8000;
constexpr int DEFAULT_CELL_WIDTH = 10; /* pixels */
constexpr int DEFAULT_CELL_HEIGHT = 20;
constexpr int SIXEL_BAND_HEIGHT = 6; /* the image height is rounded up to a multiple of this */

const Option plot_options[] = {
    {"to", VALUE_FILE, "a .png, .svg or .pdf file, or a place on the screen", DESTINATION_NAMES},
    {"width", VALUE_COUNT, "in pixels, or in characters for text", nullptr},
    {"height", VALUE_COUNT, "in pixels, or in lines for text", nullptr},
    OVERWRITE_OPTION,
    {},
};

/* Moves the last item first: notes are added while a figure is built, but displayed after it. */
static void move_last_to_front(Result *result)
{
    const ResultItem last = result->items[result->count - 1];
    memmove(result->items + 1, result->items, (result->count - 1) * sizeof last);
    result->items[0] = last;
}

static bool read_image_size(const Call *call, ImageOptions *shape)
{
    shape->width = option_get_count(call, "width", shape->width);
    shape->height = option_get_count(call, "height", shape->height);
    const size_t sides[] = {shape->width, shape->height};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (sides[i] && (sides[i] < MIN_PIXELS || sides[i] > MAX_PIXELS))
            return FAIL(call->error, "an image's width and height are from %d to %d pixels",
                        MIN_PIXELS, MAX_PIXELS);
    return true;
}

static bool plot_to_file(Call *call, const Figure *figure, const char *path)
{
    static const char *const extensions[] = {
        [IMAGE_PNG] = ".png", [IMAGE_SVG] = ".svg", [IMAGE_PDF] = ".pdf"};
    const char *extension = strrchr(path, '.');
    size_t format = 0;
    while (format < COUNT_OF(extensions) &&
           (!extension || strcasecmp(extension, extensions[format]) != 0))
        format++;
    if (format == COUNT_OF(extensions))
        return FAIL(call->error,
                    "to= takes a file that ends in .png, .svg or .pdf, or one of text, sixel and "
                    "window, not '%s'",
                    path);
    ImageOptions shape = {.format = (ImageFormat)format};
    StringBuffer image = {.pool = call->scratch};
    if (!read_image_size(call, &shape) ||
        !gnuplot_render_image(figure, shape, call->monitor, &image, call->error))
        return false;
    if (shape.format == IMAGE_PNG)
        append_png_checksum(&image);
    else if (shape.format == IMAGE_SVG)
        append_checksum_comment(&image, "<!-- ", " -->");
    else
        append_checksum_comment(&image, "% ", "");
    if (!call_write_file(call, path, OUTPUT_CHECKSUMMED, image.bytes, image.length))
        return false;
    result_add_note(call->result, "Wrote %s.", path);
    move_last_to_front(call->result);
    result_add_string(call->result, "file", nullptr, path);
    return true;
}

static size_t count_available_rows(const Call *call)
{
    const FrontEnd *front_end = &call->session->front_end;
    const size_t text_rows = render_text(call->scratch, call->result, front_end->width).count;
    return front_end->height > text_rows ? front_end->height - text_rows : 1;
}

static bool plot_to_text(Call *call, const Figure *figure)
{
    const FrontEnd *front_end = &call->session->front_end;
    if (figure->caption) {
        result_add_note(call->result, "%s", figure->caption);
        move_last_to_front(call->result);
    }
    const char *picture =
        text_plot_render(call->scratch, figure, option_get_count(call, "width", front_end->width),
                         option_get_count(call, "height", count_available_rows(call)),
                         front_end->graphics != GRAPHICS_PLAIN, call->monitor, call->error);
    if (!picture)
        return false;
    result_add_picture(call->result, PICTURE_TEXT, picture);
    move_last_to_front(call->result);
    return true;
}

static bool plot_to_sixel(Call *call, const Figure *figure)
{
    const FrontEnd *front_end = &call->session->front_end;
    const size_t available_width =
        front_end->width * (front_end->cell_width ? front_end->cell_width : DEFAULT_CELL_WIDTH);
    const size_t available_height =
        count_available_rows(call) *
        (front_end->cell_height ? front_end->cell_height : DEFAULT_CELL_HEIGHT);
    const double width =
        fmax(MIN_PIXELS, fmin((double)available_width, 2 * (double)available_height));
    const double height =
        fmax(MIN_PIXELS, fmin((double)available_height - SIXEL_BAND_HEIGHT, 0.625 * width));
    ImageOptions shape = {IMAGE_SIXEL, (size_t)width, (size_t)height};
    StringBuffer image = {.pool = call->scratch};
    if (!read_image_size(call, &shape) ||
        !gnuplot_render_image(figure, shape, call->monitor, &image, call->error))
        return false;
    /* Strip gnuplot's cursor movements around the image; the front end positions the cursor. */
    const char *start = strstr(image.bytes, "\033P"),
               *end = start ? strstr(start, "\033\\") : nullptr;
    if (!end)
        return FAIL(call->error, "gnuplot drew no sixel image");
    result_add_picture(call->result, PICTURE_SIXEL,
                       pool_format(call->scratch, "%.*s", (int)(end + 2 - start), start));
    move_last_to_front(call->result);
    return true;
}

static bool plot_to_window(Call *call, const Figure *figure)
{
    if (!gnuplot_open_window(figure, call->monitor, call->error))
        return false;
    result_add_note(call->result, "The plot is open in a window.");
    return true;
}

/* Tries sixel, then falls back to text. A window opens in addition to the text, which stays in the
 * transcript. */
static bool plot_to_screen(Call *call, const Figure *figure)
{
    const FrontEnd *front_end = &call->session->front_end;
    const char *preference = getenv("NEXTRUN_PLOT");
    const int destination =
        preference && front_end->interactive ? choice_find(DESTINATION_NAMES, preference) : -1;
    const bool sixel =
        destination == PLOT_TO_SIXEL || (destination < 0 && front_end->graphics == GRAPHICS_SIXEL);
    if (sixel && plot_to_sixel(call, figure))
        return true;
    if (!plot_to_text(call, figure))
        return false;
    if (front_end->interactive && (destination == PLOT_TO_WINDOW || destination < 0))
        gnuplot_open_window(figure, call->monitor, nullptr);
    return true;
}

bool output_figure(Call *call, const Figure *figure)
{
    const char *to = option_get_text(call, "to", nullptr);
    if (figure->title)
        result_add_string(call->result, "title", nullptr, figure->title);
    if (!to)
        return plot_to_screen(call, figure);
    switch (choice_find(DESTINATION_NAMES, to)) {
    case PLOT_TO_TEXT:
        return plot_to_text(call, figure);
    case PLOT_TO_SIXEL:
        return plot_to_sixel(call, figure);
    case PLOT_TO_WINDOW:
        return plot_to_window(call, figure);
    default:
        return plot_to_file(call, figure, to);
    }
}
