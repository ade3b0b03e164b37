add_executable(latticework-bench
  abe_study.cpp
  disturbance.cpp
  index.cpp
  lab.cpp
  lwe_peks_study.cpp
  machine.cpp
  main.cpp
  ntt_study.cpp
  options.cpp
  peks_studies.cpp
  polynomials.cpp
  rank_abe_study.cpp
  rhibe_study.cpp
  search_studies.cpp
  yardsticks.cpp)
target_link_libraries(latticework-bench PRIVATE latticework latticework_cli11 latticework_nlohmann_json)
share_headers(latticework-bench)
# CLI11 takes three times as long to compile at full optimisation, and nothing here is timed.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -Og SKIP_PRECOMPILE_HEADERS ON)
# Beside the CUDA library, where that is built.
set_target_properties(latticework-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

set(commit unknown)
if(EXISTS ${PROJECT_SOURCE_DIR}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=* ERROR_QUIET
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(EXISTS ${PROJECT_SOURCE_DIR}/.git/logs/HEAD)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.git/logs/HEAD)
endif()
set_source_files_properties(machine.cpp PROPERTIES COMPILE_DEFINITIONS LATTICEWORK_COMMIT="${commit}")

if(SKBUILD)
  add_dependencies(_native latticework-bench)
  install(TARGETS latticework-bench DESTINATION latticework)
endif()
