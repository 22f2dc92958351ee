/* Builds the page that `export report` writes. */
#pragma once

#include "context/call.h"

/* Withholds subject ids and individual measurements unless `with_individuals` is set. */
StringBuffer build_html_report(Call *call, bool with_individuals, size_t *plot_count);
