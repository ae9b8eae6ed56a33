jts_add_test(stack-descriptions SOURCES descriptions.c LINK test-stack-support)
