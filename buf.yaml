version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  ignore_only:
    # The first line of a stored file has its version.
    PACKAGE_VERSION_SUFFIX:
      - proto/batchloop/stored
breaking:
  use:
    - FILE
