sdk-version: 3.4.11
name: nav-example
version: 1.0.0
source: daml
dependencies:
  - daml-prim
  - daml-stdlib
data-dependencies:
  - ../../daml/dispute/.daml/dist/canton-a2a-dispute-1.0.0.dar
  - ../../daml/interfaces/.daml/dist/canton-a2a-interfaces-1.0.0.dar
build-options:
  - --target=2.1
