# A project outside the checkout. With FROM_GIT it fetches jitscope, and otherwise finds it.
cmake_minimum_required(VERSION 3.25)
project(consumer C)

if(FROM_GIT)
    include(FetchContent)
    FetchContent_Declare(jitscope GIT_REPOSITORY ${FROM_GIT} GIT_TAG main)
    FetchContent_MakeAvailable(jitscope)
else()
    find_package(jitscope 0.1 REQUIRED)
    add_executable(consumer-static main.c)
    target_link_libraries(consumer-static PRIVATE jitscope::jitscope-static)
endif()

add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE jitscope::jitscope)
