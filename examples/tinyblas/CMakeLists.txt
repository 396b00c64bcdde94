cmake_minimum_required(VERSION 3.21)
project(tinyblas CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
enable_testing()

# Each kernel is a library with a ctest test. Python loads the same libraries through ctypes.
foreach(kernel axpy gemm reduce)
  add_library(${kernel} SHARED src/${kernel}.cpp)
  target_include_directories(${kernel} PUBLIC include)
  add_executable(test_${kernel} test/test_${kernel}.cpp)
  target_link_libraries(test_${kernel} ${kernel})
  add_test(NAME ${kernel} COMMAND test_${kernel})
endforeach()

# Two tools, tested by lit.
foreach(tool show-tiles show-reduction)
  add_executable(${tool} tools/${tool}.cpp)
  target_include_directories(${tool} PRIVATE include)
endforeach()
configure_file(lit/lit.site.cfg.py.in lit/lit.site.cfg.py @ONLY)

find_program(HIPCC hipcc)
if(HIPCC)
  add_subdirectory(hip)
endif()
