project(
  'infogeo', 'c', 'cython',
  version: '0.1.0',
  meson_version: '>=1.4',
  default_options: ['buildtype=release'],
)

python = import('python').find_installation(pure: false)
compiler = meson.get_compiler('c')
if compiler.get_argument_syntax() != 'gcc'
  error('infogeo needs GCC or Clang. On Windows, install LLVM and set CC=clang.')
endif
numpy = dependency('numpy')
libm = compiler.find_library('m', required: false)
checked = get_option('checked')

# Directives go on the command line, because a .pxd does not inherit those of its .pyx.
cython_args = [
  '-3', '-X', 'cdivision=True,wraparound=False,auto_pickle=False',
  '-X', 'boundscheck=' + checked.to_string('True', 'False'),
]

# Spelt out, so that a user's CFLAGS cannot cost the vectorisation. None changes a result,
# except that contraction into fused multiply-adds may move the last bit.
c_args = ['-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION'] + compiler.get_supported_arguments(
  '-O3', '-fno-fast-math', '-fno-math-errno', '-fno-trapping-math', '-ffp-contract=fast',
  '-fno-thread-jumps', '-fno-tree-pre',  # GCC: keep selects as selects
  '-Wno-unused-function',
)

variants = {'baseline': []}
if checked  # every variant reads and writes the same memory, so one will do
  sanitizers = ['-fsanitize=address,undefined,float-cast-overflow', '-fno-sanitize-recover=all']
  variants = {'baseline': sanitizers + ['-O1', '-g', '-fno-omit-frame-pointer']}
  add_project_link_arguments(sanitizers, language: 'c')
elif host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512']
  variants += {'avx2': avx2, 'avx512': avx2 + avx512}
  clang_on_windows = compiler.get_id() == 'clang' and host_machine.system() == 'windows'
  python.extension_module(
    'cpu', '_core/cpu.pyx',
    cython_args: cython_args + ['--module-name', 'infogeo._core.cpu'],
    # Clang keeps __builtin_cpu_supports in a library that it does not link on Windows unasked.
    link_args: clang_on_windows ? ['--rtlib=compiler-rt'] : [],
    limited_api: '3.14', install: true, subdir: 'infogeo/_core',
  )
endif

# GCC: loops over a few vectors must stay loops, but those over coefficients must be written out.
loops = compiler.get_supported_arguments('--param=max-completely-peel-times=6')
polynomials = compiler.get_supported_arguments(
  '--param=max-completely-peel-times=7', '--param=max-completely-peeled-insns=2000',
  '--param=vect-max-version-for-alias-checks=40',
)
# GCC: one long formula waits on its own latency, so interleave those of several vectors.
interleaved = compiler.get_supported_arguments(
  '-funroll-loops', '-fschedule-insns', '-fsched-pressure', '--param=max-unroll-times=4',
  '--param=max-unrolled-insns=600', '--param=max-average-unrolled-insns=600',
)
modules = {
  'arrays_@0@_float32': ['arrays.pyx', 'float32', loops + interleaved],
  'arrays_@0@_float64': ['arrays.pyx', 'float64', loops + interleaved],
  'batches_@0@': ['batches.pyx', 'float64', polynomials],
  'graphs_@0@': ['graphs.pyx', 'float64', polynomials],
}

foreach variant, flags : variants
  flags += '-DPANEL_SIDE=@0@'.format(variant == 'avx512' ? 4 : 2)  # see panels.pxi
  foreach pattern, recipe : modules
    name = pattern.format(variant)
    python.extension_module(
      name, '_core' / recipe[0],
      cython_args: cython_args + [
        '--module-name', 'infogeo._core.' + name,
        '-I', meson.current_source_dir() / '_core' / recipe[1],
      ],
      # A formula must be inlined into its loop, however long it is.
      c_args: c_args + flags + recipe[2] + ['-DCYTHON_INLINE=inline __attribute__((always_inline))'],
      dependencies: [numpy, libm],
      limited_api: '3.14', install: true, subdir: 'infogeo/_core',
    )
    # A copy, because meson-python installs each file in one place only.
    import('fs').copyfile(
      'infogeo/_core' / recipe[0].replace('.pyx', '.pyi'), name + '.pyi', install: true,
      install_dir: python.get_install_dir() / 'infogeo/_core', install_tag: 'python-runtime',
    )
  endforeach
endforeach

# A new subpackage needs its __pycache__ listed here.
install_subdir(
  'infogeo',
  install_dir: python.get_install_dir(),
  exclude_directories: [
    '__pycache__', 'divergences/__pycache__', 'manifolds/__pycache__', 'families/__pycache__',
    'fisher_rao/__pycache__', 'graphical/__pycache__', 'learning/__pycache__',
    'log_sum_exp/__pycache__', 'plot/__pycache__',
    'projections/__pycache__', 'reference/__pycache__',
  ],
  install_tag: 'python-runtime',
)
