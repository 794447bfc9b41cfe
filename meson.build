project(
  'infogeo', 'c', 'cython',
  version: '0.1.0',
  meson_version: '>=1.4',
  default_options: ['buildtype=release'],
)

python = import('python').find_installation(pure: false)
compiler = meson.get_compiler('c')
numpy = dependency('numpy')
libm = compiler.find_library('m', required: false)

# Directives go on the command line, because a .pxd does not inherit those of its .pyx.
cython_args = ['-3', '-X', 'cdivision=True,boundscheck=False,wraparound=False,auto_pickle=False']

# Spelt out, so that a user's CFLAGS cannot cost the vectorisation. None changes a result,
# except that contraction into fused multiply-adds may move the last bit.
c_args = ['-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION'] + compiler.get_supported_arguments(
  '-O3', '-fno-fast-math', '-fno-math-errno', '-fno-trapping-math', '-ffp-contract=fast',
  # GCC: keep selects as selects, and short vector loops as loops.
  '-fno-thread-jumps', '-fno-tree-pre', '--param=max-completely-peel-times=6',
  '-Wno-unused-function',
)

variants = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512']
  variants += {'avx2': avx2, 'avx512': avx2 + avx512}
  python.extension_module(
    'cpu', '_core/cpu.pyx',
    cython_args: cython_args + ['--module-name', 'infogeo._core.cpu'],
    limited_api: '3.11', install: true, subdir: 'infogeo/_core',
  )
endif

foreach variant, flags : variants
  foreach precision : ['float32', 'float64']
    name = f'arrays_@variant@_@precision@'
    python.extension_module(
      name, '_core/arrays.pyx',
      cython_args: cython_args + [
        '--module-name', 'infogeo._core.' + name,
        '-I', meson.current_source_dir() / '_core' / precision,
      ],
      # A formula must be inlined into its loop, however long it is.
      c_args: c_args + flags + ['-DCYTHON_INLINE=inline __attribute__((always_inline))'],
      dependencies: [numpy, libm],
      limited_api: '3.11', install: true, subdir: 'infogeo/_core',
    )
  endforeach
endforeach

# A new subpackage needs its __pycache__ listed here.
install_subdir(
  'infogeo',
  install_dir: python.get_install_dir(),
  exclude_directories: ['__pycache__', 'divergences/__pycache__', 'manifolds/__pycache__'],
  install_tag: 'python-runtime',
)
