#ifndef TEST_SINK_RECIPES_H
#define TEST_SINK_RECIPES_H

#include "outputs.h"

/* Runs commands as from the top of a checkout, with our programs and test_folder() on PATH. All
 * must succeed. Returns their output, errors included. */
const char *test_run_script(const char *commands);

/* The same for a shell block of docs/tools.md: that of the given number, from 0, after `heading`.
 */
const char *test_run_recipe(const char *heading, unsigned number);

#endif
