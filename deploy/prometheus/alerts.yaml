# Prometheus alert rules for the filter and the service. See docs/observability.md.
groups:
  - name: llmgw-filter
    rules:
      - alert: LlmgwDefaultsFailing
        expr: |
          sum by (job) (rate(llmgw_retrievals_skipped_total[5m]))
          / sum by (job) (
            rate(llmgw_retrievals_skipped_total[5m]) + rate(llmgw_retrievals_found_total[5m])
            + rate(llmgw_retrievals_nothing_total[5m]) + rate(llmgw_retrievals_unrelated_total[5m])
            + rate(llmgw_retrievals_no_room_total[5m])
          ) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests are answered without passages, and their clients see no error.
          description: The access log's wasm.llmgw.error has the cause. Run llmgw-kb doctor.

      - alert: LlmgwShadowFailing
        expr: |
          sum by (job) (rate(llmgw_retrievals_shadow_skipped_total[5m]))
          / sum by (job) (
            rate(llmgw_retrievals_shadow_skipped_total[5m]) + rate(llmgw_retrievals_shadow_found_total[5m])
            + rate(llmgw_retrievals_shadow_nothing_total[5m]) + rate(llmgw_retrievals_shadow_unrelated_total[5m])
            + rate(llmgw_retrievals_shadow_no_room_total[5m])
          ) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Searches in shadow mode fail.
          description: Do not turn defaults on yet. The access log's wasm.llmgw.error has the cause.

      - alert: LlmgwRequestsRefused
        expr: |
          sum by (job) (rate(llmgw_retrievals_refused_total[5m]))
          / sum by (job) (
            rate(llmgw_retrievals_refused_total[5m]) + rate(llmgw_retrievals_found_total[5m])
            + rate(llmgw_retrievals_nothing_total[5m]) + rate(llmgw_retrievals_unrelated_total[5m])
            + rate(llmgw_retrievals_no_room_total[5m]) + rate(llmgw_retrievals_no_question_total[5m])
            + rate(llmgw_retrievals_skipped_total[5m]) + rate(llmgw_retrievals_left_out_total[5m])
            + rate(llmgw_retrievals_shadow_found_total[5m]) + rate(llmgw_retrievals_shadow_nothing_total[5m])
            + rate(llmgw_retrievals_shadow_unrelated_total[5m])
          ) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The filter answers many requests with an error.
          description: Clients' own mistakes count too. The access log's wasm.llmgw.error tells them apart.

      - alert: LlmgwRetrievalSlow
        expr: histogram_quantile(0.95, sum by (job, le) (rate(llmgw_retrieval_duration_ms_bucket[5m]))) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Retrieval adds more than a second to one request in twenty.
          description: The dashboard shows which step is slow. A default gives up at default_timeout_ms.

  - name: llmgw-kb
    rules:
      - alert: LlmgwServiceMissing
        expr: absent(llmgw_kb_indexes_loaded)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus reaches no llmgw-kb.
          description: Either none is running, or it is not scraped and its other alerts cannot fire.

      - alert: LlmgwServiceErrors
        # Probes and scrapes would hide the failures of a service with little traffic.
        expr: |
          sum by (job) (rate(llmgw_kb_requests_total{route=~"/v1/.*|/mcp", status=~"5.."}[5m]))
          / sum by (job) (rate(llmgw_kb_requests_total{route=~"/v1/.*|/mcp"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The service fails or sheds requests.
          description: Its log has the cause, such as a database or an embeddings server that is away.

      - alert: LlmgwAuditEventsLost
        expr: increase(llmgw_kb_audit_events_lost_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The audit log has a gap.
          description: Whatever reads the service's standard output, or the disk of its --audit-log, has stalled.

      - alert: LlmgwRerankerFailing
        expr: rate(llmgw_kb_rerank_failures_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Searches go without their reranker, and clients see no error.
          description: The reranker fails, or takes longer than --rerank-timeout-ms.

      - alert: LlmgwIndexesKeepLoading
        expr: llmgw_kb_indexes_loading > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Indexes have been loading for an hour.
          description: The memory budget may be too small for the indexes in use.

      - alert: LlmgwSourceFailing
        expr: |
          max by (job, collection, source) (llmgw_kb_source_last_run_timestamp_seconds)
          > max by (job, collection, source) (llmgw_kb_source_last_success_timestamp_seconds)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A collection has not kept up with a source for an hour.
          description: The command `llmgw-kb source list {{ $labels.collection }}` gives the cause.

      - alert: LlmgwTaskCrashed
        expr: increase(llmgw_kb_task_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A background task of the service crashed, and was started again.
          description: Its log has the cause.
