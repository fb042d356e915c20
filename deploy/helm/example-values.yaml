image:
  repository: registry.example.com/llmgw-kb

secretFiles: [LLMGW_KB_ADMIN_KEY, LLMGW_KB_GATEWAY_SECRET]

# Admits the gateways of the shipped guides. For another, set networkPolicy.from.
networkPolicy:
  enabled: true

config:
  models:
    - name: Xenova/all-MiniLM-L6-v2
  scopes:
    - acme/support
  collections:
    - {path: acme/handbook, model: Xenova/all-MiniLM-L6-v2, context: 8000}
  # Whoever has "support" in the `groups` claim reads what acme/support and acme own.
  bindings:
    - {group: support, issuer: "https://login.example.com", scope: acme/support}
  # Clients that send no header get the handbook, for messages that have to do with it.
  defaults:
    - {scope: acme, collections: [handbook], context: 8000, when: related}
