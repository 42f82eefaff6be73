# shellcheck shell=bash disable=SC2046,SC2086 # CC and pkg-config's answers are lists of words
[[ $(pkg-config --modversion gov) == "$GOV_VERSION" ]]
[[ $(pkg-config --variable prefix gov) == "$GOV_PREFIX" ]]
export LD_LIBRARY_PATH=$GOV_PREFIX/lib

${CC:-cc} "$GOV_EXAMPLES/first.c" $(pkg-config --cflags --libs gov) -o first
[[ $(./first host) == hello ]]

# With the headers alone, and the library found by its soname.
${CC:-cc} "$GOV_EXAMPLES/dlopen.c" $(pkg-config --cflags gov) -ldl -o dlopen
[[ $(./dlopen host) == *'read back: loaded'* ]]
