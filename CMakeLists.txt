cmake_minimum_required(VERSION 3.21)
project(topovote LANGUAGES CXX)

# On macOS and Windows a second OpenMP library beside PyTorch's ends the process.
if(APPLE OR WIN32)
  set(openmp_is_safe OFF)
else()
  set(openmp_is_safe ON)
endif()
option(TOPOVOTE_OPENMP "Use OpenMP where the compiler has it, and not plain threads"
       ${openmp_is_safe})
option(TOPOVOTE_VECTORS "Use vector extensions where the compiler has them" ON)
option(TOPOVOTE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
include_directories(cpp)

# Contraction would make float results depend on the CPU; trapping math blocks vectorisation.
set(math_flags -fopenmp-simd -fno-trapping-math -fno-math-errno -ffp-contract=off)
if(NOT MSVC)
  add_compile_options(-Wall -Wextra ${math_flags})
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  list(TRANSFORM math_flags PREPEND /clang:)
  add_compile_options(${math_flags})
endif()
if(TOPOVOTE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -O1 -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/simd/*_kernels.cpp)
file(GLOB_RECURSE algorithm_sources CONFIGURE_DEPENDS cpp/*.cpp)
set(threading_source ${PROJECT_SOURCE_DIR}/cpp/base/parallel.cpp)
list(REMOVE_ITEM algorithm_sources ${binding_sources} ${kernel_sources} ${threading_source})

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
# NO_EXTRAS keeps link-time optimisation from mixing the instruction sets.
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
# pybind11 is slow to compile, so the bindings that share helpers also share a translation unit.
set(separate_bindings ${binding_sources})
list(FILTER separate_bindings EXCLUDE
     REGEX "/(consensus|correction|fusion|grids|instances|members|module|patterns|pictures|quality|shapes)\\.cpp$")
set_target_properties(_core PROPERTIES UNITY_BUILD ON)
set_source_files_properties(${separate_bindings} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TOPOVOTE_SANITIZE)
  target_compile_options(_core PRIVATE -O0)
endif()

# Only the bindings see Python's headers, and only one file sees OpenMP.
function(add_part name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(_core PRIVATE ${name})
endfunction()
add_part(algorithms ${algorithm_sources})
add_part(threading ${threading_source})

function(add_kernels isa)
  add_part(kernels_${isa} ${kernel_sources})
  target_compile_definitions(kernels_${isa} PRIVATE TV_ISA=${isa}
                             $<$<NOT:$<BOOL:${TOPOVOTE_VECTORS}>>:TV_ONE_LANE>)
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
endfunction()

add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT APPLE)
  target_compile_definitions(algorithms PUBLIC TV_X86_DISPATCH)
  if(MSVC)
    add_kernels(avx2 /arch:AVX2)
    add_kernels(avx512 /arch:AVX512)
  else()
    set(avx2_flags -mavx2 -mbmi -mbmi2 -mpopcnt -mf16c)
    add_kernels(avx2 ${avx2_flags})
    add_kernels(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                -mprefer-vector-width=512)
  endif()
endif()

find_package(Threads REQUIRED)
target_link_libraries(threading PRIVATE Threads::Threads)
if(TOPOVOTE_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(threading PRIVATE OpenMP::OpenMP_CXX)
  endif()
endif()

install(TARGETS _core LIBRARY DESTINATION topovote)
