packages:
  - dispute
  - interfaces
  - capabilities
  - tests
  - time-tests
