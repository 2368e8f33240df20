# Only the `fuzz` preset can link this; elsewhere it is here for the linter.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE silt_core silt_internal ZLIB::ZLIB)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES fuzzer)
  # The parsers without the rest of silt::sql, which would double the build's time.
  silt_sources(sources sql)
  target_sources(fuzzer PRIVATE ${sources} "${PROJECT_SOURCE_DIR}/src/engine/quote.cpp"
                                "${PROJECT_SOURCE_DIR}/src/load/text/text_layout.cpp")
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
