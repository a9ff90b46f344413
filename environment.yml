# Native dependencies. `make` installs them into .env/; CMake finds them with plain find_package.
name: kith
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake=4.*
  - ninja=1.*
  - pkg-config=0.29.*
  - onednn=3.13.4=omp*
  - libduckdb=1.5.1
  - libadbc-driver-manager=1.10.0
  - jansson=2.15.0
  - libmicrohttpd=1.0.10
  - libzip=1.12.1
  - zlib=1.3.2
  - zstd=1.5.7
  - xxhash=0.8.3
  - cmocka=2.0.1
  - mpich=5.0.2 # optional: without it, kith is built for one process
