# The runtime as the Gloo that PyTorch is linked to.
target_link_libraries(optireduce PRIVATE -Wl,--whole-archive gloo -Wl,--no-whole-archive core)
# Its own calls stay inside it, even beside a PyTorch that exports another Gloo.
target_link_options(optireduce PRIVATE -Wl,-Bsymbolic)
set_target_properties(optireduce PROPERTIES OUTPUT_NAME gloo SOVERSION 0)

install(DIRECTORY ${GLOO_SOURCE_DIR}/gloo DESTINATION include FILES_MATCHING PATTERN "*.h")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gloo/gloo/config.h DESTINATION include/gloo)

# One file under two names is loaded once, so the Python package reads PyTorch's own counters.
file(CREATE_LINK ../../lib/libgloo.so.0 ${CMAKE_CURRENT_BINARY_DIR}/liboptireduce.so SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/liboptireduce.so DESTINATION python/optireduce)
