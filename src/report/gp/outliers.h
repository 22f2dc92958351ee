/* Names the gross outliers of the GP study's data in a reply. */
#pragma once

#include "workflow/gp/model.h"

/* Adds a warning and the JSON key "outliers". `outliers` refers to the data of call->study. */
void warn_about_outliers(Call *call, Outliers outliers);
