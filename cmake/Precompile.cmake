# Parsing the libraries' headers anew would take more than half of each file's time, so Clang gets
# them precompiled. CMake's own precompiled headers name their build folder, which keeps ccache from
# sharing objects between checkouts and with the wheel's build; these lie in SILT_DOWNLOAD_DIR.
set(SILT_COMMON_HEADERS
    algorithm chrono condition_variable deque filesystem format functional list map mutex set thread
    variant arrow/array.h arrow/builder.h arrow/record_batch.h arrow/scalar.h arrow/table.h)

# Compiles `target` with the option `level`. Further arguments are more headers for it to include.
function(silt_compile target level)
  target_compile_options(${target} PRIVATE ${level})
  if(NOT SILT_PRECOMPILE OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    return()
  endif()
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}")
  get_target_property(arrow_headers Arrow::arrow_shared INTERFACE_INCLUDE_DIRECTORIES)
  list(APPEND flags ${level} -std=gnu++20 -fPIC -fvisibility-inlines-hidden
       -isystem${duckdb_dir}/src/include -isystem${arrow_headers})
  set(lines ${ARGN} ${SILT_COMMON_HEADERS})
  list(TRANSFORM lines REPLACE ".+" "#include <\\0>\n")
  list(JOIN lines "" text)
  file(SHA1 "${PROJECT_SOURCE_DIR}/environment.yml" versions)
  string(SHA1 name "${CMAKE_CXX_COMPILER} ${CMAKE_CXX_COMPILER_VERSION} ${versions} ${flags} ${text}")
  set(header "${SILT_DOWNLOAD_DIR}/precompiled/${name}.h")
  if(NOT EXISTS "${header}.pch")
    file(WRITE "${header}" "#pragma once\n${text}")
    execute_process(
      COMMAND ${CMAKE_CXX_COMPILER} ${flags} -fpch-instantiate-templates -Xclang -fno-pch-timestamp
              -x c++-header "${header}" -o "${header}.pch" COMMAND_ERROR_IS_FATAL ANY)
  endif()
  target_compile_options(${target} PRIVATE -fPIC "SHELL:-include-pch '${header}.pch'")
endfunction()
