/* Libraries of outside tools. */
#ifndef JTS_OS_PLUGIN_H
#define JTS_OS_PLUGIN_H

/* Loads the library for good. NULL if it or the function is missing. */
void *jts_os_plugin_function(const char *path, const char *name);

#endif
