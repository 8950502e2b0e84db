packages:
  - dispute
  - interfaces
  - capabilities
