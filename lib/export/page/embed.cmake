# Writes page.h in the working directory: the whole page, in two parts around the profile.
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.css STYLE)
foreach(name model format flame table source main)
    file(READ ${CMAKE_CURRENT_LIST_DIR}/${name}.js text)
    string(APPEND SCRIPT "${text}\n")
endforeach()

file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)
string(REGEX MATCH "^(.*)@PROFILE@(.*)$" matched "${page}")
string(CONFIGURE "${CMAKE_MATCH_1}" before @ONLY)
string(CONFIGURE "${CMAKE_MATCH_2}" after @ONLY)

foreach(part before after)
    string(HEX "${${part}}" bytes)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND header "static const unsigned char page_${part}_profile[] = {${bytes}};\n")
endforeach()
file(WRITE page.h "${header}")
