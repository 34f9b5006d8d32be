# Builds liboptireduce.so and installs it inside the Python package.
#   -DGLOO_SOURCE_DIR=...   Gloo with files/patches/gloo applied; without it only the tests build
#   -DOPTIREDUCE_DPDK=ON    link the DPDK that pkg-config finds
#   -DOPTIREDUCE_LIBGLOO=ON make it lib/libgloo.so.0, with Gloo's headers, for PyTorch to link to
#   -DOPTIREDUCE_TESTS=ON   build the native tests; -DOPTIREDUCE_SANITIZE=... adds sanitizers
cmake_minimum_required(VERSION 3.16)
project(optireduce VERSION 0.1.0 LANGUAGES C CXX)

set(GLOO_SOURCE_DIR "" CACHE PATH "Patched Gloo sources")
set(OPTIREDUCE_SANITIZE "" CACHE STRING "Value for -fsanitize=")
option(OPTIREDUCE_DPDK "Build the DPDK datapath" OFF)
option(OPTIREDUCE_LIBGLOO "Export Gloo, and install as libgloo" OFF)
option(OPTIREDUCE_TESTS "Build the native tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_STANDARD 17)
find_package(Threads REQUIRED)
# Arm would otherwise fuse a multiply with an add, and round differently from x86.
set(same_rounding -ffp-contract=off)
if(OPTIREDUCE_SANITIZE)
  add_compile_options(-fsanitize=${OPTIREDUCE_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=${OPTIREDUCE_SANITIZE})
endif()

set(src ${CMAKE_CURRENT_SOURCE_DIR}/src/optireduce)
set(warnings -Wall -Wextra)

file(GLOB core_sources CONFIGURE_DEPENDS ${src}/protocol/*.cc ${src}/net/*.cc ${src}/local/*.cc)
add_library(core STATIC ${core_sources} ${src}/channel.cc ${src}/cores.cc ${src}/engine.cc
            ${src}/settings.cc ${src}/stripes.cc)
target_include_directories(core PUBLIC src)
target_compile_options(core PRIVATE ${warnings} ${same_rounding})
target_link_libraries(core PUBLIC Threads::Threads)

if(OPTIREDUCE_DPDK)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(DPDK REQUIRED IMPORTED_TARGET libdpdk)
  add_library(dpdk STATIC ${src}/dpdk/dpdk_datapath.cc ${src}/dpdk/eal.cc ${src}/dpdk/port.cc
              ${src}/dpdk/port_choice.cc ${src}/dpdk/xdp_steering.cc)
  target_compile_options(dpdk PRIVATE ${warnings})
  target_link_libraries(dpdk PUBLIC core PRIVATE PkgConfig::DPDK)
endif()

if(OPTIREDUCE_TESTS AND OPTIREDUCE_DPDK)
  add_executable(engine_speed tests/speed/engine_speed.cc)
  target_link_libraries(engine_speed dpdk)
endif()

if(OPTIREDUCE_TESTS)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/*.cc)
  if(OPTIREDUCE_SANITIZE STREQUAL "thread") # the other tests have one thread
    set(test_sources tests/main.cc tests/engine_test.cc tests/relay_test.cc tests/stripes_test.cc)
  endif()
  add_executable(native_tests ${test_sources})
  target_compile_options(native_tests PRIVATE ${warnings} ${same_rounding} -Werror)
  target_compile_options(core PRIVATE -Werror)
  target_link_libraries(native_tests core)
endif()

if(NOT GLOO_SOURCE_DIR)
  return()
endif()

set(CMAKE_POLICY_VERSION_MINIMUM 3.5) # Gloo asks for a CMake that version 4 no longer imitates
set(GLOO_INSTALL OFF CACHE BOOL "")
add_subdirectory(${GLOO_SOURCE_DIR} gloo EXCLUDE_FROM_ALL)
target_include_directories(gloo PRIVATE src)
# Its headers lean on includes that gcc 13 dropped.
target_compile_options(gloo INTERFACE "SHELL:-include cstdint" "SHELL:-include array" PRIVATE -w)
# Reading the standard headers anew for each file would take half of the build. Our files are
# compiled in batches for the same reason, but Gloo's names would clash there.
target_precompile_headers(gloo PRIVATE <algorithm> <array> <chrono> <condition_variable> <cstdint>
                          <functional> <memory> <mutex> <sstream> <thread> <unordered_map> <vector>)

add_subdirectory(${src}/hadamard)

file(GLOB glue_sources CONFIGURE_DEPENDS ${src}/gloo/*.cc)
add_library(optireduce SHARED ${glue_sources} ${src}/runtime.cc ${src}/c_api.cc)
target_include_directories(optireduce SYSTEM PRIVATE ${GLOO_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/gloo)
target_compile_options(optireduce PRIVATE ${warnings} ${same_rounding})
set_target_properties(core optireduce PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
target_link_libraries(optireduce PRIVATE hadamard_cpu)
target_link_options(optireduce PRIVATE -Wl,--no-undefined)
if(OPTIREDUCE_LIBGLOO)
  set(library_directory lib)
  include(cmake/libgloo.cmake)
else()
  set(library_directory python/optireduce)
  target_link_libraries(optireduce PRIVATE core gloo)
  target_link_options(optireduce PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
install(TARGETS optireduce DESTINATION ${library_directory})

if(OPTIREDUCE_DPDK)
  target_sources(optireduce PRIVATE ${src}/dpdk/start_relay.cc)
  add_executable(optireduce-relay ${src}/dpdk/relay_main.cc)
  install(TARGETS optireduce-relay DESTINATION ${library_directory})
  foreach(target optireduce optireduce-relay)
    target_link_libraries(${target} PRIVATE dpdk ${CMAKE_DL_LIBS})
    # An RPATH, unlike a RUNPATH, also serves the drivers that DPDK loads by itself.
    target_link_options(${target} PRIVATE -Wl,--disable-new-dtags)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "${DPDK_LIBDIR}")
  endforeach()
else()
  target_sources(optireduce PRIVATE ${src}/dpdk/absent.cc)
endif()

install(DIRECTORY python/optireduce DESTINATION python FILES_MATCHING PATTERN "*.py")
install(DIRECTORY python/metadata/ DESTINATION python/optireduce-${PROJECT_VERSION}.dist-info)
install(FILES ${GLOO_SOURCE_DIR}/LICENSE DESTINATION share/doc RENAME gloo-LICENSE)
