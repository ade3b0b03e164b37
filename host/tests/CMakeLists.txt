find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)  # Beside the CUDA library.

set(scheduler_tests scheduler_test.cpp shared_pass_test.cpp team_test.cpp)
add_executable(latticework_tests
  ${scheduler_tests}
  backend_test.cpp
  block_index_test.cpp
  convolution_test.cpp
  fold_test.cpp
  gadget_test.cpp
  long_convolution_test.cpp
  lwe_peks_test.cpp
  ntru_trapdoor_test.cpp
  peks_test.cpp
  rank_abe_test.cpp
  rhibe_test.cpp
  ring_test.cpp
  sampling_test.cpp
  scan_test.cpp
  sieve_test.cpp)
target_link_libraries(latticework_tests PRIVATE latticework latticework_ntl GTest::gtest_main)
share_headers(latticework_tests <random> <gtest/gtest.h>)
# The answers are compiled in, so that the program runs on other machines.
file(READ known_answers.txt answers)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS known_answers.txt)
file(CONFIGURE OUTPUT known_answers.inc CONTENT "R\"answers(@answers@)answers\"\n" @ONLY)
target_include_directories(latticework_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME host COMMAND latticework_tests)

if(TARGET latticework_shared)
  add_executable(latticework_library_tests library_test.cpp)
  target_link_libraries(latticework_library_tests PRIVATE latticework::latticework GTest::gtest_main)
  target_compile_definitions(latticework_library_tests
    PRIVATE LATTICEWORK_GOLDEN="${PROJECT_SOURCE_DIR}/python/tests/golden/v1")
  add_dependencies(latticework_tests latticework_library_tests)
  add_test(NAME library COMMAND latticework_library_tests)
endif()

# The scheduler's tests alone, for ThreadSanitizer.
add_executable(latticework_scheduler_tests EXCLUDE_FROM_ALL ${scheduler_tests})
target_link_libraries(latticework_scheduler_tests PRIVATE latticework GTest::gtest_main)
set_target_properties(latticework_scheduler_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Built only by name, since it needs valgrind's header.
add_executable(latticework_constant_time EXCLUDE_FROM_ALL constant_time.cpp)
target_link_libraries(latticework_constant_time PRIVATE latticework GTest::gtest_main)
