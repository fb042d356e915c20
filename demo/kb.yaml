# The tree that the demo and docker-compose.yml start with.
models:
  - name: Xenova/all-MiniLM-L6-v2
scopes:
  - acme/support
collections:
  - path: acme/handbook
    model: Xenova/all-MiniLM-L6-v2
    context: 8000
