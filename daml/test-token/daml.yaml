sdk-version: 3.4.11
name: canton-a2a-test-token
version: 1.0.0
source: daml
dependencies:
  - daml-prim
  - daml-stdlib
data-dependencies:
  - ${TOKEN_DARS}/splice-api-token-metadata-v1-1.0.0.dar
  - ${TOKEN_DARS}/splice-api-token-holding-v1-1.0.0.dar
  - ${TOKEN_DARS}/splice-api-token-allocation-v1-1.0.0.dar
  - ${TOKEN_DARS}/splice-api-token-allocation-instruction-v1-1.0.0.dar
build-options:
  - --target=2.1
