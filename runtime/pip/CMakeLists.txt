# For pip: fetches and patches the pinned Gloo, and installs at the wheel's top.
cmake_minimum_required(VERSION 3.16)
project(optireduce_wheel LANGUAGES C CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -B -m tools.gloo ${CMAKE_BINARY_DIR}/sources
                WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/../.. RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "Gloo's source could not be had.")
endif()
set(GLOO_SOURCE_DIR ${CMAKE_BINARY_DIR}/sources/gloo CACHE PATH "")
add_subdirectory(.. runtime EXCLUDE_FROM_ALL)
add_custom_target(library ALL DEPENDS optireduce)

install(FILES $<TARGET_FILE:optireduce> DESTINATION optireduce)
install(DIRECTORY ../python/ DESTINATION . FILES_MATCHING PATTERN "*.py" PATTERN metadata EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES ${GLOO_SOURCE_DIR}/LICENSE DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME gloo-LICENSE)
install(FILES ../../LICENSE DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
