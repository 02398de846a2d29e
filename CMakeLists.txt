cmake_minimum_required(VERSION 3.21)
project(topovote LANGUAGES CXX)

option(TOPOVOTE_OPENMP "Use OpenMP where the compiler has it" ON)
option(TOPOVOTE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
include_directories(cpp)

if(NOT MSVC)
  # Contraction would make float results depend on the CPU; trapping math blocks vectorisation.
  add_compile_options(-Wall -Wextra -fopenmp-simd -fno-trapping-math -fno-math-errno
                      -ffp-contract=off)
endif()
if(TOPOVOTE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/simd/*_kernels.cpp)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "_kernels\\.cpp$")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
# NO_EXTRAS keeps link-time optimisation from mixing the instruction sets.
pybind11_add_module(_core NO_EXTRAS ${core_sources})

function(add_kernels isa)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(kernels_${isa} PRIVATE TV_ISA=${isa})
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${isa})
endfunction()

if(kernel_sources)
  add_kernels(baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT APPLE)
    target_compile_definitions(_core PRIVATE TV_X86_DISPATCH)
    if(MSVC)
      add_kernels(avx2 /arch:AVX2)
      add_kernels(avx512 /arch:AVX512)
    else()
      set(avx2_flags -mavx2 -mbmi -mbmi2 -mpopcnt)
      add_kernels(avx2 ${avx2_flags})
      add_kernels(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                  -mprefer-vector-width=512)
    endif()
  endif()
endif()

find_package(Threads REQUIRED)
target_link_libraries(_core PRIVATE Threads::Threads)
# On macOS a second libomp beside PyTorch's crashes the process.
if(TOPOVOTE_OPENMP AND NOT APPLE)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(_core PRIVATE OpenMP::OpenMP_CXX)
  endif()
endif()

install(TARGETS _core LIBRARY DESTINATION topovote)
