sdk-version: 3.4.11
name: canton-a2a-fee-tests
version: 1.0.0
source: daml
dependencies:
  - daml-prim
  - daml-stdlib
  - daml-script
data-dependencies:
  - ../dispute/.daml/dist/canton-a2a-dispute-1.0.0.dar
  - ../interfaces/.daml/dist/canton-a2a-interfaces-1.0.0.dar
  - ../capabilities/.daml/dist/canton-a2a-capabilities-1.0.0.dar
  - ../tests/.daml/dist/canton-a2a-tests-1.0.0.dar
  - ../fees/.daml/dist/canton-a2a-fees-1.0.0.dar
  - ../test-token/.daml/dist/canton-a2a-test-token-1.0.0.dar
  - ${TOKEN_DARS}/splice-api-token-metadata-v1-1.0.0.dar
  - ${TOKEN_DARS}/splice-api-token-holding-v1-1.0.0.dar
  - ${TOKEN_DARS}/splice-api-token-allocation-v1-1.0.0.dar
  - ${TOKEN_DARS}/splice-api-token-allocation-instruction-v1-1.0.0.dar
build-options:
  - --target=2.1
