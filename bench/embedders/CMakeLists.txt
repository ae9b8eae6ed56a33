if(TARGET asmjit-run)
    add_custom_target(bench-embedders)
    add_dependencies(bench-embedders asmjit-run orc-run luajit-module)
endif()
