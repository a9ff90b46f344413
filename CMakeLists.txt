cmake_minimum_required(VERSION 3.25)
project(kith LANGUAGES C)

option(KITH_WERROR "Treat warnings as errors" OFF)
option(KITH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(KITH_MPI "Build the module for mpirun, if MPI is found" ON)
option(KITH_TESTS "Build the tests" ON)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  find_library(OpenMP_gomp_LIBRARY gomp) # The one beside oneDNN, if there is one.
endif()
find_package(OpenMP REQUIRED)
find_package(dnnl 3.13 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(readers REQUIRED IMPORTED_TARGET adbc-driver-manager libzip libxxhash libzstd)
pkg_check_modules(http REQUIRED IMPORTED_TARGET libmicrohttpd)
if(KITH_MPI)
    find_package(MPI COMPONENTS C)
endif()
find_library(KITH_DUCKDB duckdb REQUIRED) # Loaded on demand, never linked.

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -fno-math-errno $<$<BOOL:${KITH_WERROR}>:-Werror>)
if(KITH_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g -O1)
  # With the old kind of search path, the sanitizers load the libstdc++ that oneDNN needs.
  add_link_options(-fsanitize=address,undefined -Wl,--disable-new-dtags)
endif()

# What code inside the library compiles and links with.
add_library(kith_inside INTERFACE)
target_include_directories(kith_inside INTERFACE include src)
target_link_libraries(kith_inside INTERFACE OpenMP::OpenMP_C DNNL::dnnl PkgConfig::jansson
                                            PkgConfig::readers ZLIB::ZLIB m)

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c src/kernels/selftest/*.c)
list(FILTER sources EXCLUDE REGEX "/src/mpi/[^/]*$")
add_library(kith_objects OBJECT ${sources})
target_link_libraries(kith_objects PUBLIC kith_inside)
target_compile_definitions(kith_objects PRIVATE KITH_DUCKDB_LIBRARY="${KITH_DUCKDB}"
    KITH_MPI_LAUNCHER="${MPIEXEC_EXECUTABLE}")

set(objects $<TARGET_OBJECTS:kith_objects>)

# The CPU kernels are one source, compiled once per instruction set.
file(GLOB cpu_sources CONFIGURE_DEPENDS src/kernels/cpu/*.c)
macro(add_cpu_kernels isa)
  add_library(kith_${isa} OBJECT ${cpu_sources})
  target_link_libraries(kith_${isa} PRIVATE kith_inside)
  target_compile_definitions(kith_${isa} PRIVATE KITH_ISA=${isa})
  target_compile_options(kith_${isa} PRIVATE -fno-trapping-math -fno-signed-zeros -fassociative-math
                                             -ffp-contract=fast $<$<BOOL:${KITH_SANITIZE}>:-O2> ${ARGN})
  list(APPEND objects $<TARGET_OBJECTS:kith_${isa}>)
endmacro()
add_cpu_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_cpu_kernels(avx2 -mavx2 -mfma -mtune=skylake)
  add_cpu_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma
                  -mtune=icelake-server -mprefer-vector-width=512)
endif()

# Tests and benchmarks reach hidden functions through the static library.
add_library(kith_static STATIC ${objects})
target_link_libraries(kith_static PUBLIC kith_inside)

add_library(kith SHARED ${objects})
target_include_directories(kith PUBLIC include)
target_link_libraries(kith PRIVATE kith_inside)

# Loaded on demand, so that a plain run pays nothing for it.
if(KITH_MPI AND MPI_C_FOUND)
    add_library(kith_mpi MODULE src/mpi/mpi.c)
    target_include_directories(kith_mpi PRIVATE include src)
    target_link_libraries(kith_mpi PRIVATE MPI::MPI_C OpenMP::OpenMP_C)
    add_dependencies(kith kith_mpi)
endif()

# The command line sees only the public header.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c cli/serve/*.c)
add_executable(kith_cli ${cli_sources})
target_include_directories(kith_cli PRIVATE cli)
target_link_libraries(kith_cli PRIVATE kith PkgConfig::jansson PkgConfig::http)
set_target_properties(kith_cli PROPERTIES OUTPUT_NAME kith)

if(KITH_TESTS)
  foreach(name probe latency)
    add_executable(kith_${name} bench/${name}.c)
    target_link_libraries(kith_${name} PRIVATE kith_static)
  endforeach()
  enable_testing()
  add_subdirectory(tests)
endif()
