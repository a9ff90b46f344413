pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC kith_static PkgConfig::cmocka)
target_compile_definitions(test_support PUBLIC KITH_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
                                               KITH_PROGRAM="${PROJECT_BINARY_DIR}/kith")

# Each test_*.c is one cmocka program.
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(program IN LISTS programs)
  get_filename_component(name ${program} NAME_WE)
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT ASAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/asan.supp)
endforeach()
