      # For a cluster of llmgw-kb's replicas. envoy.sh adds these lines to two in envoy/envoy.yaml.
      # A dead container's address answers nothing: give up soon, and send the filter's retry elsewhere.
      connect_timeout: 0.5s
      # Otherwise the workers can hear of an ejection a second late, and retries still go to the dead replica.
      common_lb_config: {update_merge_window: 0s}
      outlier_detection:
        split_external_local_origin_errors: true
        consecutive_local_origin_failure: 1
        max_ejection_percent: 50
        # A replica that sheds load is not broken.
        enforcing_consecutive_5xx: 0
      health_checks:
        - http_health_check: {path: /readyz}
          interval: 1s
          no_traffic_interval: 1s
          timeout: 2s
          unhealthy_threshold: 2
          healthy_threshold: 1
