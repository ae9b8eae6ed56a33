/* The hottest source lines of a profile, with their text where it is at hand. */
#ifndef JTS_EXPORT_HOT_LINES_H
#define JTS_EXPORT_HOT_LINES_H

#include "export/formats.h"

/* Appends a JSON array with one {file, ticks, text} for each file. `ticks` lists
 * [line, symbol, self], and `text` lists [line, text] for those lines and the ones around them. */
jts_status jts_put_hot_lines(jts_export *job);

#endif
