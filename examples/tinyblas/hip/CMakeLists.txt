set(GPU_TARGETS "gfx90a;gfx1030" CACHE STRING "The GPUs to build for; see `rocsift probe --format cmake`")
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE offload_flags)

# hipcc compiles and links this folder alone.
set(CMAKE_CXX_COMPILER ${HIPCC})
add_executable(test_wave_sum test_wave_sum.cpp)
target_compile_options(test_wave_sum PRIVATE ${offload_flags})
target_link_options(test_wave_sum PRIVATE ${offload_flags})
add_test(NAME wave_sum COMMAND test_wave_sum)
