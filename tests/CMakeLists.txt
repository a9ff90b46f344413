pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC kith_static PkgConfig::cmocka)
target_compile_definitions(test_support PUBLIC KITH_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
                                               KITH_PROGRAM="${PROJECT_BINARY_DIR}/kith")
if(KITH_MPI AND MPI_C_FOUND)
  target_compile_definitions(test_support PUBLIC KITH_MPIRUN="${MPIEXEC_EXECUTABLE}")
endif()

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

foreach(name malloc posix_memalign vasprintf open_memstream mmap json_loadb kith_task_run)
  target_link_options(test_faults PRIVATE -Wl,--wrap=${name})
endforeach()

add_library(fuzz_targets STATIC fuzz/targets.c ../cli/serve/infer.c ../cli/serve/tensors.c
                                ../cli/serve/models.c)
target_include_directories(fuzz_targets PUBLIC ../cli)
target_link_libraries(fuzz_targets PUBLIC test_support)
target_link_libraries(test_damage PRIVATE fuzz_targets)

add_executable(kith_fuzz EXCLUDE_FROM_ALL fuzz/main.c) # See `make fuzz`.
target_link_libraries(kith_fuzz PRIVATE fuzz_targets)
target_link_options(kith_fuzz PRIVATE -fsanitize=fuzzer)
