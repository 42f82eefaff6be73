lib_include = include_directories('.')

# The fake driver is built on these too.
host_part_sources = files(
  'base/error.cpp',
  'os/file.cpp',
  'os/host_memory.cpp',
  'os/process.cpp',
  'device/host/pages.cpp',
  'device/host/queue.cpp',
  'device/page_source.cpp',
)

lib_sources = host_part_sources + files(
  'os/thread_pool.cpp',
  'text/json.cpp',
  'layout/layout.cpp',
  'layout/board.cpp',
  'layout/choice.cpp',
  'layout/greedy.cpp',
  'layout/improve.cpp',
  'layout/problem.cpp',
  'layout/region.cpp',
  'layout/search.cpp',
  'layout/skyline.cpp',
  'device/cuda/context.cpp',
  'device/cuda/copies.cpp',
  'device/cuda/cuda.cpp',
  'device/cuda/device_pages.cpp',
  'device/cuda/driver.cpp',
  'device/cuda/graphs.cpp',
  'device/cuda/inventory.cpp',
  'device/cuda/pages.cpp',
  'device/cuda/pinned.cpp',
  'device/device.cpp',
  'device/host/host.cpp',
  'order/timeline.cpp',
  'budget/budget.cpp',
  'budget/claim.cpp',
  'budget/lease.cpp',
  'memory/arena.cpp',
  'memory/arena_growth.cpp',
  'memory/arena_pages.cpp',
  'memory/arena_splices.cpp',
  'memory/block_pool.cpp',
  'memory/extent.cpp',
  'memory/injected.cpp',
  'memory/lane.cpp',
  'memory/pager.cpp',
  'os/fd_bundle.cpp',
  'memory/remap.cpp',
  'memory/splice_plan.cpp',
  'memory/splices.cpp',
  'memory/window.cpp',
  'provider/allocate.cpp',
  'provider/capture_probe.cpp',
  'provider/deallocate.cpp',
  'provider/guest_lanes.cpp',
  'provider/ladder.cpp',
  'provider/lifetime.cpp',
  'provider/reclaim.cpp',
  'provider/refusal.cpp',
  'provider/region.cpp',
  'provider/region_making.cpp',
  'provider/regions.cpp',
  'provider/registry.cpp',
  'provider/release_queue.cpp',
  'provider/report.cpp',
  'provider/settings.cpp',
  'provider/settings_text.cpp',
  'provider/sleep.cpp',
  'provider/statistics.cpp',
  'provider/stream.cpp',
  'provider/tags.cpp',
  'provider/trace_log.cpp',
  'os/worker.cpp',
  'transfer/batch.cpp',
  'transfer/checked_batch.cpp',
  'transfer/copy.cpp',
  'transfer/shape.cpp',
  'transfer/side.cpp',
  'transfer/stager.cpp',
  'plan/buckets.cpp',
  'plan/executor.cpp',
  'plan/plan.cpp',
  'capi/allocator.cpp',
  'capi/batch.cpp',
  'capi/budget.cpp',
  'capi/buffer.cpp',
  'capi/call.cpp',
  'capi/copy.cpp',
  'capi/device.cpp',
  'capi/layout.cpp',
  'capi/plan.cpp',
  'capi/provider.cpp',
  'capi/region.cpp',
  'capi/report.cpp',
  'capi/settings.cpp',
  'capi/sleep.cpp',
  'capi/stats.cpp',
  'capi/status.cpp',
  'capi/stream.cpp',
  'capi/tag.cpp',
  'capi/tensor.cpp',
  'capi/version.cpp',
)

configure_file(input: ptx_template, output: 'gather_ptx.inc',
  configuration: {'PTX': fs.read('device/cuda/gather.ptx')})

version_script = meson.project_source_root() / 'abi' / 'gov.map'

# nodelete: gov's threads and its exit and fork handlers must outlive a dlclose.
gov_lib = shared_library('gov', lib_sources,
  include_directories: [public_include, lib_include],
  dependencies: [threads_dep, dl_dep, cuda_headers_dep],
  cpp_args: cpp.get_supported_arguments('-Wshadow', '-Wconversion', '-Wno-format-truncation'),
  gnu_symbol_visibility: 'inlineshidden',
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete'],
  link_depends: version_script,
  version: meson.project_version(),
  install: true)

gov_dep = declare_dependency(include_directories: public_include, link_with: gov_lib)
meson.override_dependency('gov', gov_dep)

import('pkgconfig').generate(gov_lib, description: 'A GPU memory governor')

alias_target('library', gov_lib)

# Written from templates, since Meson's cmake module would make every build need CMake.
cmake_dir = get_option('libdir') / 'cmake' / 'gov'
foreach name : ['gov-config.cmake', 'gov-config-version.cmake']
  configure_file(input: meson.project_source_root() / 'tools' / 'cmake' / name + '.in',
    output: name,
    configuration: {
      'version': meson.project_version(),
      'major': meson.project_version().split('.')[0],
      'libdir': get_option('prefix') / get_option('libdir'),
      'includedir': get_option('prefix') / get_option('includedir'),
    },
    install_dir: cmake_dir)
endforeach
