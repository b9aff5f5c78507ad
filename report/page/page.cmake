# Sets page_template. The page holds a copy of D3, which is taken from this machine.
find_file(JSI_D3 d3.min.js PATHS /usr/share/nodejs/d3/dist NO_CMAKE_FIND_ROOT_PATH DOC "The d3.min.js of D3 5")
if(JSI_D3)
    get_filename_component(d3_folder ${JSI_D3} DIRECTORY)
    find_file(JSI_D3_LICENCE NAMES LICENSE copyright PATHS ${d3_folder}/.. /usr/share/doc/node-d3
              NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "D3's licence, which goes into each page")
endif()
if(JSI_D3 AND JSI_D3_LICENCE)
    # Each after those that it imports.
    set(page_parts text.js state.js elements.js table.js charts.js flames.js speeds.js selection.js map.js detail.js
                   verdict.js ranks.js sections.js tree.js functions.js waits.js store.js scaling.js main.js)
    list(TRANSFORM page_parts PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
    list(PREPEND page_parts ${JSI_D3} ${JSI_D3_LICENCE})
else()
    message(STATUS "D3 or its licence was not found (node-d3 on Debian): `jsireport html` will write no page")
endif()
add_custom_command(OUTPUT page_template.c
                   COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_LIST_DIR}/embed.py page_template.c ${page_parts}
                   DEPENDS page/embed.py page/page.html page/page.css ${page_parts} VERBATIM)
set(page_template page_template.c)
