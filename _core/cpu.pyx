"""What the processor can run. Built for the baseline, so it is safe to import anywhere."""

cdef extern from *:
    # The builtin takes only literals, so each question is declared as a constant.
    const bint AVX2 '__builtin_cpu_supports("avx2")'
    const bint FMA '__builtin_cpu_supports("fma")'
    const bint AVX512F '__builtin_cpu_supports("avx512f")'
    const bint AVX512BW '__builtin_cpu_supports("avx512bw")'
    const bint AVX512DQ '__builtin_cpu_supports("avx512dq")'
    const bint AVX512VL '__builtin_cpu_supports("avx512vl")'


def vector_extensions():
    """The x86-64 variants of the core that this processor and system support, best first."""
    if not (AVX2 and FMA):
        return []
    return ["avx512", "avx2"] if AVX512F and AVX512BW and AVX512DQ and AVX512VL else ["avx2"]
