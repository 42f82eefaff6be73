subdir('model')
subdir('faults')
subdir('parsers')
