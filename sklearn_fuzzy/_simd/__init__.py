"""SIMD vectors, matrix tiles and JIT options for the kernels."""
