# Parts enforce the boundaries between folders: an include that crosses one fails to compile.
#
#   busway_part(<folder> IN <target> [USES <part>...] [EXPORTS <header>...])
#
# declares that the sources directly in <folder> (not its subfolders) are a part of <target>, which
# is a library or a program. <folder> is relative to the calling CMakeLists.txt, and may be ".".
#
#   USES     The parts that this one depends on, each by its path from the root, as in bus/event.
#            What they use is visible too. Parts may not use each other in a circle.
#   EXPORTS  The headers of the folder that other parts may include. Patterns such as *.h work.
#
# A part also sees what <target> sees: public headers, generated headers, third-party libraries and
# compile definitions. Set those on <target>.
#
# Each part is an object library whose include path holds folders of symbolic links, under parts/ in
# the build tree, instead of the root of the project.
function(busway_part folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" IN "USES;EXPORTS")
  if(NOT arg_IN OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: busway_part(<folder> IN <target> [USES ...] [EXPORTS ...])")
  endif()
  get_filename_component(folder "${folder}" ABSOLUTE)
  file(RELATIVE_PATH part "${PROJECT_SOURCE_DIR}" "${folder}")
  busway_part_target(target ${part})

  file(GLOB headers CONFIGURE_DEPENDS "${folder}/*.h")
  set(exported "")
  foreach(pattern IN LISTS arg_EXPORTS)
    file(GLOB matches "${folder}/${pattern}")
    if(NOT matches)
      message(FATAL_ERROR "${part} exports ${pattern}, which does not exist")
    endif()
    list(APPEND exported ${matches})
  endforeach()
  busway_link_headers(${target}/own ${part} ${headers})
  busway_link_headers(${target}/exported ${part} ${exported})

  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cc")
  if(CMAKE_BUILD_TYPE MATCHES "^(Lint|Sanitize)$")
    # These builds are quickest with few, large units, so the sources go straight into the library.
    add_library(${target} INTERFACE)
  elseif(sources)
    add_library(${target} OBJECT ${sources})
  else()
    # A folder of headers alone is checked by compiling them.
    list(TRANSFORM headers REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE includes)
    string(JOIN "" includes ${includes})
    file(CONFIGURE OUTPUT ${target}.cc CONTENT "${includes}")
    add_library(${target} OBJECT "${CMAKE_CURRENT_BINARY_DIR}/${target}.cc")
  endif()
  set_target_properties(${target} PROPERTIES
    BUSWAY_IN ${arg_IN} BUSWAY_USES "${arg_USES}" BUSWAY_SOURCES "${sources}")
  set_property(GLOBAL APPEND PROPERTY BUSWAY_PARTS ${part})
endfunction()

# The target of the part bus/event is busway_part_bus_event.
function(busway_part_target result part)
  string(MAKE_C_IDENTIFIER "busway_part_${part}" target)
  set(${result} ${target} PARENT_SCOPE)
endfunction()

# Fills the include folder parts/<name> with links to the given headers of a part.
function(busway_link_headers name part)
  set(root "${PROJECT_BINARY_DIR}/parts/${name}")
  file(REMOVE_RECURSE "${root}")
  file(MAKE_DIRECTORY "${root}/${part}")
  foreach(header IN LISTS ARGN)
    cmake_path(GET header FILENAME file)
    file(CREATE_LINK "${header}" "${root}/${part}/${file}" SYMBOLIC)
  endforeach()
endfunction()

# The include folders of every part that `part` uses, directly or not.
function(busway_used_folders result part)
  busway_part_target(target ${part})
  get_property(pending TARGET ${target} PROPERTY BUSWAY_USES)
  set(folders "")
  while(pending)
    list(POP_FRONT pending used)
    busway_part_target(target ${used})
    set(folder "${PROJECT_BINARY_DIR}/parts/${target}/exported")
    if(used STREQUAL part)
      message(FATAL_ERROR "${part} is in a circle of parts that use each other")
    elseif(NOT TARGET ${target})
      message(FATAL_ERROR "${part} uses ${used}, which is not a part")
    elseif(NOT folder IN_LIST folders)
      list(APPEND folders "${folder}")
      get_property(indirect TARGET ${target} PROPERTY BUSWAY_USES)
      list(APPEND pending ${indirect})
    endif()
  endwhile()
  set(${result} ${folders} PARENT_SCOPE)
endfunction()

# Gives a part the settings of the library that it is in, and gives the library the part's objects.
function(busway_connect_part part)
  busway_part_target(target ${part})
  get_property(library TARGET ${target} PROPERTY BUSWAY_IN)
  get_property(sources TARGET ${target} PROPERTY BUSWAY_SOURCES)
  get_property(library_sources TARGET ${library} PROPERTY SOURCES)
  list(REMOVE_ITEM library_sources ${sources})
  set_property(TARGET ${library} PROPERTY SOURCES ${library_sources})
  if(CMAKE_BUILD_TYPE MATCHES "^(Lint|Sanitize)$")
    target_sources(${library} PRIVATE ${sources})
    return()
  endif()
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:${target}>)

  foreach(property COMPILE_DEFINITIONS COMPILE_FEATURES COMPILE_OPTIONS LINK_LIBRARIES
      POSITION_INDEPENDENT_CODE UNITY_BUILD UNITY_BUILD_BATCH_SIZE)
    get_property(value TARGET ${library} PROPERTY ${property})
    set_property(TARGET ${target} PROPERTY ${property} ${value})
  endforeach()
  if(BUILD_SHARED_LIBS)
    set_property(TARGET ${target} PROPERTY POSITION_INDEPENDENT_CODE ON)
  endif()
  get_property(generators TARGET ${library} PROPERTY MANUALLY_ADDED_DEPENDENCIES)
  if(generators)
    add_dependencies(${target} ${generators})
  endif()

  busway_used_folders(used ${part})
  get_property(shared TARGET ${library} PROPERTY INCLUDE_DIRECTORIES)
  list(REMOVE_ITEM shared "${PROJECT_SOURCE_DIR}")
  target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}/parts/${target}/own" ${used})
  foreach(folder IN LISTS shared)
    # Only the project's public headers get warnings. The rest is generated or third-party code.
    if(folder MATCHES "BUILD_INTERFACE")
      target_include_directories(${target} PRIVATE "${folder}")
    else()
      target_include_directories(${target} SYSTEM PRIVATE "${folder}")
    endif()
  endforeach()
endfunction()

# The root CMakeLists.txt calls this once every part and library is declared.
function(busway_connect_parts)
  get_property(parts GLOBAL PROPERTY BUSWAY_PARTS)
  foreach(part IN LISTS parts)
    busway_connect_part(${part})
  endforeach()
endfunction()
