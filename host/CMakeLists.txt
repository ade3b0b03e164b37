set(bit_exact_sources
  ring/fft.cpp
  sampling/fourier_sampler.cpp
  sampling/gadget_trapdoor.cpp
  sampling/gaussian.cpp
  sampling/module_trapdoor.cpp
  sampling/ntru_trapdoor.cpp)

# What a back end needs. The CUDA library has its own copy, and so needs neither NTL nor Highway.
add_library(latticework_core STATIC
  base/memory.cpp
  engine/backend.cpp
  engine/sieve_tables.cpp
  ring/any_ring.cpp
  ring/crt.cpp
  ring/long_crt.cpp
  ring/long_ntt.cpp
  ring/long_ring.cpp
  ring/ntt.cpp
  ring/packing.cpp
  ring/ring.cpp)
target_include_directories(latticework_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(latticework_core PUBLIC LATTICEWORK_VERSION="${PROJECT_VERSION}")
target_link_libraries(latticework_core PRIVATE latticework_sodium)

add_library(latticework STATIC
  ${bit_exact_sources}
  base/ntl_turn.cpp
  cpu/carryless_kernels.cpp
  cpu/cpu_backend.cpp
  cpu/scalar_kernels.cpp
  cpu/sieve_keys.cpp
  cpu/vector_kernels.cpp
  devices/devices.cpp
  devices/gpus.cpp
  devices/self_test.cpp
  engine/crew.cpp
  engine/device.cpp
  engine/pass.cpp
  engine/scheduler.cpp
  engine/shared_pass.cpp
  engine/table.cpp
  engine/thread_pool.cpp
  reference/ntl_convolution.cpp
  reference/ntl_ring.cpp
  reference/reference_backend.cpp
  ring/tight.cpp
  sampling/gadget.cpp
  sampling/gaussian_noise.cpp
  sampling/hash.cpp
  sampling/noise.cpp
  sampling/ntru_solve.cpp
  sampling/rounding.cpp
  sampling/stream.cpp
  sampling/tails.cpp
  sampling/uniform.cpp
  sampling/witness.cpp
  schemes/block_index/blocks.cpp
  schemes/block_index/builder.cpp
  schemes/block_index/lookup.cpp
  schemes/convolution/convolution.cpp
  schemes/cp_abe/capsule.cpp
  schemes/cp_abe/decryption.cpp
  schemes/cp_abe/encryption.cpp
  schemes/cp_abe/keys.cpp
  schemes/cp_abe/parameters.cpp
  schemes/lwe_peks/keys.cpp
  schemes/lwe_peks/keyword_rows.cpp
  schemes/lwe_peks/parameters.cpp
  schemes/lwe_peks/peks.cpp
  schemes/ntru_peks/ciphertexts.cpp
  schemes/ntru_peks/keys.cpp
  schemes/ntru_peks/keyword_cache.cpp
  schemes/ntru_peks/packed.cpp
  schemes/ntru_peks/parameters.cpp
  schemes/ntru_peks/peks.cpp
  schemes/rank_abe/arithmetic.cpp
  schemes/rank_abe/bloom.cpp
  schemes/rank_abe/scheme.cpp
  schemes/rank_abe/subspace.cpp
  schemes/rhibe/block.cpp
  schemes/rhibe/encryption.cpp
  schemes/rhibe/keys.cpp
  schemes/rhibe/public_key.cpp
  schemes/rhibe/tree.cpp)
target_link_libraries(latticework PUBLIC latticework_core
  PRIVATE latticework_dependencies ${CMAKE_DL_LIBS})
share_headers(latticework)

# Trapdoors depend on every bit of the floating point. GCC's vectoriser can fuse a complex product
# even when contraction is off, so it is off too for the transforms and samplers on doubles.
# rounding.cpp has no complex numbers, and needs it for speed.
target_compile_options(latticework PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>
  PRIVATE -fno-math-errno)
set_source_files_properties(${bit_exact_sources} PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)

# These are compiled with options or instruction sets of their own.
set_source_files_properties(${bit_exact_sources} cpu/carryless_kernels.cpp cpu/vector_kernels.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

# With its checks inline, ASan takes minutes to compile the unrolled kernels.
if(LATTICEWORK_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(cpu/vector_kernels.cpp PROPERTIES
    COMPILE_OPTIONS --param=asan-instrumentation-with-call-threshold=0)
endif()

# NTL counts references with fences. ThreadSanitizer ignores those, which can only add reports.
if(LATTICEWORK_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(latticework PRIVATE -Wno-tsan)
endif()
