# A standalone gateway: clients -> Envoy with the llmgw filter -> an OpenAI-compatible model server.
#
#   LLMGW_SALT_SECRET=<a long random string> envoy -c envoy/envoy.yaml
#
# Change the addresses, the module's path and the allowed origins. docs/envoy.md explains the rest.

admin:
  # Serves /ready and /stats/prometheus, but can also stop Envoy: keep it private.
  address:
    socket_address: {address: 127.0.0.1, port_value: 9901}

static_resources:
  listeners:
    - name: gateway
      address:
        socket_address: {address: 127.0.0.1, port_value: 10000}
      # 16 MiB, for requests with images. The same number is in two more places below.
      per_connection_buffer_limit_bytes: 16777216
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: gateway
                # Without it, clients count as internal and may set timeouts and retries by header.
                use_remote_address: true
                http2_protocol_options:
                  # HTTP/2 takes its buffer limit from here.
                  initial_stream_window_size: 16777216
                  max_concurrent_streams: 100
                request_headers_timeout: 30s
                # An answer may take any time, as long as it is never silent for this long.
                stream_idle_timeout: 600s

                access_log:
                  - name: envoy.access_loggers.stdout
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog
                      log_format:
                        json_format:
                          time: "%START_TIME%"
                          request_id: "%REQ(x-request-id)%"
                          path: "%PATH(NQ)%"
                          status: "%RESPONSE_CODE%"
                          duration_ms: "%DURATION%"
                          caller: "%FILTER_STATE(wasm.llmgw.caller:PLAIN)%"
                          collections: "%FILTER_STATE(wasm.llmgw.collections:PLAIN)%"
                          sources: "%FILTER_STATE(wasm.llmgw.sources:PLAIN)%"
                          result: "%FILTER_STATE(wasm.llmgw.result:PLAIN)%"
                          error: "%FILTER_STATE(wasm.llmgw.error:PLAIN)%"

                route_config:
                  virtual_hosts:
                    - name: models
                      domains: ["*"]
                      typed_per_filter_config:
                        envoy.filters.http.cors:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy
                          allow_origin_string_match:
                            - safe_regex: {regex: 'https?://(localhost|127\.0\.0\.1)(:[0-9]+)?'}
                          allow_methods: GET, POST
                          # The SDKs add headers of their own. Browsers want Authorization named.
                          allow_headers: authorization, *
                          expose_headers: x-llmgw-sources, x-llmgw-source-collections, x-llmgw-retrieval, x-llmgw-max-tokens, retry-after
                          max_age: "7200"
                          forward_not_matching_preflights: false
                      # An allow-list: vLLM reaches the same engine by other paths, such as /invocations.
                      routes:
                        - name: api
                          match:
                            safe_regex: {regex: /v1/(chat/completions|responses|messages|messages/count_tokens|models|llmgw/passage)}
                          route:
                            cluster: chat
                            auto_host_rewrite: true
                            timeout: 0s
                        # For agents that search for themselves.
                        - name: mcp
                          match: {path: /v1/llmgw/mcp}
                          route:
                            cluster: kb
                            prefix_rewrite: /mcp
                            timeout: 60s
                          # The filter leaves the caller's credentials here, so that no other route can get them.
                          request_headers_to_add:
                            - header: {key: authorization, value: "%FILTER_STATE(wasm.llmgw.mcp.authorization:PLAIN)%"}
                            - header: {key: x-llmgw-gateway, value: "%FILTER_STATE(wasm.llmgw.mcp.gateway:PLAIN)%"}
                        - name: refused
                          match: {prefix: /}
                          direct_response:
                            status: 404
                            body:
                              inline_string: '{"error":{"message":"The gateway does not serve this path.","type":"not_found_error","param":null,"code":null}}'
                          response_headers_to_add:
                            - header: {key: content-type, value: application/json}
                              append_action: OVERWRITE_IF_EXISTS_OR_ADD

                http_filters:
                  - name: envoy.filters.http.cors
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors

                  # vLLM and llama.cpp allow every origin by themselves, which would undo the list above.
                  - name: envoy.filters.http.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        response_mutations:
                          - remove: access-control-allow-origin
                          - remove: access-control-allow-credentials

                  # Authentication (jwt_authn, ext_authz) goes here.

                  - name: llmgw
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: llmgw
                        failure_policy: FAIL_RELOAD
                        vm_config:
                          runtime: envoy.wasm.runtime.v8
                          code:
                            local: {filename: dist/llmgw-rag.wasm}
                          environment_variables:
                            host_env_keys: [LLMGW_SALT_SECRET]
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.StringValue
                          value: |
                            {
                              "retrieval": {"cluster": "kb"},
                              "embeddings": {"cluster": "embeddings"},
                              "discover_models": {"cluster": "chat"},
                              "salt": {"secret_env": "LLMGW_SALT_SECRET"},
                              "max_body_bytes": 16777216,
                              "follow_ups": true
                            }

                  # Guardrails and token counters go here, where they see the passages too.

                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: chat
      type: STRICT_DNS
      dns_lookup_family: V4_PREFERRED
      lb_policy: LEAST_REQUEST
      typed_extension_protocol_options: &close_before_the_server_does
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http_protocol_options: {}}
          # vLLM drops an idle connection after 5 s, and a request that races it is lost.
          common_http_protocol_options: {idle_timeout: 4s}
      load_assignment:
        cluster_name: chat
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8000}

    - name: kb
      type: STRICT_DNS
      dns_lookup_family: V4_PREFERRED
      # The filter retries a callout whose connection was cut; Envoy allows only 3 such at once.
      circuit_breakers: &room_for_retries
        thresholds: [{max_retries: 1024}]
      load_assignment:
        cluster_name: kb
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8080}

    # llmgw-kb's built-in embedder. Any server of /v1/embeddings can take its place.
    - name: embeddings
      type: STRICT_DNS
      dns_lookup_family: V4_PREFERRED
      circuit_breakers: *room_for_retries
      typed_extension_protocol_options: *close_before_the_server_does
      load_assignment:
        cluster_name: embeddings
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8080}
