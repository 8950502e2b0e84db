sdk-version: 3.4.11
name: canton-a2a-shapes
version: 1.0.0
source: daml
dependencies:
  - daml-prim
  - daml-stdlib
build-options:
  - --target=2.1
