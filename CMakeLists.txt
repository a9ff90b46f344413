cmake_minimum_required(VERSION 3.25)
project(kith LANGUAGES C)

option(KITH_WERROR "Treat warnings as errors" OFF)
option(KITH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(KITH_TESTS "Build the tests" ON)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(OpenMP REQUIRED)
find_package(dnnl 3.13 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(readers REQUIRED IMPORTED_TARGET adbc-driver-manager libzip libxxhash)
find_library(KITH_DUCKDB duckdb REQUIRED) # Loaded on demand, never linked.

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -fno-math-errno $<$<BOOL:${KITH_WERROR}>:-Werror>)
if(KITH_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g -O1)
  add_link_options(-fsanitize=address,undefined)
endif()

# What code inside the library compiles and links with.
add_library(kith_inside INTERFACE)
target_include_directories(kith_inside INTERFACE include src)
target_link_libraries(kith_inside INTERFACE OpenMP::OpenMP_C DNNL::dnnl PkgConfig::jansson
                                            PkgConfig::readers m)

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c)
add_library(kith_objects OBJECT ${sources})
target_link_libraries(kith_objects PUBLIC kith_inside)
target_compile_definitions(kith_objects PRIVATE KITH_DUCKDB_LIBRARY="${KITH_DUCKDB}")

# Tests and benchmarks reach hidden functions through the static library.
add_library(kith_static STATIC $<TARGET_OBJECTS:kith_objects>)
target_link_libraries(kith_static PUBLIC kith_inside)

if(KITH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
