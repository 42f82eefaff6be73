configure_file(input: ptx_template, output: 'encoder_ptx.inc',
  configuration: {'PTX': fs.read('kernels.ptx')})

# The tests and the benchmark run this model too.
encoder_include = include_directories('.')
encoder_dep = declare_dependency(
  include_directories: encoder_include,
  link_with: static_library('encoder-model',
    'encoder.c', 'gpu.c', 'ptx.cpp', 'reference.c', 'run.c', 'twin.c',
    dependencies: [gov_dep, dl_dep, cuda_headers_dep, cpp.find_library('m')]),
  dependencies: gov_dep)

encoder_example = executable('encoder', 'main.c', dependencies: encoder_dep)
