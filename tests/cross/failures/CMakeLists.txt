jts_add_cross_test(failures SOURCES failures.c inject.c)

file(STRINGS inject.c wrappers REGEX "^[A-Z_]*WRAP[A-Z_]*\\(|^[a-z_].*__wrap_")
list(TRANSFORM wrappers REPLACE "^.*(__wrap_|WRAP[A-Z_]*\\()([a-z0-9_]+).*$" "LINKER:--wrap=\\2")
target_link_options(test-failures PRIVATE ${wrappers})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS inject.c)
